//! `spar analyze`: each move of a game beside the engine's own choice, and the position that the moves lead to.

mod analyst;
mod annotations;
mod games;
mod notes;
mod position;
mod sides;
mod text;

use std::{num::NonZero, path::PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;
use spar_engine::{Engine, for_each_in_order};
use spar_games::notation::{self, Format, WrittenGame};
use spar_search::Registry;

use self::{analyst::Analyst, annotations::annotations, text::Printer};
use crate::{args::model::EngineArgs, files};

#[derive(Clone, Copy, clap::ValueEnum)]
enum AnnotatedFormat {
    Pgn,
    Sgf,
}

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
    /// Write the games in this format, with a comment on each move, and a better line after each mistake
    #[arg(long, visible_alias = "format", conflicts_with = "json")]
    to: Option<AnnotatedFormat>,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// In Go, analyse at this komi [default: each game's own]
    #[arg(long, value_name = "POINTS", allow_negative_numbers = true)]
    komi: Option<f32>,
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
    let numbered = games::with_komi((1..).zip(games).filter(is_wanted).collect(), args.komi, &rules)?;
    let format = args.to.map(|format| match format {
        AnnotatedFormat::Pgn => Format::Pgn,
        AnnotatedFormat::Sgf => Format::Sgf,
    });
    if let Some((format, (_, game))) = format.zip(numbered.first()) {
        // A format that cannot hold the game must fail before the analysis does its work.
        notation::write_game(game, &rules, format)?;
    }
    let analyse_afresh = |engine: &mut Engine, (_, game): &(usize, WrittenGame)| {
        // A game's notes must not depend on which one the engine had before it.
        engine.forget();
        let mut analyst = Analyst { engine, limits: args.engine.search.limits(), rules };
        let notes = analyst.annotate(game)?;
        let report = analyst.report(&game.undecided_end(), args.candidates.get())?;
        anyhow::Ok((notes, report))
    };
    let mut engines = model.engines(numbered.len());
    files::write(args.output.as_deref(), |mut out| {
        for_each_in_order(&mut engines, &numbered, analyse_afresh, |(number, game), analysed| {
            let (notes, report) = analysed?;
            if let Some(format) = format {
                let annotations = annotations(&notes, side, &rules);
                write!(out, "{}", notation::write_annotated_game(game, &annotations, &rules, format)?)?;
            } else if args.json {
                writeln!(out, "{}", json!({"game": number, "moves": notes, "position": report}))?;
            } else {
                Printer { rules: &rules, game, side }.print(&mut out, *number, &notes, &report)?;
            }
            Ok(out.flush()?)
        })
    })
}
