//! `spar match` and `spar tournament`.

mod conditions;

use std::io::{self, Write};

use anyhow::{Result, bail};
use spar_engine::{
    matches::tournament::{PlayerReport, Record, Report},
    players::PlayerSpec,
};
use spar_search::Registry;

use self::conditions::Conditions;
use crate::{commands::status::interval, terminal::progress};

pub const PLAYERS: &str = "\
A player is one of these, optionally after NAME=
  MODEL[,sims=N][,move-time=100ms][,no-solver]   a run directory, DIR@N or a model file
  random, greedy, mcts:PLAYOUTS, alphabeta:DEPTH
  gtp:COMMAND, nboard:DEPTH:COMMAND              an outside engine";

#[derive(clap::Args)]
pub struct MatchArgs {
    /// The player whose score is reported
    a: PlayerSpec,
    /// Its opponent
    b: PlayerSpec,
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
    let report = args.conditions.play(&[args.a.clone(), args.b.clone()], false, registry, line)?;
    print_match(&mut io::stdout().lock(), &report, args.conditions.json)?;
    expect_a_played_game(&report)
}

pub fn run_tournament(args: &TournamentArgs, registry: &Registry, line: &progress::StatusLine) -> Result<()> {
    let report = args.conditions.play(&args.players, args.gauntlet, registry, line)?;
    print_tournament(&mut io::stdout().lock(), &report, args.conditions.json)?;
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

fn print_match(out: &mut impl Write, report: &Report, as_json: bool) -> Result<()> {
    let pairing = &report.pairings[0];
    let Record { wins, draws, losses, score, .. } = pairing.record;
    if as_json {
        let mut json = serde_json::to_value(report)?;
        json["score"] = serde_json::to_value(score)?;
        json["elo"] = serde_json::to_value(pairing.elo)?;
        return Ok(writeln!(out, "{json}")?);
    }
    let score = (!pairing.all_forfeited).then_some(score);
    writeln!(out, "{} against {}: +{wins} ={draws} -{losses}", pairing.players[0], pairing.players[1])?;
    writeln!(out, "score  {}\nElo    {}", interval(score, 3), interval(pairing.elo, 0))?;
    Ok(print_footnotes(out, report)?)
}

fn print_tournament(out: &mut impl Write, report: &Report, as_json: bool) -> Result<()> {
    if as_json {
        return Ok(writeln!(out, "{}", serde_json::to_string(report)?)?);
    }
    let mut ranked: Vec<_> = report.players.iter().collect();
    ranked.sort_by_key(|player| std::cmp::Reverse(player.elo.map(|elo| (elo.value * 100.0) as i64)));
    let width = ranked.iter().map(|player| player.name.chars().count()).max().unwrap_or(0).max(6);
    let ranks: String = (1..=ranked.len()).map(|rank| format!("{rank:>6}")).collect();
    writeln!(out, "    {:width$}  {:22}{:21}{ranks}", "player", "Elo", "score")?;
    for (rank, player) in (1..).zip(&ranked) {
        let cell = |other: &&PlayerReport| {
            let met = |[a, b]: [&String; 2]| {
                report.pairings.iter().find(|pairing| pairing.players[0] == *a && pairing.players[1] == *b)
            };
            let score = met([&player.name, &other.name]).map(|pairing| pairing.record.score.value);
            let score =
                score.or(met([&other.name, &player.name]).map(|pairing| 1.0 - pairing.record.score.value));
            score.map_or(format!("{:>6}", "-"), |score| format!("{score:6.2}"))
        };
        let elo = interval(player.elo, 0);
        let score = interval(Some(player.record.score), 2);
        writeln!(
            out,
            "{rank:>2}  {:width$}  {elo:22}{score:21}{}",
            player.name,
            ranked.iter().map(cell).collect::<String>()
        )?;
    }
    writeln!(out, "Elo is relative to {}.", report.anchor)?;
    Ok(print_footnotes(out, report)?)
}

fn print_footnotes(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let cut_short = if report.complete { "" } else { " It was interrupted." };
    writeln!(
        out,
        "{} games, {} distinct. Intervals are 95%.{cut_short}",
        report.games, report.distinct_games
    )?;
    for pairing in report.pairings.iter().filter(|pairing| pairing.all_forfeited) {
        let [first, second] = &pairing.players;
        writeln!(out, "Every game of {first} against {second} was forfeited, so they count for no rating.")?;
    }
    for forfeit in report.forfeits.iter().take(10) {
        writeln!(out, "{} forfeited in pair {}: {}", forfeit.player, forfeit.pair, forfeit.reason)?;
    }
    if report.forfeits.len() > 10 {
        writeln!(out, "There were {} forfeits in all.", report.forfeits.len())?;
    }
    Ok(())
}
