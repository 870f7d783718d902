//! A run that is looked at and not trained: its dashboard, its report and its figures. Nothing here writes to it.

use std::{io::Write, path::Path, time::Duration};

use anyhow::Result;
use spar_search::Registry;
use spar_worker::{Endpoint, Stop};
use tokio::runtime::Runtime;

use super::listen::ListenConfig;
use crate::{
    dashboard::report,
    export::csv,
    http::{self, Serving},
    run::ServedRun,
};

/// A run that is open for reading.
pub struct Viewer {
    run: ServedRun,
    runtime: Runtime,
}

impl Viewer {
    /// Opens the run in a directory, whether or not it is training.
    pub fn open(dir: &Path, registry: &Registry) -> Result<Self> {
        let runtime = http::runtime()?;
        Ok(Self { run: runtime.block_on(ServedRun::read_only(dir, registry))?, runtime })
    }

    /// Serves the dashboard until `stop` is set, and tells `ready` where.
    pub fn serve(&self, config: &ListenConfig, stop: &Stop, ready: impl FnOnce(&Endpoint)) -> Result<()> {
        let listener = http::bind(config.listen)?;
        let url = config.url(listener.local_addr()?)?;
        let routes = http::router(self.run.clone(), config.access(self.run.view().id(), &url));
        let serving = Serving::start(&self.runtime, listener, routes)?;
        ready(&url);
        stop.sleep(Duration::MAX);
        self.runtime.block_on(serving.close());
        Ok(())
    }

    /// The dashboard with the run's figures inside it, as one HTML file.
    pub fn report(&self) -> Result<String> {
        Ok(self.runtime.block_on(report::page(&self.run))?)
    }

    /// Every figure of every curve.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        self.runtime.block_on(csv::write_all(self.run.store(), out))
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        self.runtime.block_on(self.run.store().close());
    }
}
