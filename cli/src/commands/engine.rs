//! `spar engine`: serves a model over a text protocol, on standard input and output.

use std::io;

use anyhow::{Result, ensure};
use spar_engine::protocols::{gtp, json, nboard, uci};
use spar_search::Registry;

use crate::args::model::EngineArgs;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Protocol {
    /// The Go Text Protocol, for Go and other board games
    Gtp,
    /// NBoard 2, for Reversi
    Nboard,
    /// The Universal Chess Interface
    Uci,
    /// One JSON object a line, for every game
    Json,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    engine: EngineArgs,
    /// The protocol to speak. In GTP and NBoard, the controller's depth and clocks limit the search, unless --sims or --move-time is given [default: uci for chess, gtp for any other game that it can carry, or else json]
    #[arg(long)]
    protocol: Option<Protocol>,
    #[command(flatten)]
    gtp: gtp::GtpArgs,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let model = args.engine.open(registry)?;
    let rules = model.game.rules;
    let flags = args.engine.search;
    let default = match (uci::supports(&rules), gtp::supports(&rules)) {
        (true, _) => Protocol::Uci,
        (_, true) => Protocol::Gtp,
        _ => Protocol::Json,
    };
    let output = io::stdout().lock();
    match args.protocol.unwrap_or(default) {
        Protocol::Uci => {
            ensure!(
                uci::supports(&rules),
                "UCI is only for chess, and this model plays {}; leave out --protocol",
                rules.name
            );
            let new_engine = |threads| model.engine_with(threads);
            uci::serve(rules, &new_engine, model.threads, flags, io::BufReader::new(io::stdin()), output)
        }
        Protocol::Gtp => {
            ensure!(!uci::supports(&rules), "GTP cannot carry chess; use --protocol uci");
            ensure!(
                gtp::supports(&rules),
                "GTP is only for board games of two players without chance or scores, and this model plays {}; use \
                 --protocol json",
                rules.name
            );
            gtp::serve(rules, model.engine(), flags, args.gtp, io::BufReader::new(io::stdin()), output)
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
