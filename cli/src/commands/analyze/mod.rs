//! `spar analyze`: each move of a game beside the engine's own choice, and the position that the moves lead to.

mod analyst;
mod games;
mod notes;
mod position;
mod sides;
mod text;

use std::{
    io::{self, Write},
    num::NonZero,
    path::PathBuf,
};

use anyhow::{Result, ensure};
use serde_json::json;
use spar_engine::{Engine, for_each_in_order};
use spar_games::notation::WrittenGame;
use spar_search::Registry;

use self::{analyst::Analyst, text::Printer};
use crate::args::model::EngineArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    engine: EngineArgs,
    /// Games in any format that `spar games convert` reads; - is standard input [default: the starting position]
    file: Option<PathBuf>,
    /// The moves of one game, in place of a file, such as "f5 d6 c3"
    #[arg(long, conflicts_with_all = ["file", "number"], allow_hyphen_values = true)]
    moves: Option<String>,
    /// Analyse only the Nth readable game of the file [default: all]
    #[arg(long, value_name = "N", requires = "file")]
    number: Option<NonZero<usize>>,
    /// The side whose values the text shows: first, second and so on, a seat's number from 1, or its name in the game
    #[arg(long, default_value = "first")]
    side: String,
    /// The most candidate moves to show for the last position
    #[arg(long, value_name = "N", default_value = "5")]
    candidates: NonZero<usize>,
    /// Print one JSON object for each game
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let model = args.engine.open(registry)?;
    let rules = model.game.rules;
    let side = sides::parse(&args.side, &rules)?;
    let games = match &args.file {
        Some(path) => games::from_file(path, &rules)?,
        None => games::from_moves(args.moves.as_deref().unwrap_or_default(), &rules)?,
    };
    let wanted = args.number.map(NonZero::get);
    if let Some((number, path)) = wanted.zip(args.file.as_ref()) {
        ensure!(number <= games.len(), "{} has only {} good games", path.display(), games.len());
    }
    let is_wanted = |&(number, _): &(usize, _)| wanted.is_none_or(|wanted| wanted == number);
    let numbered: Vec<(usize, &WrittenGame)> = (1..).zip(&games).filter(is_wanted).collect();
    let analyse_afresh = |engine: &mut Engine, &(_, game): &(usize, &WrittenGame)| {
        // A game's notes must not depend on which one the engine had before it.
        engine.forget();
        let mut analyst = Analyst { engine, limits: args.engine.search.limits(), rules };
        let notes = analyst.annotate(game)?;
        let report = analyst.report(&game.end(), args.candidates.get())?;
        anyhow::Ok((notes, report))
    };
    let mut out = io::stdout().lock();
    let mut engines = model.engines(numbered.len());
    for_each_in_order(&mut engines, &numbered, analyse_afresh, |&(number, game), analysed| {
        let (notes, report) = analysed?;
        if args.json {
            return Ok(writeln!(out, "{}", json!({"game": number, "moves": notes, "position": report}))?);
        }
        Ok(Printer { rules: &rules, game, side }.print(&mut out, number, &notes, &report)?)
    })
}
