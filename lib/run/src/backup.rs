//! A consistent copy of a run, which may be training.

use std::{
    fs::{self, File},
    path::Path,
};

use anyhow::Context;
use spar_files::write_whole;

use crate::{
    directory::{Folder, RunDir, new_quarantine},
    error::Result,
    recovery::{Recovery, Scope},
    store::Store,
};

/// Copies a snapshot of the database, and every file that the snapshot names.
pub(crate) async fn copy(from: &RunDir, store: &Store, to: &RunDir) -> Result<()> {
    let _held = from.hold_files();
    let _lock = to.lock()?;
    store.copy_to(&to.database()).await?;
    let copy = Store::open(&to.database()).await?;
    let completed = complete(from, &copy, to).await;
    let closed = copy.close_as_one_file().await;
    completed.and(closed)?;
    Ok(File::open(to.database()).and_then(|file| file.sync_all()).context("cannot write the copy")?)
}

/// Copies the folder in which a run remembers its Python code, if there is one.
pub(crate) fn copy_code(from: &Path, to: &Path) -> anyhow::Result<()> {
    if !from.exists() {
        return Ok(());
    }
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            write_whole(&to.join(entry.file_name()), &fs::read(entry.path())?)?;
        }
    }
    Ok(())
}

async fn complete(from: &RunDir, copy: &Store, to: &RunDir) -> Result<()> {
    // Workers of the original have seen games and generations that the copy has not, so they must not join it.
    copy.renew_id().await?;
    let models = copy.wanted_models().await?.into_iter().map(|hash| (Folder::Models, hash));
    let checkpoints = copy.checkpoints().await?.into_iter().map(|hash| (Folder::Checkpoints, hash));
    for (folder, hash) in models.chain(checkpoints) {
        if let Some(bytes) = from.get_if_whole(folder, hash)? {
            to.put(folder, &bytes)?;
        }
    }
    copy_code(&from.code(), &to.code())?;
    for note in Recovery::run(to, copy, Scope::InUse(None), new_quarantine(to.path())).await? {
        tracing::warn!(
            "{} is damaged, and the copy goes on without what is lost. {note}",
            from.path().display()
        );
    }
    Ok(write_whole(&to.config(), copy.config().await?.to_toml().as_bytes())?)
}
