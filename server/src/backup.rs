//! A whole copy of a run, which may be training.

use std::{
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use spar_search::Registry;
use tempfile::TempDir;

use crate::{
    Audit, RunReader,
    run_dir::{Folder, RunDir, write_whole},
    store::Store,
};

/// A folder beside `to`, in which to build a run that is then renamed. It is removed again unless it is kept.
pub fn prepare_directory(to: &Path) -> Result<TempDir> {
    let is_free = fs::read_dir(to).map_or(!to.exists(), |mut entries| entries.next().is_none());
    ensure!(is_free, "{} exists and is not an empty folder; choose another place", to.display());
    let parent =
        std::path::absolute(to)?.parent().map(Path::to_owned).context("that is no place for a run")?;
    let is_mount =
        to.metadata().is_ok_and(|own| parent.metadata().is_ok_and(|parent| parent.dev() != own.dev()));
    ensure!(!is_mount, "{} is a mount point; name a folder within it", to.display());
    fs::create_dir_all(&parent)
        .and_then(|()| tempfile::Builder::new().prefix(".partial-copy-").tempdir_in(&parent))
        .with_context(|| format!("cannot write in {}", parent.display()))
}

/// The database as of one moment, and the files that it names then.
pub(crate) async fn copy(from: &RunDir, store: &Store, to: &RunDir) -> Result<()> {
    let (_held, _lock) = (from.hold_files(), to.lock()?);
    store.copy_to(&to.database()).await?;
    let copy = Store::open(&to.database()).await?;
    let copied = async {
        // Workers of the original have seen games and generations that the copy has not, so they must not join it.
        copy.renew_id().await?;
        let models = copy.kept_models().await?.into_iter().map(|hash| (Folder::Models, hash));
        let checkpoints = copy.checkpoints().await?.into_iter().map(|hash| (Folder::Checkpoints, hash));
        for (folder, hash) in models.chain(checkpoints) {
            to.put(folder, &from.get(folder, hash)?)?;
        }
        write_whole(&to.config(), copy.config().await?.to_toml().as_bytes())
    };
    let copied = copied.await;
    copy.close().await;
    copied?;
    Ok(File::open(to.database())?.sync_all()?)
}

/// Audits the copy, and only then gives it its name.
pub(crate) fn finish(partial: TempDir, to: &Path, registry: &Registry) -> Result<Audit> {
    let audit = RunReader::open(partial.path())?.audit(registry)?;
    ensure!(audit.problems.is_empty(), "the run is damaged: {}", audit.problems[0]);
    fs::rename(partial.path(), to).with_context(|| format!("cannot make {}", to.display()))?;
    File::open(partial.keep().parent().unwrap_or(to))?.sync_all()?;
    Ok(audit)
}
