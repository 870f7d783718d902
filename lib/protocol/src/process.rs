//! What every binary does around its work: logs, signals and the exit status.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
};
use tracing_subscriber::{EnvFilter, fmt::MakeWriter};

use crate::{Stop, config::ConfigError};

/// Sends logs to `writer`, filtered by `SPAR_LOG`, which takes levels such as `debug` or `warn`.
pub fn log_to(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let filter = EnvFilter::try_from_env("SPAR_LOG").unwrap_or_else(|_| EnvFilter::new("info,sqlx=error"));
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    // A full disk or a closed pipe behind the log must not take the run down with it.
    logger.log_internal_errors(false).with_ansi(io::stderr().is_terminal()).with_writer(writer).init();
}

/// A flag that SIGINT and SIGTERM set. Repeats are harmless: wrappers such as `make` and `timeout` send them.
pub fn stop_on_signals() -> io::Result<Stop> {
    let stop = Stop::default();
    for signal in [SIGINT, SIGTERM] {
        flag::register(signal, stop.flag.clone())?;
    }
    Ok(stop)
}

/// Prints any error, and gives status 2 for a usage or config error and 1 for any other.
pub fn exit_code(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    // A reader that has seen enough, such as `head`, is no failure.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {error:#}");
    ExitCode::from(if error.chain().any(|cause| cause.is::<ConfigError>()) { 2 } else { 1 })
}

/// The whole `main` of a role's binary.
pub fn run_role(role: impl FnOnce(&Stop) -> anyhow::Result<()>) -> ExitCode {
    log_to(io::stderr);
    exit_code(stop_on_signals().map_err(Into::into).and_then(|stop| role(&stop)))
}
