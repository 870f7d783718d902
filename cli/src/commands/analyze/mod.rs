//! `spar analyze`: each move of a game beside the engine's own choice.

mod notes;

use std::{
    io::{self, Write},
    num::NonZero,
    path::PathBuf,
};

use anyhow::Result;
use spar_engine::{Engine, for_each_in_order};
use spar_games::{Rules, Turn, notation::WrittenGame};
use spar_search::Registry;

use self::notes::{Annotator, Judgement, Note, SEATS};
use crate::{args::model::EngineArgs, files, terminal::returns};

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

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let model = args.engine.open(registry)?;
    let rules = model.game.rules;
    let games = files::read_games(&args.file, &rules, files::ChosenBy::Model)?;
    let wanted = args.number.map(NonZero::get);
    if let Some(number) = wanted {
        anyhow::ensure!(number <= games.len(), "{} has only {} good games", args.file.display(), games.len());
    }
    let is_wanted = |&(number, _): &(usize, _)| wanted.is_none_or(|wanted| wanted == number);
    let numbered: Vec<(usize, &WrittenGame)> = (1..).zip(&games).filter(is_wanted).collect();
    let annotate_afresh = |engine: &mut Engine, &(_, game): &(usize, &WrittenGame)| {
        // A game's notes must not depend on which one the engine had before it.
        engine.forget();
        Annotator { engine, limits: args.engine.search.limits(), rules }.annotate(game)
    };
    let mut out = io::stdout().lock();
    let mut engines = model.engines(numbered.len());
    for_each_in_order(&mut engines, &numbered, annotate_afresh, |&(number, game), notes| {
        let notes = notes?;
        if args.json {
            return Ok(writeln!(out, "{}", serde_json::json!({"game": number, "moves": notes}))?);
        }
        Ok(print(&mut out, number, game, &notes, &rules)?)
    })
}

fn print(
    out: &mut impl Write,
    number: usize,
    game: &WrittenGame,
    notes: &[Note],
    rules: &Rules,
) -> io::Result<()> {
    let seat_name = |seat| if rules.is_general { rules.look.seat_name(seat) } else { SEATS[seat] };
    // One player may have several seats.
    let name = |seat| match game.tags.player(seat) {
        Some(player) => format!("{} ({player})", seat_name(seat)),
        None => seat_name(seat).to_owned(),
    };
    let names: Vec<_> = (0..rules.players()).map(name).collect();
    let mover = |note: &Note| note.seat.map_or(note.player, seat_name);
    let opening = game.tags.opening.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    writeln!(out, "game {number}: {}{opening}", names.join(" against "))?;
    // Room for a mark of two characters and a space.
    let width = notes.iter().map(|note| note.played.len() + 3).fold(6, usize::max);
    let player_width = notes.iter().map(|note| mover(note).len() + 1).fold(7, usize::max);
    for note @ Note { number, played, judgement, .. } in notes {
        write!(out, "{number:>4}. {:<player_width$}", mover(note))?;
        let Some(Judgement { value, best, best_value, exact, mark }) = judgement else {
            writeln!(out, "{played}")?;
            continue;
        };
        let [value, best_value] = [value, best_value].map(|&earned| returns::expected(earned, rules));
        let better = if mark.is_empty() { String::new() } else { format!("  better: {best} ({best_value})") };
        let proved = if *exact { " exact" } else { "" };
        writeln!(out, "{:<width$}{value}{proved}{better}", format!("{played}{mark}"))?;
    }
    let end = game.end();
    if rules.is_general && end.turn() == Turn::Over {
        writeln!(out, "returns: {}", returns::by_seat(&end.returns(), |seat| names[seat].clone()))?;
    }
    let is_marked = |note: &&Note| note.judgement.as_ref().is_some_and(|judged| !judged.mark.is_empty());
    let marked = |seat| notes.iter().filter(is_marked).filter(|note| note.seat == Some(seat)).count();
    let counts: Vec<_> =
        names.iter().enumerate().map(|(seat, name)| format!("{} by {name}", marked(seat))).collect();
    writeln!(out, "mistakes: {}\n", counts.join(", "))
}
