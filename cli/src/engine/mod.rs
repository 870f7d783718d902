//! `spar engine`.

mod gtp;
mod player;

use std::{io, path::PathBuf, time::Duration};

use anyhow::Result;
use spar_model::Int8Backend;
use spar_search::Registry;

use self::player::{Effort, MAX_SIMULATIONS, Player};
use crate::model_arg;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Protocol {
    /// The Go Text Protocol, as Othello programs speak it
    Gtp,
}

#[derive(clap::Args)]
pub struct Args {
    /// A run directory (its champion), DIR@N (generation N) or a model file
    model: PathBuf,
    /// The protocol to speak
    #[arg(long, default_value = "gtp")]
    protocol: Protocol,
    /// Simulations a move; with 0 the network alone chooses
    #[arg(long, value_name = "N", default_value_t = 400, value_parser = clap::value_parser!(u32).range(..=i64::from(MAX_SIMULATIONS)))]
    sims: u32,
    /// Think for this long a move instead, such as 100ms
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, conflicts_with = "sims")]
    move_time: Option<Duration>,
    /// Never solve endgames exactly. The engine has no solver, so this changes nothing
    #[arg(long)]
    no_solver: bool,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let (model, game) = model_arg::load(&args.model, registry)?;
    let effort = args.move_time.map_or(Effort::Simulations(args.sims), Effort::Time);
    let player = Player::new(&game, Int8Backend::load(&model), effort);
    match args.protocol {
        Protocol::Gtp => gtp::serve(game.rules, player, io::stdin().lock(), io::stdout().lock()),
    }
}
