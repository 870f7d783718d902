//! Where each of a run's files is, how they are read and written, and the run's locks.

use std::{
    collections::HashSet,
    fs::{self, File, TryLockError},
    io::ErrorKind,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail};
use spar_api::{Disk, Generation};
use spar_config::Config;
use spar_files::{PARTIAL, write_whole};
use spar_model::{Checkpoint, FileHash, Model, Shape};
use spar_search::{GameKind, Registry};

use super::partial::PartialDir;
use crate::error::RunError;

/// Marks a directory that holds a run for each stage.
pub const STAGES_FILE: &str = "stages.toml";
/// A second copy of that list, in case the first is damaged.
pub const STAGES_COPY: &str = "stages.toml.bak";

/// A folder of immutable files, each named by its hash.
#[derive(Clone, Copy, Debug)]
pub enum Folder {
    /// `models/`: the weights that are played.
    Models,
    /// `checkpoints/`: weights with the optimizer's state.
    Checkpoints,
}

/// The folders of the stages that have begun, in order. Empty unless `dir` holds stages.
pub fn begun_stages(dir: &Path) -> Vec<PathBuf> {
    if !RunDir::new(dir).has_stages() {
        return Vec::new();
    }
    let numbered =
        |(name, path): (String, PathBuf)| Some((name.split('-').next()?.parse::<u32>().ok()?, path));
    let mut stages: Vec<_> = entries(dir).filter_map(numbered).collect();
    stages.sort();
    stages.into_iter().map(|(_, path)| path).filter(|path| RunDir::new(path).has_run_files()).collect()
}

/// The device and inode of a run's lock file and of its database. They change if the run is moved or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DirIdentity([(u64, u64); 2]);

/// The path of a run's directory, which need not exist.
#[derive(Clone, Debug)]
pub struct RunDir(PathBuf);

impl RunDir {
    /// Touches nothing on disk.
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// The directory itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Whether it holds a run for each of several stages.
    pub(crate) fn has_stages(&self) -> bool {
        [STAGES_FILE, STAGES_COPY].iter().any(|name| self.0.join(name).exists())
    }

    /// In a directory of stages, the latest that has begun.
    pub fn or_latest_stage(self) -> Self {
        begun_stages(&self.0).pop().map_or(self, Self)
    }

    /// The directory's last component, which is the run's name on the dashboard.
    pub fn name(&self) -> String {
        let path = self.0.canonicalize().unwrap_or_else(|_| self.0.clone());
        path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// TensorBoard's event file.
    pub fn tensorboard(&self) -> PathBuf {
        self.0.join("tensorboard/events.out.tfevents.0.spar")
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.0.join("run.sqlite")
    }

    /// `config.toml`, which users may edit between starts.
    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    /// Where a run remembers the code of a game or a network that is written in Python.
    pub(crate) fn code(&self) -> PathBuf {
        self.0.join("python")
    }

    /// Lets the Python package find the run's code, should it come to need it.
    pub(crate) fn recall_code(&self) {
        if let Some(python) = spar_interpreter::get() {
            python.recall(&self.code());
        }
    }

    /// Where a server keeps a token that it has made.
    pub fn token(&self) -> PathBuf {
        self.0.join("token")
    }

    fn free_bytes(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(self.0.as_path()).ok().filter(|disk| disk.f_blocks > 0)?;
        Some(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// The disk's free space, compared with `retention.min_free_mb`. None if the file system does not report it.
    pub fn disk(&self, config: &Config) -> Option<Disk> {
        let free_bytes = self.free_bytes()?;
        Some(Disk { free_bytes, is_low: free_bytes < config.retention.min_free_mb * 1_000_000 })
    }

    /// Fails once less than half of `retention.min_free_mb` is free. Self-play pauses at the full reserve, so writes
    /// that were under way then can still finish, and the other half is left for whoever cleans up.
    pub fn expect_room(&self, config: &Config) -> Result<(), RunError> {
        let megabytes = config.retention.min_free_mb;
        if self.free_bytes().is_some_and(|free| free < megabytes * 500_000) {
            let message = format!("the server's disk is nearly full; retention.min_free_mb is {megabytes}");
            return Err(RunError::DiskFull(message));
        }
        Ok(())
    }

    /// The size of the network that training continues with, read from the files' headers: the checkpoints', or else
    /// the newest model's. None if the run has no readable weights.
    pub fn network(&self) -> Option<Shape> {
        let checkpoints = self.list(Folder::Checkpoints).into_iter();
        let shapes = checkpoints.filter_map(|hash| self.shape_of(Folder::Checkpoints, hash));
        if let Some(shape) = shapes.reduce(Shape::covering) {
            return Some(shape);
        }
        let models = self.list(Folder::Models).into_iter();
        self.shape_of(Folder::Models, models.max_by_key(|&hash| self.written_at(Folder::Models, hash))?)
    }

    /// The shape in a stored file's header, if that can be read.
    pub fn shape_of(&self, folder: Folder, hash: FileHash) -> Option<Shape> {
        Shape::declared_by(File::open(self.file(folder, hash)).ok()?)
    }

    /// Where a champion is exported as ONNX.
    pub(crate) fn onnx(&self, generation: Generation) -> PathBuf {
        self.0.join(format!("onnx/generation-{generation}.onnx"))
    }

    pub(crate) fn make_onnx_folder(&self) -> Result<()> {
        fs::create_dir_all(self.0.join("onnx"))
            .with_context(|| format!("cannot make a folder in {}", self.0.display()))
    }

    fn lock_file(&self) -> PathBuf {
        self.0.join("server.lock")
    }

    fn folder(&self, folder: Folder) -> PathBuf {
        self.0.join(match folder {
            Folder::Models => "models",
            Folder::Checkpoints => "checkpoints",
        })
    }

    pub(crate) fn file(&self, folder: Folder, hash: FileHash) -> PathBuf {
        self.folder(folder).join(format!("{hash}.safetensors"))
    }

    pub(crate) fn written_at(&self, folder: Folder, hash: FileHash) -> Option<SystemTime> {
        self.file(folder, hash).metadata().and_then(|file| file.modified()).ok()
    }

    /// Whether a run has been here, whatever state its files are in.
    pub(crate) fn has_run_files(&self) -> bool {
        self.database().exists() || self.config().exists() || self.has_trained_weights()
    }

    /// Whether it has a checkpoint. A model alone proves nothing, since a new run writes one before its first row.
    pub(crate) fn has_trained_weights(&self) -> bool {
        !self.list(Folder::Checkpoints).is_empty()
    }

    /// None if the lock file or the database is missing.
    pub fn identity(&self) -> std::io::Result<Option<DirIdentity>> {
        let inode = |path: PathBuf| path.metadata().map(|file| (file.dev(), file.ino()));
        match (inode(self.lock_file()), inode(self.database())) {
            (Ok(lock), Ok(database)) => Ok(Some(DirIdentity([lock, database]))),
            (Err(error), _) | (_, Err(error)) if error.kind() == ErrorKind::NotFound => Ok(None),
            (Err(error), _) | (_, Err(error)) => Err(error),
        }
    }

    /// The error for a writer whose directory no longer has the [`identity`](Self::identity) that it opened. Files are
    /// written by path, so going on would put them into whatever run has taken its place.
    pub fn moved_error(&self) -> RunError {
        RunError::internal(format!(
            "{}, or its run.sqlite or server.lock, was moved, replaced or deleted while it was being served; \
             start it again where it is now",
            self.0.display()
        ))
    }

    /// Creates the folders for models and checkpoints, if they are missing.
    pub fn make_folders(&self) -> Result<()> {
        for folder in [Folder::Models, Folder::Checkpoints] {
            fs::create_dir_all(self.folder(folder))?;
        }
        Ok(())
    }

    /// Creates the directory if need be, and keeps other servers out for as long as the returned file is open.
    pub fn lock(&self) -> Result<File> {
        let unusable = || format!("cannot use {} as a run directory", self.0.display());
        self.make_folders().with_context(unusable)?;
        let file = File::options().create(true).append(true).open(self.lock_file()).with_context(unusable)?;
        // A reader's probe, or a server that was just killed, holds the lock for a moment.
        for _ in 0..50 {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(20)),
                Err(TryLockError::Error(error)) => return Err(error).with_context(unusable),
            }
        }
        bail!("another server is already running on {}; stop it, or choose another --run", self.0.display())
    }

    /// Whether a server holds the lock.
    pub fn is_served(&self) -> bool {
        File::open(self.lock_file())
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Stores a file durably under its hash.
    pub fn put(&self, folder: Folder, bytes: &[u8]) -> Result<FileHash> {
        let hash = FileHash::of(bytes);
        // Someone may have deleted the whole folder.
        self.make_folders()?;
        write_whole(&self.file(folder, hash), bytes)?;
        Ok(hash)
    }

    /// A file's bytes. None if it is missing, lies on a bad sector, or does not match its hash.
    pub fn get_if_whole(&self, folder: Folder, hash: FileHash) -> Result<Option<Vec<u8>>> {
        let path = self.file(folder, hash);
        match fs::read(&path) {
            Ok(bytes) => Ok((FileHash::of(&bytes) == hash).then_some(bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) if error.raw_os_error() == Some(rustix::io::Errno::IO.raw_os_error()) => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// A file's bytes, checked against its hash.
    pub(crate) fn get(&self, folder: Folder, hash: FileHash) -> Result<Vec<u8>> {
        let path = self.file(folder, hash);
        self.get_if_whole(folder, hash)?.with_context(|| {
            let problem = if path.exists() {
                "is truncated or damaged: it does not match its hash"
            } else {
                "is missing"
            };
            format!("{} {problem}", path.display())
        })
    }

    /// Reads a model, and checks it against its hash.
    pub fn model(&self, hash: FileHash) -> Result<Model> {
        Model::from_bytes(&self.get(Folder::Models, hash)?)
            .with_context(|| format!("cannot use model {hash}"))
    }

    /// The game of this name. Fails if the run's models show that its game only has the same name.
    pub fn game(&self, name: &str, registry: &Registry) -> Result<GameKind> {
        let mut models = self.list(Folder::Models).into_iter().filter_map(|hash| self.model(hash).ok());
        match models.find(|model| model.game() == name) {
            Some(model) => registry
                .get_for_model(name, model.shape().geometry)
                .with_context(|| format!("cannot use the run in {}", self.path().display())),
            None => Ok(registry.get(name)?),
        }
    }

    pub(crate) fn checkpoint(&self, hash: FileHash) -> Result<Checkpoint> {
        let bytes = self.get(Folder::Checkpoints, hash)?;
        Checkpoint::from_bytes(&bytes).with_context(|| format!("cannot use checkpoint {hash}"))
    }

    /// The hashes of the files in a folder, or none if it cannot be read.
    pub(crate) fn list(&self, folder: Folder) -> Vec<FileHash> {
        self.try_list(folder).unwrap_or_default()
    }

    /// The same, for a caller that must not take a folder which cannot be read for an empty one.
    pub(crate) fn try_list(&self, folder: Folder) -> Result<Vec<FileHash>> {
        let path = self.folder(folder);
        let entries = fs::read_dir(&path).and_then(Iterator::collect);
        let entries: Vec<fs::DirEntry> =
            entries.with_context(|| format!("cannot read {}", path.display()))?;
        let hash =
            |entry: &fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".safetensors")?.parse().ok();
        Ok(entries.iter().filter_map(hash).collect())
    }

    /// Removes what a crash left half written. Call it only while nothing is being written.
    pub(crate) fn remove_partial_files(&self) {
        PartialDir::remove_leftovers(&self.0);
        for folder in [
            self.0.clone(),
            self.0.join("onnx"),
            self.folder(Folder::Models),
            self.folder(Folder::Checkpoints),
        ] {
            for (name, path) in entries(&folder) {
                if name.starts_with(PARTIAL) && path.is_file() {
                    remove(&path);
                }
            }
        }
    }

    /// Keeps a server from removing any model or checkpoint, for as long as the returned file is open.
    pub(crate) fn hold_files(&self) -> Option<File> {
        File::open(self.folder(Folder::Models)).ok().filter(|folder| folder.lock_shared().is_ok())
    }

    /// Removes every file of a folder that is not in `kept`. Returns false, having removed nothing, while a backup
    /// or an audit holds the files.
    pub fn keep_only(&self, folder: Folder, kept: &HashSet<FileHash>) -> bool {
        let lock = File::open(self.folder(Folder::Models));
        if lock.as_ref().is_ok_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock))) {
            return false;
        }
        for hash in self.list(folder) {
            if !kept.contains(&hash) {
                remove(&self.file(folder, hash));
            }
        }
        true
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
}

/// A leftover costs only space, so failing to remove it stops nothing.
fn remove(path: &Path) {
    if let Err(error) = fs::remove_file(path) {
        tracing::warn!("cannot remove {}: {error}", path.display());
    }
}
