//! `spar exam`: grades a model on a file of solved positions.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use spar_engine::exam::{self, ExamPosition};
use spar_games::{
    Goal, Patience, Solver,
    notation::{FileError, Format, Problem},
};
use spar_search::Registry;

use crate::{args::model::EngineArgs, files};

/// A position without scores is solved here if that takes seconds: up to about 22 empty squares in Reversi.
const SOLVABLE_NODES: f64 = 5e7;
/// That estimate can be far too low, so the solver also gives up after about a minute.
const MAX_NODES: u64 = 1_000_000_000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    engine: EngineArgs,
    /// Solved positions, one a line: OBF for Reversi, EPD for chess, and for Connect Four the columns played and each column's score
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// Scores the moves with the solver if the file does not score them all.
fn to_exam_position(
    problem: Problem,
    solver: &mut Option<Box<dyn Solver>>,
) -> Result<ExamPosition, &'static str> {
    let Problem { line, position, passed, mut scores, .. } = problem;
    if passed || position.outcome().is_some() {
        return Err("the side to move has no move");
    }
    if !position.legal_actions().all(|action| scores.iter().any(|&(scored, _)| scored == action)) {
        let solver = solver.as_mut().filter(|solver| solver.expected_nodes(&position) < SOLVABLE_NODES);
        let solved = solver.and_then(|solver| {
            solver.score_actions(&position, Goal::Score, &mut Patience::until(&|nodes| nodes > MAX_NODES))
        });
        scores = solved.ok_or("not every move has a score, and it is too deep to solve")?;
    }
    Ok(ExamPosition { line, position, scores })
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let model = args.engine.open(registry)?;
    let game = model.game;
    ensure!(game.rules.notation.problems().is_some(), FileError::NoProblemFormat(game.rules.name));
    let mut solver = game.rules.solver();
    let path = args.file.display();
    let mut positions = Vec::new();
    for problem in files::read_problems(&args.file, &game.rules)? {
        let line = problem.line;
        match to_exam_position(problem, &mut solver) {
            Ok(position) => positions.push(position),
            Err(why) => tracing::warn!("{path}: skipping line {line}: {why}"),
        }
    }
    ensure!(!positions.is_empty(), "{path} has no position that can be graded");
    let mut engines = model.engines(positions.len());
    let grade = exam::grade(&mut engines, args.engine.search.limits(), &positions, &|| false)?;

    let mut out = io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&grade)?)?);
    }
    // EPD only says which moves are right.
    let has_scores = !game.rules.has_format(Format::Epd);
    for exam::Mistake { line, played, score, best, best_score } in &grade.details {
        if has_scores {
            writeln!(out, "line {line}: played {played} ({score:+}), but {best} gives {best_score:+}")?;
        } else {
            writeln!(out, "line {line}: played {played}, but {best} is better")?;
        }
    }
    let share = 100.0 * f64::from(grade.mistakes) / f64::from(grade.positions);
    writeln!(
        out,
        "{} mistakes in {} positions ({share:.1}%); one was possible in {}",
        grade.mistakes, grade.positions, grade.decisive_positions
    )?;
    let best = if has_scores { "had the best exact score" } else { "were right" };
    Ok(writeln!(out, "{} moves {best}", grade.best_moves)?)
}
