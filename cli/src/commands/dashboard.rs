//! `spar dashboard`, `spar report` and `spar metrics`: looking at a run without training it.

use std::path::PathBuf;

use anyhow::Result;
use spar_run::RunReader;
use spar_search::Registry;
use spar_server::{ListenArgs, Viewer, running_server};
use spar_worker::process;

use crate::files;

#[derive(clap::Args)]
pub struct DashboardArgs {
    /// The run's directory
    #[arg(long, value_name = "DIR", env = "SPAR_RUN")]
    run: PathBuf,
    #[command(flatten)]
    listen: ListenArgs,
}

#[derive(clap::Args)]
pub struct WriteArgs {
    /// The run's directory
    #[arg(long, value_name = "DIR", env = "SPAR_RUN")]
    run: PathBuf,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn dashboard(args: &DashboardArgs, registry: &Registry) -> Result<()> {
    if let Some(server) = running_server(&RunReader::open(&args.run)?)? {
        tracing::info!("the run is training, and its own dashboard is at {server}");
        return Ok(());
    }
    let stop = process::stop_on_signals()?;
    let listen = args.listen.read(&args.run)?;
    Viewer::open(&args.run, registry)?.serve(&listen, &stop, |url| tracing::info!("dashboard: {url}"))
}

pub fn report(args: &WriteArgs, registry: &Registry) -> Result<()> {
    let page = Viewer::open(&args.run, registry)?.report()?;
    files::write(args.output.as_deref(), |out| Ok(out.write_all(page.as_bytes())?))
}

pub fn metrics(args: &WriteArgs, registry: &Registry) -> Result<()> {
    let viewer = Viewer::open(&args.run, registry)?;
    files::write(args.output.as_deref(), |out| viewer.write_csv(out))
}
