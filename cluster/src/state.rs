//! Where a cluster's own files are kept, on its hosts and on the machine that started it.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, DirBuilder, File},
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use spar_protocol::Token;

use crate::{file::is_word, jobs::Jobs, ssh::Target};

/// What `up` did last.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Started {
    /// So that a host which has been taken out of the file can still be stopped.
    pub hosts: Vec<Target>,
    /// This machine's end of the tunnel to each server's port.
    pub local_ports: BTreeMap<u16, u16>,
}

pub(crate) struct ClusterDir(PathBuf);

impl ClusterDir {
    pub fn new(name: &str) -> Result<Self> {
        ensure!(is_word(name), "{name:?} is not a cluster's name");
        let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")));
        Ok(Self(state.context("there is no home directory; set HOME")?.join("spar/clusters").join(name)))
    }

    pub fn roles(&self, host: &str) -> Result<Jobs> {
        Ok(Jobs::new(child(&self.0.join("hosts"), host)?))
    }

    pub fn tunnels(&self) -> Jobs {
        Jobs::new(self.0.join("tunnels"))
    }

    /// Keeps out another `up` or `down` for as long as the file is open.
    pub fn lock(&self) -> Result<File> {
        make_private(&self.0)?;
        let file = File::create(self.0.join("lock"))?;
        file.try_lock().context("another `spar cluster up` or `down` is at work on this cluster")?;
        Ok(file)
    }

    pub fn token(&self) -> Result<Token> {
        Token::read_or_create(&self.0.join("token"))
    }

    pub fn started(&self) -> Started {
        load(&self.0.join("started.json")).unwrap_or_default()
    }

    pub fn remember(&self, started: &Started) -> Result<()> {
        save(&self.0.join("started.json"), started)
    }
}

/// A folder directly within another.
pub(crate) fn child(folder: &Path, name: &str) -> Result<PathBuf> {
    ensure!(
        !name.is_empty() && !name.starts_with('.') && !name.contains('/'),
        "{name:?} cannot name a folder"
    );
    Ok(folder.join(name))
}

/// These folders hold the token.
pub(crate) fn make_private(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.with_context(|| format!("cannot make {}", folder.display()))
}

pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Whole or not at all, and for its owner alone.
pub(crate) fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let mut partial = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        partial.write_all(&serde_json::to_vec(value)?)?;
        partial.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
