//! Prints the report of a match or a tournament.

use std::io::{self, Write};

use anyhow::Result;
use spar_engine::matches::tournament::{PlayerReport, Record, Report};
use spar_games::{ReturnRange, Rules};

use super::conditions::Conditions;
use crate::commands::{
    compare::print_table,
    status::{interval, return_decimals, return_interval},
};

pub(super) fn print_match(
    out: &mut impl Write,
    rules: &Rules,
    report: &Report,
    conditions: &Conditions,
) -> Result<()> {
    let pairing = report.pairings.first();
    let Record { wins, draws, losses, score, .. } = report.players[0].record;
    if conditions.json {
        let mut json = to_json(report, conditions)?;
        json["score"] = serde_json::to_value(pairing.and(Some(score)))?;
        if pairing.is_none() {
            json["players"][0]["score"] = serde_json::Value::Null;
        }
        json["elo"] = serde_json::to_value(pairing.and_then(|pairing| pairing.elo))?;
        return Ok(writeln!(out, "{json}")?);
    }
    if let Some(pairing) = pairing.filter(|_| rules.players() == 2) {
        let score = (!pairing.all_forfeited).then_some(score);
        writeln!(out, "{} against {}: +{wins} ={draws} -{losses}", pairing.players[0], pairing.players[1])?;
        writeln!(out, "score  {}\nElo    {}", interval(score, 3), interval(pairing.elo, 0))?;
        if rules.geometry.returns != ReturnRange::WinDrawLoss {
            writeln!(out, "return {} against {}", mean_return(report, 0), mean_return(report, 1))?;
        }
    } else {
        print_returns(out, rules, report)?;
    }
    Ok(print_footnotes(out, report, conditions)?)
}

/// A row for each player, in the order given: its mean return, and in a match how it fared against the others.
fn print_returns(out: &mut impl Write, rules: &Rules, report: &Report) -> io::Result<()> {
    let has_places = report.first_places.iter().any(Option::is_some);
    let columns = match (has_places, rules.players()) {
        (false, _) => 2,
        // A match's score would be taken for the game's own.
        (true, 1) => 3,
        (true, _) => 4,
    };
    let mut rows =
        vec![["player", "mean return", "first places", "score"].map(String::from)[..columns].to_vec()];
    for (index, player) in report.players.iter().enumerate() {
        let mut row = vec![player.name.clone(), mean_return(report, index)];
        if has_places {
            row.extend(
                [report.first_place_intervals[index], Some(player.record.score)]
                    .map(|share| interval(share, 3)),
            );
        }
        row.truncate(columns);
        rows.push(row);
    }
    print_table(out, &rows)
}

fn mean_return(report: &Report, player: usize) -> String {
    match (report.mean_intervals[player], report.means[player]) {
        (Some(estimate), _) => return_interval(estimate),
        (None, Some(mean)) => format!("{mean:.*}", return_decimals(mean)),
        (None, None) => "unknown".into(),
    }
}

pub(super) fn print_tournament(
    out: &mut impl Write,
    rules: &Rules,
    report: &Report,
    conditions: &Conditions,
) -> Result<()> {
    if conditions.json {
        return Ok(writeln!(out, "{}", to_json(report, conditions)?)?);
    }
    let mut ranked: Vec<_> = report.players.iter().collect();
    ranked.sort_by_key(|player| std::cmp::Reverse(player.elo.map(|elo| (elo.value * 100.0) as i64)));
    let width = ranked.iter().map(|player| player.name.chars().count()).max().unwrap_or(0).max(6);
    let ranks: String = (1..=ranked.len()).map(|rank| format!("{rank:>6}")).collect();
    let score_title = if rules.players() == 1 { "share won" } else { "score" };
    writeln!(out, "    {:width$}  {:22}{score_title:21}{ranks}", "player", "Elo")?;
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
    if rules.geometry.returns != ReturnRange::WinDrawLoss {
        print_returns(out, rules, report)?;
    }
    Ok(print_footnotes(out, report, conditions)?)
}

fn to_json(report: &Report, conditions: &Conditions) -> Result<serde_json::Value> {
    let mut json = serde_json::to_value(report)?;
    if conditions.times {
        json["move_milliseconds"] = serde_json::to_value(&report.move_milliseconds)?;
    }
    Ok(json)
}

fn print_footnotes(out: &mut impl Write, report: &Report, conditions: &Conditions) -> io::Result<()> {
    if conditions.times {
        for (player, milliseconds) in report.players.iter().zip(&report.move_milliseconds) {
            if let Some(milliseconds) = milliseconds {
                writeln!(out, "{} took {milliseconds:.2} ms a move.", player.name)?;
            }
        }
    }
    let cut_short = if report.complete { "" } else { " It was interrupted." };
    let games = match report.games {
        1 => "1 game".to_owned(),
        games => format!("{games} games, {} distinct", report.distinct_games),
    };
    let has_intervals = report.players.len() > 1 || report.mean_intervals.iter().any(Option::is_some);
    let confidence = if has_intervals { " Intervals are 95%." } else { "" };
    writeln!(out, "{games}.{confidence}{cut_short}")?;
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
