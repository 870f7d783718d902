//! `spar games`: game files, and moving games out of and into a run.

pub(crate) mod arrays;
mod export;
pub(crate) mod import;
mod output;

use std::path::PathBuf;

use anyhow::Result;
use spar_config::Overrides;
use spar_search::Registry;
use spar_server::ServerArgs;
use spar_worker::TokenArgs;

use self::output::Output;
use crate::files::{self, GameArg};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Convert WTHOR, GGF, PGN, SGF, EPD, PSQ, CSV or transcripts, which are told apart by their content
    Convert {
        /// The files; - is standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        game: GameArg,
        #[command(flatten)]
        output: Output,
    },
    /// Write a run's games, oldest first
    Export(export::Args),
    /// Write a run's newest positions and their targets as arrays, for NumPy or PyTorch
    Arrays(arrays::Args),
    /// Add finished or resigned games to a run, to be trained on; creates the run if need be
    Import {
        /// The files; - is standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// The run's directory; it may be training
        #[arg(long, value_name = "DIR", env = "SPAR_RUN")]
        run: PathBuf,
        #[command(flatten)]
        overrides: Overrides,
        #[command(flatten)]
        token: TokenArgs,
    },
}

pub fn run(command: &Command, registry: &Registry) -> Result<()> {
    match command {
        Command::Convert { files, game, output } => {
            let rules = game.get(registry)?.rules;
            let games = files
                .iter()
                .map(|file| files::read_games(file, &rules, files::ChosenBy::Flag))
                .collect::<Result<Vec<_>>>()?;
            output.write(&rules, games.into_iter().flatten().map(Ok))
        }
        Command::Export(args) => export::run(args, registry),
        Command::Arrays(args) => arrays::run(args, registry),
        Command::Import { files, run, overrides, token } => {
            let args = ServerArgs::private(run, overrides.clone(), spar_device::Device::Auto);
            import::run(files, token.read()?, &args, registry)
        }
    }
}
