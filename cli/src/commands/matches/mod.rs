//! `spar match` and `spar tournament`.

mod conditions;
mod output;

use std::{io, iter};

use anyhow::{Result, bail};
use spar_engine::{
    matches::tournament::{Report, Schedule},
    players::PlayerSpec,
};
use spar_search::Registry;

use self::{
    conditions::Conditions,
    output::{print_match, print_tournament},
};
use crate::terminal::progress;

pub const PLAYERS: &str = "\
A player is one of these, optionally after NAME=
  MODEL[,sims=N][,move-time=100ms][,no-solver]   a run directory, DIR@N or a model file;
                                                 also ,exploration=X ,prior-temperature=X ,lcb=X
  random, greedy, mcts:PLAYOUTS, rave:PLAYOUTS, alphabeta:DEPTH
  openspiel-mcts:SIMULATIONS                     OpenSpiel's bot, in its games
  gtp:COMMAND, nboard:DEPTH:COMMAND              an outside engine
  uci:COMMAND[,option.NAME=VALUE]...[,move-time=100ms][,nodes=N][,depth=N]
                                                 an outside chess engine";

#[derive(clap::Args)]
pub struct MatchArgs {
    /// The player whose score is reported
    a: PlayerSpec,
    /// A player for each other seat; in a game for one, any players to compare it with
    #[arg(value_name = "B", num_args = 0..100)]
    others: Vec<PlayerSpec>,
    #[command(flatten)]
    conditions: Conditions,
}

#[derive(clap::Args)]
pub struct TournamentArgs {
    /// Two or more players
    #[arg(required = true, num_args = 2..=100, value_name = "PLAYER")]
    players: Vec<PlayerSpec>,
    /// Play a gauntlet, in which the first player meets each of the others, instead of a round robin
    #[arg(long)]
    gauntlet: bool,
    #[command(flatten)]
    conditions: Conditions,
}

pub fn run_match(args: &MatchArgs, registry: &Registry, line: &progress::StatusLine) -> Result<()> {
    let players: Vec<_> = iter::once(&args.a).chain(&args.others).cloned().collect();
    let (rules, report) = args.conditions.play(&players, Schedule::Match, registry, line)?;
    print_match(&mut io::stdout().lock(), &rules, &report, &args.conditions)?;
    expect_a_played_game(&report)
}

pub fn run_tournament(args: &TournamentArgs, registry: &Registry, line: &progress::StatusLine) -> Result<()> {
    let schedule = if args.gauntlet { Schedule::Gauntlet } else { Schedule::RoundRobin };
    let (rules, report) = args.conditions.play(&args.players, schedule, registry, line)?;
    print_tournament(&mut io::stdout().lock(), &rules, &report, &args.conditions)?;
    expect_a_played_game(&report)
}

/// Fails if every game was forfeited, so that a script cannot take a broken engine for a weak one.
fn expect_a_played_game(report: &Report) -> Result<()> {
    match report.forfeits.first() {
        Some(first) if report.forfeits.len() == report.games => bail!(
            "every game was forfeited, so there is no rating. The first was lost by {}: {}. Check its command and \
             --engine-timeout, and play again, with a new --out if there was one",
            first.player,
            first.reason
        ),
        _ => Ok(()),
    }
}
