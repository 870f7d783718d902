//! Where a cluster's own files are kept, on its hosts and on the machine that started it.

use std::{env, fs::File, path::PathBuf};

use anyhow::{Context, Result, ensure};

use super::{
    jobs::Jobs,
    state_files::{child, make_private},
};

/// `$XDG_STATE_HOME/spar/clusters/NAME`.
pub(crate) struct ClusterDir(PathBuf);

impl ClusterDir {
    pub fn new(name: &str) -> Result<Self> {
        ensure!(is_word(name), "{name:?} is not a cluster's name");
        let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")));
        Ok(Self(state.context("there is no home directory; set HOME")?.join("spar/clusters").join(name)))
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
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
}

/// Whether a name is safe as a file's name and as an argument.
pub(crate) fn is_word(text: &str) -> bool {
    (1..=100).contains(&text.len())
        && !text.starts_with(['-', '.'])
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}
