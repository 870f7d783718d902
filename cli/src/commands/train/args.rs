//! The flags of `spar train`, which `spar sweep` shares.

use std::num::NonZero;

use spar_evaluator::LadderArgs;
use spar_server::ServerArgs;

#[derive(Clone, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub server: ServerArgs,
    #[command(flatten)]
    pub ladder: LadderArgs,
    /// Cores to divide among the roles [default: all]
    #[arg(long, value_name = "N", env = "SPAR_THREADS")]
    pub threads: Option<NonZero<u16>>,
    /// Print what would run and its config, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}
