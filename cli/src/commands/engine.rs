//! `spar engine`: serves a model over a text protocol, on standard input and output.

use std::io;

use anyhow::{Result, ensure};
use spar_engine::protocols::{gtp, nboard};
use spar_search::Registry;

use crate::args::model::EngineArgs;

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
    engine: EngineArgs,
    /// The protocol to speak. The controller's depth and clocks limit the search, unless --sims or --move-time is given
    #[arg(long, default_value = "gtp")]
    protocol: Protocol,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let (engine, game) = args.engine.load(registry)?;
    let rules = game.rules;
    let flags = args.engine.search;
    match args.protocol {
        Protocol::Gtp => gtp::serve(rules, engine, flags, io::stdin().lock(), io::stdout().lock()),
        Protocol::Nboard => {
            ensure!(
                nboard::supports(&rules),
                "NBoard is only for Reversi, and this model plays {}",
                rules.name
            );
            nboard::serve(rules, engine, flags, io::BufReader::new(io::stdin()), io::stdout().lock())
        }
    }
}
