//! The command line of `spar cluster`.

use std::path::PathBuf;

use spar_worker::TokenArgs;

/// The arguments of `spar cluster`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Start the roles that are not running, restart those that have changed, and stop those that are not listed
    Up {
        /// The cluster file, and whether this is a dry run.
        #[command(flatten)]
        cluster: ClusterArgs,
        /// Stop tracking hosts that are no longer in the file, without stopping their roles
        #[arg(long)]
        forget: bool,
        /// Where the run's token is found. Without one, the cluster makes its own.
        #[command(flatten)]
        token: TokenArgs,
    },
    /// Show each role on each host, and where the run stands
    Status {
        /// The cluster file, and whether this is a dry run.
        #[command(flatten)]
        cluster: ClusterArgs,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Print the end of each role's log
    Logs {
        /// The cluster file, and whether this is a dry run.
        #[command(flatten)]
        cluster: ClusterArgs,
        /// How many lines to print from the end of each log
        #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
        lines: usize,
        /// Only this host, as `status` names it
        #[arg(long)]
        host: Option<String>,
        /// Only this role
        #[arg(long, value_parser = ["server", "inference", "selfplay", "optimizer", "evaluator"])]
        role: Option<String>,
    },
    /// Stop every role after it has saved; the run and the logs are kept
    Down {
        /// The cluster file, and whether this is a dry run.
        #[command(flatten)]
        cluster: ClusterArgs,
    },
}

/// What every subcommand takes.
#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The TOML file that lists the hosts and their roles
    #[arg(default_value = "cluster.toml")]
    pub(crate) file: PathBuf,
    /// Print the commands that would be run, without running them
    #[arg(long)]
    pub(crate) dry_run: bool,
}
