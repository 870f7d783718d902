//! `spar analyze`: each move of a game beside the engine's own choice.

use std::{
    io::{self, Write},
    num::NonZero,
    path::PathBuf,
};

use anyhow::{Context, Result};
use serde::Serialize;
use spar_engine::{Engine, SearchLimits, for_each_in_order};
use spar_games::{Player, notation::WrittenGame};
use spar_search::Registry;

use crate::{args::model::EngineArgs, files};

/// The least loss of expected result, which is in -1..=1, that earns each annotation: blunder, mistake and inaccuracy.
const MARKS: [(f32, &str); 3] = [(0.6, "??"), (0.3, "?"), (0.15, "?!")];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    engine: EngineArgs,
    /// Games in any format that `spar games convert` reads; - is standard input
    file: PathBuf,
    /// Analyse only the Nth readable game of the file [default: all]
    #[arg(long, value_name = "N")]
    number: Option<NonZero<usize>>,
    /// Print one JSON object for each game
    #[arg(long)]
    json: bool,
}

/// The annotation of one move. Values are expected results for the player who moves.
#[derive(Serialize)]
struct Note {
    number: usize,
    player: &'static str,
    played: String,
    value: f32,
    best: String,
    best_value: f32,
    /// Whether the solver proved both values.
    exact: bool,
    mark: &'static str,
}

fn annotate(game: &WrittenGame, engine: &mut Engine, limits: SearchLimits) -> Result<Vec<Note>> {
    let mut position = game.start.clone();
    let mut notes = Vec::new();
    let mut think = |position: &spar_games::Position| match position.outcome() {
        Some(_) => Ok(None),
        None => engine.think(position, limits, &|| false).map(Some),
    };
    let mut analysis = think(&position)?;
    for (number, &action) in (1..).zip(&game.moves) {
        let before = analysis.context("a move follows the end of the game")?;
        let mover = position.to_move();
        let [played, best] = [action, before.action].map(|action| position.action_name(action));
        assert!(position.play(action), "a written game is legal");
        analysis = think(&position)?;
        let value = match &analysis {
            _ if action == before.action => before.value,
            Some(after) if position.to_move() == mover => after.value,
            // Not `-after.value`, which would turn a draw into -0.0.
            Some(after) => 0.0 - after.value,
            None => position.outcome().map_or(0.0, |outcome| outcome.value_for(mover)),
        };
        let exact = before.exact.is_some() && analysis.as_ref().is_none_or(|after| after.exact.is_some());
        let mark = MARKS.iter().find(|(loss, _)| before.value - value >= *loss).map_or("", |(_, mark)| mark);
        let player = if mover == Player::First { "first" } else { "second" };
        notes.push(Note { number, player, played, value, best, best_value: before.value, exact, mark });
    }
    Ok(notes)
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let model = args.engine.open(registry)?;
    let games = files::read_games(&args.file, &model.game.rules)?;
    let wanted = args.number.map(NonZero::get);
    if let Some(number) = wanted {
        anyhow::ensure!(number <= games.len(), "{} has only {} good games", args.file.display(), games.len());
    }
    let is_wanted = |&(number, _): &(usize, _)| wanted.is_none_or(|wanted| wanted == number);
    let numbered: Vec<(usize, &WrittenGame)> = (1..).zip(&games).filter(is_wanted).collect();
    let annotate_afresh = |engine: &mut Engine, &(_, game): &(usize, &WrittenGame)| {
        // A game's notes must not depend on which one the engine had before it.
        engine.forget();
        annotate(game, engine, args.engine.search.limits())
    };
    let mut out = io::stdout().lock();
    let mut engines = model.engines(numbered.len());
    for_each_in_order(&mut engines, &numbered, annotate_afresh, |&(number, game), notes| {
        let notes = notes?;
        if args.json {
            return Ok(writeln!(out, "{}", serde_json::json!({"game": number, "moves": notes}))?);
        }
        Ok(print(&mut out, number, game, &notes)?)
    })
}

fn print(out: &mut impl Write, number: usize, game: &WrittenGame, notes: &[Note]) -> io::Result<()> {
    let [first, second] = [(&game.tags.first, "first"), (&game.tags.second, "second")]
        .map(|(name, side)| name.as_deref().unwrap_or(side));
    let opening = game.tags.opening.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    writeln!(out, "game {number}: {first} against {second}{opening}")?;
    for Note { number, player, played, value, best, best_value, exact, mark } in notes {
        let better =
            if mark.is_empty() { String::new() } else { format!("  better: {best} ({best_value:+.2})") };
        let proved = if *exact { " exact" } else { "" };
        writeln!(out, "{number:>4}. {player:<7}{:<6}{value:+.2}{proved}{better}", format!("{played}{mark}"))?;
    }
    let marked = |side| notes.iter().filter(|note| note.player == side && !note.mark.is_empty()).count();
    writeln!(out, "mistakes: {} by {first}, {} by {second}\n", marked("first"), marked("second"))
}
