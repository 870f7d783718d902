//! `spar analyze`: each move of a game beside the engine's own choice.

use std::{
    io::{self, Write},
    num::NonZero,
    path::PathBuf,
};

use anyhow::{Context, Result};
use serde::Serialize;
use spar_evaluator::{Effort, Thinker, for_each_in_order};
use spar_games::{Player, notation::WrittenGame};
use spar_search::Registry;

use crate::{files, model_arg::ThinkerArgs};

/// How much of the expected result, in -1..=1, a move gives away for each mark.
const MARKS: [(f32, &str); 3] = [(0.6, "??"), (0.3, "?"), (0.15, "?!")];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    thinker: ThinkerArgs,
    /// Games in any format that `spar games convert` reads; - is standard input
    file: PathBuf,
    /// Only the Nth good game of the file [default: all]
    #[arg(long, value_name = "N")]
    number: Option<NonZero<usize>>,
    /// Print one JSON object a game
    #[arg(long)]
    json: bool,
}

/// Values are expected results for the player who moves.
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

fn annotate(game: &WrittenGame, thinker: &mut Thinker, effort: Effort) -> Result<Vec<Note>> {
    let (mut position, mut notes) = (game.start.clone(), Vec::new());
    let mut think = |position: &spar_games::Position| {
        position.outcome().is_none().then(|| thinker.think(position, effort, &|| false)).transpose()
    };
    let mut thought = think(&position)?;
    for (number, &action) in (1..).zip(&game.moves) {
        let before = thought.context("a move follows the end of the game")?;
        let (mover, [played, best]) =
            (position.to_move(), [action, before.action].map(|action| position.action_name(action)));
        assert!(position.play(action), "a written game is legal");
        thought = think(&position)?;
        let value = match &thought {
            _ if action == before.action => before.value,
            Some(after) if position.to_move() == mover => after.value,
            Some(after) => 0.0 - after.value,
            None => position.outcome().map_or(0.0, |outcome| outcome.value_for(mover)),
        };
        let exact = before.exact.is_some() && thought.as_ref().is_none_or(|after| after.exact.is_some());
        let mark = MARKS.iter().find(|(loss, _)| before.value - value >= *loss).map_or("", |(_, mark)| mark);
        let player = if mover == Player::First { "first" } else { "second" };
        notes.push(Note { number, player, played, value, best, best_value: before.value, exact, mark });
    }
    Ok(notes)
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let model = args.thinker.open(registry)?;
    let games = files::read_games(&args.file, &model.game.rules)?;
    let wanted = args.number.map(NonZero::get);
    anyhow::ensure!(
        wanted <= Some(games.len()),
        "{} has only {} good games",
        args.file.display(),
        games.len()
    );
    let is_wanted = |&(number, _): &(usize, _)| wanted.is_none_or(|wanted| wanted == number);
    let numbered: Vec<(usize, &WrittenGame)> = (1..).zip(&games).filter(is_wanted).collect();
    let annotate_afresh = |thinker: &mut Thinker, &(_, game): &(usize, &WrittenGame)| {
        // A game's notes must not depend on which one the thinker had before it.
        thinker.forget();
        annotate(game, thinker, args.thinker.effort.effort())
    };
    let mut out = io::stdout().lock();
    let mut thinkers = model.thinkers(numbered.len());
    for_each_in_order(&mut thinkers, &numbered, annotate_afresh, |&(number, game), notes| {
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
