//! Lets a run continue when model or checkpoint files are lost. The database is changed to name only intact files,
//! and training restarts from the newest weights that are left.
//!
//! A server does this when it starts, and whenever a worker asks for a file that turns out to be damaged.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use spar_api::{EventKind, Generation};
use spar_encoding::NetworkOutputs;
use spar_model::{Backend, Checkpoint, FileHash, Fp32Backend, Model, Progress};

use crate::{
    directory::{Folder, RunDir, set_aside},
    error::{Result, RunError, blocking},
    store::{ModelFile, Store, StoredWeights},
};

/// Which files a recovery checks.
pub enum Scope {
    /// Verifies the weights that are in use, and this file if one is given. Other models only have to exist, so
    /// that a start does not slow down as they pile up.
    InUse(Option<FileHash>),
    /// Verifies every file, and also runs the weights that it relies on, to see that their outputs are finite.
    Everything {
        /// The weights of last resort.
        untrained: Model,
    },
}

/// Whether a model's weights are small enough not to overflow, on a few arbitrary inputs.
pub(crate) fn gives_finite_outputs(model: &Model) -> bool {
    let mut outputs = NetworkOutputs::default();
    let batch = spar_model::probe(model.shape().geometry, 4);
    // A module that cannot be run here is no proof of damage.
    if model.shape().is_module() {
        return spar_interpreter::torch_backend(model, None).evaluate(&batch, &mut outputs).is_err()
            || outputs.is_finite();
    }
    Fp32Backend::new(model).evaluate(&batch, &mut outputs).is_ok() && outputs.is_finite()
}

/// Appends `source` as a new generation, from which training then continues. The caller must keep anything else
/// from publishing meanwhile.
pub async fn restore_training(
    dir: &RunDir,
    store: &Store,
    source: Checkpoint,
    kind: EventKind,
    text: &str,
) -> Result<Generation> {
    let progress = store.progress_after_restoring(source.progress()).await?;
    let dir = dir.clone();
    let write = move || {
        let model = dir.put(Folder::Models, &source.model().to_bytes())?;
        let checkpoint = dir.put(Folder::Checkpoints, &source.with_progress(progress).to_bytes())?;
        Ok([model, checkpoint])
    };
    store.append_restored(blocking(write).await?, progress, kind, text).await
}

/// A whole checkpoint file.
#[derive(Clone, Copy)]
struct FoundCheckpoint {
    progress: Progress,
    model: FileHash,
}

/// One pass over a run's weights.
pub struct Recovery<'a> {
    dir: &'a RunDir,
    store: &'a Store,
    scope: Scope,
    /// Where damaged files go.
    quarantine: PathBuf,
    /// Newest first.
    generations: Vec<StoredWeights>,
    checkpoints: HashMap<FileHash, FoundCheckpoint>,
    /// Whether each model file that has been read is whole.
    verified: HashMap<FileHash, bool>,
    /// What was lost and what was done, for people. The run's events have the same.
    notes: Vec<String>,
}

impl<'a> Recovery<'a> {
    /// Returns a sentence for each loss, and none if the weights are intact. The caller must keep anything else
    /// from publishing meanwhile.
    pub async fn run(
        dir: &'a RunDir,
        store: &'a Store,
        scope: Scope,
        quarantine: PathBuf,
    ) -> Result<Vec<String>> {
        let mut recovery = Self {
            dir,
            store,
            scope,
            quarantine,
            generations: store.weights().await?,
            checkpoints: HashMap::new(),
            verified: HashMap::new(),
            notes: Vec::new(),
        };
        recovery.read_checkpoints().await?;
        recovery.rewrite_models().await?;
        let head = recovery.secure_training().await?;
        recovery.secure_champion(head).await?;
        recovery.mark_models().await?;
        recovery.forget_lost_checkpoints().await?;
        Ok(recovery.notes)
    }

    async fn record(&mut self, text: String) -> Result<()> {
        self.store.record(EventKind::Repair, &text).await?;
        self.notes.push(text);
        Ok(())
    }

    /// A file that is there but damaged is moved to the quarantine.
    async fn read(&self, folder: Folder, hash: FileHash) -> Result<Option<Vec<u8>>> {
        let dir = self.dir.clone();
        let quarantine = self.quarantine.clone();
        blocking(move || {
            let bytes = dir.get_if_whole(folder, hash)?;
            if bytes.is_none() {
                set_aside(&dir.file(folder, hash), &quarantine)?;
            }
            Ok(bytes)
        })
        .await
    }

    async fn checkpoint(&self, hash: FileHash) -> Result<Checkpoint> {
        let dir = self.dir.clone();
        blocking(move || Ok(dir.checkpoint(hash)?)).await
    }

    async fn model(&self, hash: FileHash) -> Result<Model> {
        let dir = self.dir.clone();
        blocking(move || Ok(dir.model(hash)?)).await
    }

    async fn is_whole(&mut self, model: FileHash) -> Result<bool> {
        if !self.verified.contains_key(&model) {
            let is_whole = self.read(Folder::Models, model).await?.is_some();
            self.verified.insert(model, is_whole);
        }
        Ok(self.verified[&model])
    }

    fn is_usable(&self, model: &Model) -> bool {
        matches!(self.scope, Scope::InUse(_)) || gives_finite_outputs(model)
    }

    async fn read_checkpoints(&mut self) -> Result<()> {
        for hash in self.dir.try_list(Folder::Checkpoints)? {
            if self.read(Folder::Checkpoints, hash).await?.is_some() {
                let checkpoint = self.checkpoint(hash).await?;
                let model = FileHash::of(&checkpoint.model().to_bytes());
                self.checkpoints.insert(hash, FoundCheckpoint { progress: checkpoint.progress(), model });
            }
        }
        Ok(())
    }

    /// Restores lost model files from checkpoints, each of which contains its generation's model byte for byte.
    async fn rewrite_models(&mut self) -> Result<()> {
        for (hash, found) in self.checkpoints.clone() {
            let mut wanted = self.generations.iter().filter(|weights| weights.file != ModelFile::Pruned);
            let Some(&weights) = wanted.find(|weights| weights.model == found.model) else { continue };
            if !self.is_whole(found.model).await? {
                self.dir.put(Folder::Models, &self.checkpoint(hash).await?.model().to_bytes())?;
                self.verified.insert(found.model, true);
                let generation = weights.generation;
                let text = format!(
                    "The model of generation {generation} was lost, and is back from its checkpoint."
                );
                self.record(text).await?;
            }
        }
        Ok(())
    }

    /// A generation's checkpoint if that is whole, or else its bare model. None if neither is of use.
    async fn training_state(&mut self, weights: StoredWeights) -> Result<Option<Checkpoint>> {
        let state = match weights.checkpoint.filter(|hash| self.checkpoints.contains_key(hash)) {
            _ if weights.has_diverged => None,
            Some(hash) => Some(self.checkpoint(hash).await?),
            None if self.is_whole(weights.model).await? => {
                Some(Checkpoint::starting_from(self.model(weights.model).await?))
            }
            None => None,
        };
        Ok(state.filter(|state| self.is_usable(state.model())))
    }

    /// Whether a generation's model can be played.
    async fn can_play(&mut self, weights: StoredWeights) -> Result<bool> {
        let is_whole = !weights.has_diverged && self.is_whole(weights.model).await?;
        Ok(is_whole && self.is_usable(&self.model(weights.model).await?))
    }

    /// Makes sure that training can go on from the newest generation, and returns that.
    async fn secure_training(&mut self) -> Result<Generation> {
        let newest = *self.generations.first().ok_or_else(|| RunError::damaged("it has no generation"))?;
        let own = newest.checkpoint.and_then(|hash| self.checkpoints.get(&hash)).copied();
        if own.is_some_and(|own| (own.progress.step, own.progress.samples) != (newest.step, newest.samples)) {
            return Err(RunError::damaged(format!(
                "generation {} disagrees with its checkpoint",
                newest.generation
            )));
        }
        if let Some(source) = self.model_beyond_checkpoint().await? {
            let text = "Training goes on from a model file that is newer than the only whole checkpoint, and that the \
                        database did not know.";
            return self.restore(source, text.into()).await;
        }
        if let Some(source) = self.checkpoint_beyond(newest.step).await? {
            let step = source.progress().step;
            let text = format!(
                "Training goes on from a checkpoint of step {step}, which the database did not know; its last was of step {}.",
                newest.step
            );
            return self.restore(source, text).await;
        }
        let has_state = own.is_some() || newest.generation == Generation(0);
        let can_play = self.can_play(newest).await?;
        if has_state && can_play {
            return Ok(newest.generation);
        }
        let problem = match self.verified.get(&newest.model) {
            _ if can_play => format!("The checkpoint of generation {} is lost", newest.generation),
            Some(false) => format!("Generation {} is lost", newest.generation),
            _ => format!("Generation {} has diverged", newest.generation),
        };
        let (source, name) = self.newest_usable_weights().await?;
        self.restore(source, format!("{problem}, so training goes on from {name}.")).await
    }

    /// Files are written before their row, so a crash or the loss of SQLite's log can leave newer weights unnamed.
    async fn checkpoint_beyond(&self, step: u64) -> Result<Option<Checkpoint>> {
        let beyond = self.checkpoints.iter().filter(|(_, found)| found.progress.step > step);
        let Some((&hash, _)) = beyond.max_by_key(|(_, found)| found.progress.step) else { return Ok(None) };
        Ok(Some(self.checkpoint(hash).await?).filter(|checkpoint| self.is_usable(checkpoint.model())))
    }

    /// A run keeps two checkpoints. If the later one is lost together with its row, its model is the one model file
    /// that was written after the earlier one. Where a copy has reset the files' times, none is or all are.
    async fn model_beyond_checkpoint(&mut self) -> Result<Option<Checkpoint>> {
        let [(&hash, &FoundCheckpoint { progress, .. })] = self.checkpoints.iter().collect::<Vec<_>>()[..]
        else {
            return Ok(None);
        };
        let checkpoint_time = self.dir.written_at(Folder::Checkpoints, hash);
        let mut later = Vec::new();
        for model in self.unnamed_models() {
            if self.dir.written_at(Folder::Models, model) > checkpoint_time && self.is_whole(model).await? {
                later.push(model);
            }
        }
        let [model] = later[..] else { return Ok(None) };
        let model = self.model(model).await?;
        let progress = Progress { rate_share: 0.0, ..progress };
        Ok(self.is_usable(&model).then(|| Checkpoint::starting_from(model).with_progress(progress)))
    }

    /// The best weights to restart from, and a description of them for the event log.
    async fn newest_usable_weights(&mut self) -> Result<(Checkpoint, String)> {
        for weights in self.generations.clone() {
            if let Some(state) = self.training_state(weights).await? {
                return Ok((state, format!("the weights of generation {}", weights.generation)));
            }
        }
        let Scope::Everything { untrained } = &self.scope else {
            return Err(RunError::Damaged("no generation has weights that are whole".into()));
        };
        let untrained = untrained.clone();
        for hash in self.unnamed_models().into_iter().rev() {
            if self.is_whole(hash).await? {
                let model = self.model(hash).await?;
                if self.is_usable(&model) {
                    return Ok((Checkpoint::starting_from(model), format!("the newest model file, {hash}")));
                }
            }
        }
        Ok((Checkpoint::starting_from(untrained), "untrained weights, since no others are left".into()))
    }

    /// The model files that no generation names, oldest first.
    fn unnamed_models(&self) -> Vec<FileHash> {
        let named: HashSet<FileHash> = self.generations.iter().map(|weights| weights.model).collect();
        let mut unnamed = self.dir.list(Folder::Models);
        unnamed.retain(|hash| !named.contains(hash));
        unnamed.sort_by_cached_key(|&hash| self.dir.written_at(Folder::Models, hash));
        unnamed
    }

    async fn restore(&mut self, source: Checkpoint, text: String) -> Result<Generation> {
        let generation = restore_training(self.dir, self.store, source, EventKind::Repair, &text).await?;
        self.notes.push(text);
        self.generations = self.store.weights().await?;
        self.verified.insert(self.generations[0].model, true);
        Ok(generation)
    }

    /// If the champion cannot be played, promotes the latest earlier champion that can, or else `head`. Generation
    /// 0 is passed over, since untrained weights are of no use to anyone who plays the run.
    async fn secure_champion(&mut self, head: Generation) -> Result<()> {
        let champions = self.store.champions().await?;
        let present = *champions.first().ok_or_else(|| RunError::damaged("there is no champion"))?;
        let mut chosen = head;
        for generation in
            champions.into_iter().filter(|&generation| generation == present || generation.0 > 0)
        {
            let weights = self.generations.iter().find(|weights| weights.generation == generation).copied();
            if let Some(weights) = weights
                && self.can_play(weights).await?
            {
                chosen = generation;
                break;
            }
        }
        if chosen == present {
            return Ok(());
        }
        let text = format!(
            "The champion, generation {present}, cannot be played, so generation {chosen} takes its place."
        );
        if self.store.promote(chosen, EventKind::Repair, &text).await? {
            self.notes.push(text);
        }
        Ok(())
    }

    async fn mark_models(&mut self) -> Result<()> {
        let listed: HashSet<FileHash> = self.dir.try_list(Folder::Models)?.into_iter().collect();
        let mut lost = Vec::new();
        let mut back = Vec::new();
        for weights in self.generations.clone().into_iter().rev() {
            let must_read = match self.scope {
                Scope::Everything { .. } => true,
                Scope::InUse(suspect) => suspect == Some(weights.model) || weights.file == ModelFile::Lost,
            };
            if weights.file == ModelFile::Pruned {
                continue;
            }
            let is_whole =
                listed.contains(&weights.model) && (!must_read || self.is_whole(weights.model).await?);
            match weights.file {
                ModelFile::Kept if !is_whole => lost.push(weights.generation),
                ModelFile::Lost if is_whole => back.push(weights.generation),
                _ => {}
            }
        }
        for (generations, are_lost, what) in [(lost, true, "Lost"), (back, false, "Found again")] {
            if !generations.is_empty() {
                let text = format!("{what}: {}.", models_of(&generations));
                self.store.mark_models(&generations, are_lost, &text).await?;
                self.notes.push(text);
            }
        }
        Ok(())
    }

    async fn forget_lost_checkpoints(&mut self) -> Result<()> {
        let listed = self.dir.try_list(Folder::Checkpoints)?;
        for weights in self.generations.clone() {
            if weights.checkpoint.is_some_and(|hash| !listed.contains(&hash)) {
                self.store.forget_checkpoint(weights.generation).await?;
                self.record(format!("Lost: the checkpoint of generation {}.", weights.generation)).await?;
            }
        }
        Ok(())
    }
}

/// Such as `the models of generations 3, 4`.
fn models_of(generations: &[Generation]) -> String {
    const MOST_NAMED: usize = 10;
    let named: Vec<String> = generations.iter().take(MOST_NAMED).map(Generation::to_string).collect();
    match generations.len() {
        1 => format!("the model of generation {}", named[0]),
        count if count <= MOST_NAMED => format!("the models of generations {}", named.join(", ")),
        count => format!("the models of generations {} and {} more", named.join(", "), count - MOST_NAMED),
    }
}
