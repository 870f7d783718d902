//! `spar engine`: serves a model over a text protocol, on standard input and output.

use std::io;

use anyhow::{Result, ensure};
use spar_engine::protocols::{gtp, json, nboard};
use spar_search::Registry;

use crate::args::model::EngineArgs;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Protocol {
    /// The Go Text Protocol, as Othello programs speak it
    Gtp,
    /// NBoard 2, for Reversi
    Nboard,
    /// One JSON object a line, for every game
    Json,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    engine: EngineArgs,
    /// The protocol to speak. In GTP and NBoard, the controller's depth and clocks limit the search, unless --sims or --move-time is given [default: gtp, or json for a game that GTP cannot carry]
    #[arg(long)]
    protocol: Option<Protocol>,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let model = args.engine.open(registry)?;
    let rules = model.game.rules;
    let flags = args.engine.search;
    let default = if gtp::supports(&rules) { Protocol::Gtp } else { Protocol::Json };
    let output = io::stdout().lock();
    match args.protocol.unwrap_or(default) {
        Protocol::Gtp => {
            ensure!(
                gtp::supports(&rules),
                "GTP is only for board games of two players without chance or scores, and this model plays {}; use \
                 --protocol json",
                rules.name
            );
            gtp::serve(rules, model.engine(), flags, io::stdin().lock(), output)
        }
        Protocol::Nboard => {
            ensure!(
                nboard::supports(&rules),
                "NBoard is only for Reversi, and this model plays {}; use --protocol json",
                rules.name
            );
            nboard::serve(rules, model.engine(), flags, io::BufReader::new(io::stdin()), output)
        }
        Protocol::Json => {
            json::serve(rules, model.engine_for_requests(&args.engine), flags, io::stdin().lock(), output)
        }
    }
}
