//! A live run's files: reading, publishing, pruning and exporting them.

use axum::body::Bytes;
use spar_api::{Generation, ModelRef};
use spar_model::FileHash;
use spar_run::{
    Folder, RunError, new_quarantine,
    recovery::{Recovery, Scope},
    store::NewGeneration,
};

use super::LiveRun;
use crate::error::{Result, blocking};

impl LiveRun {
    /// A stored file's bytes. If it turns out to be lost, the run is set to go on without it.
    pub async fn file(&self, folder: Folder, hash: FileHash) -> Result<Vec<u8>> {
        self.view.file(folder, hash, self.recover(hash)).await
    }

    async fn recover(&self, suspect: FileHash) -> Result<()> {
        let _publishing = self.locks.publishing.lock().await;
        self.expect_in_place()?;
        let dir = self.dir();
        dir.make_folders()?;
        let scope = Scope::InUse(Some(suspect));
        let recovered = Recovery::run(dir, self.store(), scope, new_quarantine(dir.path())).await;
        if let Err(damage @ RunError::Damaged(_)) = &recovered {
            self.faults.note_fatal(damage.clone().into());
        }
        for note in recovered? {
            tracing::warn!("{note}");
        }
        Ok(())
    }

    /// Stores a generation that follows `parent`. Its files reach the disk before the row that names them.
    pub async fn publish(
        &self,
        parent: Generation,
        generation: NewGeneration,
        files: [(Folder, Bytes); 2],
    ) -> Result<ModelRef> {
        let _publishing = self.locks.publishing.lock().await;
        self.expect_in_place()?;
        self.store().preflight(parent, &generation).await?;
        let dir = self.dir().clone();
        blocking(move || {
            for (folder, bytes) in &files {
                dir.put(*folder, bytes)?;
            }
            Ok(())
        })
        .await?;
        let parent_model = self.store().generation(parent).await?.map(|info| info.model);
        let growth =
            parent_model.and_then(|parent_model| self.describe_growth(parent_model, generation.model));
        let published = self.store().publish(parent, &generation, growth.as_deref()).await?;
        let kept = self.store().checkpoints().await?.into_iter().collect();
        let dir = self.dir().clone();
        self.expect_in_place()?;
        blocking(move || Ok(dir.keep_only(Folder::Checkpoints, &kept))).await?;
        Ok(published)
    }

    /// None unless the model `child` has a larger network than `parent`.
    fn describe_growth(&self, parent: FileHash, child: FileHash) -> Option<String> {
        let before = self.dir().shape_of(Folder::Models, parent)?;
        let after = self.dir().shape_of(Folder::Models, child)?;
        let has_grown = after.weight_count() > before.weight_count();
        has_grown.then(|| format!("The network grew from {} to {}.", before.size(), after.size()))
    }

    /// Prunes all but the newest `keep` models and those still needed. `has_orphans` carries from call to call whether
    /// files may be left whose rows are already pruned.
    pub async fn prune_models(&self, keep: u32, has_orphans: &mut bool) -> Result<()> {
        let _publishing = self.locks.publishing.lock().await;
        *has_orphans |= self.store().prune_models(keep).await?;
        if *has_orphans {
            let kept = self.store().wanted_models().await?;
            let dir = self.dir().clone();
            self.expect_in_place()?;
            let are_removed = blocking(move || Ok(dir.keep_only(Folder::Models, &kept))).await?;
            *has_orphans = !are_removed;
        }
        Ok(())
    }

    /// Exports a new champion as ONNX, if the config asks for that. A failure is only logged: the promotion stands,
    /// and the next start writes the file.
    pub async fn try_to_export_champion(&self) {
        if let Err(error) = self.export_champion().await {
            tracing::error!("{error}");
        }
    }

    async fn export_champion(&self) -> Result<()> {
        let config = &self.active_config().config;
        if config.export.onnx {
            self.expect_in_place()?;
            spar_run::export_champion(self.dir(), self.store(), config).await?;
        }
        Ok(())
    }

    /// Appends new points to TensorBoard's event file.
    pub async fn export_tensorboard(&self) -> Result<()> {
        self.tensorboard.catch_up(self.store()).await
    }
}
