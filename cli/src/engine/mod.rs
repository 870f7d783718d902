//! `spar engine`.

mod clock;
mod gtp;
mod gtp_board;
mod nboard;

use std::io;

use anyhow::{Result, ensure};
use spar_search::Registry;

use crate::model_arg::ThinkerArgs;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Protocol {
    /// The Go Text Protocol, as Othello programs speak it
    Gtp,
    /// NBoard 2, for Reversi
    Nboard,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    thinker: ThinkerArgs,
    /// The protocol to speak. Its depth and clocks count unless --sims or --move-time is given
    #[arg(long, default_value = "gtp")]
    protocol: Protocol,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let ((thinker, game), flags) = (args.thinker.load(registry)?, args.thinker.effort);
    match args.protocol {
        Protocol::Gtp => gtp::serve(game.rules, thinker, flags, io::stdin().lock(), io::stdout().lock()),
        Protocol::Nboard => {
            ensure!(
                game.rules.is_reversi(),
                "NBoard is only for Reversi, and this model plays {}",
                game.rules.name
            );
            nboard::serve(game.rules, thinker, flags, io::BufReader::new(io::stdin()), io::stdout().lock())
        }
    }
}
