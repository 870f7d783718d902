//! What every binary does around its work: logs, signals and the exit status.

use std::{
    env,
    io::{self, IsTerminal, Write},
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering},
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing_subscriber::{EnvFilter, fmt::MakeWriter};

use crate::Stop;
pub use crate::signals::{hold_deadline, stop_on_signals};
use spar_config::ConfigError;

static LOGS_ARE_JSON: AtomicBool = AtomicBool::new(false);

/// The log target for joining and leaving a run. A role's own binary shows these messages, and `spar train` does not.
pub(crate) const MEMBERSHIP: &str = "membership";

/// How logs are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    /// Lines for people
    #[default]
    Text,
    /// One object a line, with timestamp, level and message
    Json,
}

/// The flags that every binary has.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct ProcessArgs {
    /// How logs are written to standard error; $SPAR_LOG sets their level
    #[arg(long, global = true, default_value = "text", env = "SPAR_LOG_FORMAT", help_heading = "Logs")]
    pub log_format: LogFormat,
}

impl LogFormat {
    /// The format of this process's logs.
    pub fn current() -> Self {
        if LOGS_ARE_JSON.load(Ordering::Relaxed) { Self::Json } else { Self::Text }
    }
}

/// Sends logs to `writer`, filtered by `SPAR_LOG`, which takes levels such as `debug` or `warn`.
pub fn log_to(args: ProcessArgs, writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    start_log(args, &format!("{MEMBERSHIP}=warn,"), writer);
}

/// `directives` are further ones for the filter, each followed by a comma.
fn start_log(
    args: ProcessArgs,
    directives: &str,
    writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static,
) {
    // The libraries stay quiet unless they are named: sqlx would log every statement.
    let wanted = env::var("SPAR_LOG").unwrap_or_default();
    let filter = EnvFilter::new(format!("info,sqlx=error,hyper_util=warn,reqwest=warn,{directives}{wanted}"));
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    // A full disk or a closed pipe behind the log must not take the run down with it.
    let logger = logger.log_internal_errors(false).with_writer(writer);
    LOGS_ARE_JSON.store(args.log_format == LogFormat::Json, Ordering::Relaxed);
    match args.log_format {
        LogFormat::Text => logger.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => logger.json().flatten_event(true).init(),
    }
}

/// Prints any error, and gives status 2 for a usage or config error and 1 for any other.
pub fn exit_code(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    // A reader that has seen enough, such as `head`, is no failure.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    if LOGS_ARE_JSON.load(Ordering::Relaxed) {
        tracing::error!("{error:#}");
    } else {
        // `eprintln!` would panic if nobody reads any more, and the exit status must still say what went wrong.
        let _ = writeln!(io::stderr(), "error: {error:#}");
    }
    ExitCode::from(if error.chain().any(|cause| cause.is::<ConfigError>()) { 2 } else { 1 })
}

/// Ends the process without running exit handlers, which could wait for threads that are still at work.
pub fn exit_at_once(status: u8) -> ! {
    signal_hook::low_level::exit(status.into())
}

/// Turns a panic into an error. The panic hook has printed it already. An exception in a user's Python code is the
/// cause of whatever else has failed since, so it takes the place of any other result.
pub fn catching<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let caught = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    if let Some(failure) = spar_interpreter::get().and_then(|python| python.take_failure()) {
        anyhow::bail!(failure);
    }
    caught.unwrap_or_else(|cause| Err(anyhow::anyhow!("{}", spar_games::panic_message(&*cause))))
}

/// Takes all the file descriptors that the process is allowed, since each connection needs one. Returns how many.
pub fn raise_open_file_limit() -> u64 {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// The whole `main` of a role's binary.
pub fn run_role(args: ProcessArgs, role: impl FnOnce(&Stop) -> anyhow::Result<()>) -> ExitCode {
    start_log(args, "", io::stderr);
    raise_open_file_limit();
    exit_code(match stop_on_signals() {
        Ok(stop) => catching(|| role(&stop)),
        Err(error) => Err(error.into()),
    })
}
