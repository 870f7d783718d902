//! The lines of `spar status` that say how strong the champion is, and whether to train on.

use std::io::{self, Write};

use spar_api::{Gain, Outlook, Strength, Upsets};
use spar_rating::Estimate;

use super::progress::clock;
use crate::commands::status::{interval, return_decimals, return_interval};

/// `seconds` is the run's clock.
pub fn print(out: &mut impl Write, strength: &Strength, seconds: f64) -> io::Result<()> {
    print_rating(out, strength, seconds)?;
    if let Some(Gain { since, since_seconds, total, .. }) = strength.gain {
        let (unit, decimals) = match strength.mean_return {
            Some(mean) => ("in mean return", return_decimals(mean.value)),
            None => ("Elo", 0),
        };
        let Estimate { value, low, high } = total;
        let total = format!("{value:+.decimals$} ({low:+.decimals$} to {high:+.decimals$})");
        writeln!(out, "gain        {total} {unit} since generation {since}, at {}", clock(since_seconds))?;
    }
    let Outlook { text, advice, .. } = &strength.outlook;
    writeln!(out, "outlook     {text}")?;
    if let Some(advice) = advice {
        writeln!(out, "            {advice}")?;
    }
    print_opponents(out, strength)?;
    if let Some(exam) = strength.exam {
        writeln!(out, "exam        {} mistakes in {} solved positions", exam.mistakes, exam.positions)?;
    }
    Ok(())
}

fn print_rating(out: &mut impl Write, strength: &Strength, seconds: f64) -> io::Result<()> {
    let Strength { generation, simulations, elo, mean_return, margin_among_runs, .. } = strength;
    let age = clock((seconds - strength.seconds).max(0.0));
    let conditions = format!("for generation {generation} at {simulations} simulations, {age} old");
    if let Some(mean) = mean_return {
        return writeln!(out, "mean return {}, {conditions}", return_interval(*mean));
    }
    writeln!(out, "rating      {} Elo above random, {conditions}", interval(*elo, 0))?;
    match margin_among_runs {
        Some(margin) => writeln!(out, "            ±{margin:.0} beside other runs of this game"),
        None => Ok(()),
    }
}

fn print_opponents(
    out: &mut impl Write,
    Strength { beats, against, upsets, .. }: &Strength,
) -> io::Result<()> {
    let beaten = if beats.is_empty() { "nobody for certain yet".into() } else { beats.join(", ") };
    writeln!(out, "beats       {beaten}")?;
    for versus in against.iter().filter(|versus| versus.games > 0) {
        let score = interval(versus.score, 2);
        writeln!(out, "scores      {score} against {}, over {} games", versus.name, versus.games)?;
        if let Some(reason) = versus.forfeits.last() {
            writeln!(out, "            of which it forfeited {}: {reason}", versus.forfeits.len())?;
        }
    }
    for Upsets { opponent, since, games, won } in upsets {
        writeln!(
            out,
            "upsets      {opponent} won {won} of {games} games against the champions since generation {since}"
        )?;
    }
    if !upsets.is_empty() {
        writeln!(out, "            The dashboard replays them, and spar games export --upsets writes them.")?;
    }
    Ok(())
}
