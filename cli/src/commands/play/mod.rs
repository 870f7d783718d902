//! `spar play`: a game in the terminal.

mod narration;
mod session;

use std::{
    hash::{BuildHasher, RandomState},
    io,
};

use anyhow::Result;
use spar_config::ConfigError;
use spar_engine::protocols::lines;
use spar_games::Rules;
use spar_search::Registry;

use self::{narration::Narrator, session::Session};
use crate::args::model::EngineArgs;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Side {
    /// X, which is Black in Reversi
    #[value(alias = "black")]
    First,
    /// O, which is White in Reversi
    #[value(alias = "white")]
    Second,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    engine: EngineArgs,
    /// The side that you play
    #[arg(long, default_value = "first")]
    side: Side,
    /// The seats that people play, counting from 1, such as 3 or 1,3; the model plays the others
    #[arg(long, value_name = "N", value_delimiter = ',', conflicts_with = "side")]
    seat: Vec<usize>,
    /// Let the model play every seat
    #[arg(long, conflicts_with_all = ["side", "seat"])]
    watch: bool,
    /// The seed of the dice [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl Args {
    /// The seats that people play, ascending and counting from 0.
    fn human_seats(&self, rules: &Rules) -> Result<Vec<usize>, ConfigError> {
        let (flag, mut numbers) = match self.side {
            _ if self.watch => return Ok(Vec::new()),
            _ if !self.seat.is_empty() => ("--seat", self.seat.clone()),
            Side::First => ("--side", vec![1]),
            Side::Second => ("--side", vec![2]),
        };
        let players = rules.players();
        if let Some(absent) = numbers.iter().find(|number| !(1..=players).contains(number)) {
            let seats = if players == 1 { "only seat 1".into() } else { format!("seats 1 to {players}") };
            return Err(ConfigError::new(
                flag,
                format!("there is no seat {absent}; {} has {seats}", rules.name),
            ));
        }
        numbers.sort_unstable();
        numbers.dedup();
        Ok(numbers.into_iter().map(|number| number - 1).collect())
    }
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let (engine, game) = args.engine.load(registry)?;
    let narrator = Narrator { rules: game.rules, humans: args.human_seats(&game.rules)? };
    let seed = args.seed.unwrap_or_else(|| RandomState::new().hash_one(0));
    let session = Session::new(narrator, engine, args.engine.search.limits(), seed);
    session.play(lines::read(io::stdin().lock()), &mut io::stdout())
}
