//! `spar solve`: runs a game's exact solver on a file of positions.

use std::{
    io::{self, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use serde_json::json;
use spar_games::{Goal, Patience};
use spar_search::Registry;

use crate::files::{self, GameArg};

#[derive(clap::Args)]
pub struct Args {
    /// Positions, one a line: OBF for Reversi, and the columns played for Connect Four. Scores are optional
    file: PathBuf,
    #[command(flatten)]
    game: GameArg,
    /// Give up on a position after this long, such as 30s
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    time_limit: Option<Duration>,
    /// Print one JSON object for each position
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let rules = args.game.get(registry)?.rules;
    let no_solver = || format!("{} has no solver; a model's estimates come from spar analyze", rules.name);
    let mut solver = rules.solver().with_context(no_solver)?;
    for problem in files::read_problems(&args.file, &rules)? {
        let start = Instant::now();
        let position = &problem.position;
        let line = problem.line;
        if args.time_limit.is_none() && solver.expected_nodes(position) > 1e9 {
            tracing::warn!("line {line} may take hours; --time-limit bounds each position");
        }
        let give_up = |_| args.time_limit.is_some_and(|limit| start.elapsed() > limit);
        let mut budget = Patience::until(&give_up);
        let solution = solver.solve(position, Goal::Score, &mut budget);
        let nodes = budget.nodes();
        let seconds = start.elapsed().as_secs_f64();

        // The file's score is for the side that it names, which may have to pass first.
        let score = solution
            .map(|found| if position.to_move() == problem.named { found.score } else { -found.score });
        let action = solution.and_then(|found| found.action);
        let name =
            action.map(|action| if problem.passed { "pass".into() } else { position.action_name(action) });
        if let Some(found) = score
            && let Some(stated) = problem.best
            && found != stated
        {
            tracing::warn!("line {line}: the score is {found:+}, but the file's best is {stated:+}");
        }
        let text = match score {
            _ if args.json => {
                json!({"line": line, "move": name, "score": score, "nodes": nodes, "seconds": seconds})
                    .to_string()
            }
            Some(score) => format!(
                "line {line:<5}{:<5}{score:+4}{nodes:>14} nodes{seconds:>9.3} s",
                name.as_deref().unwrap_or("over")
            ),
            None => format!("line {line:<5}{:<9}{nodes:>14} nodes{seconds:>9.3} s", "unsolved"),
        };
        writeln!(io::stdout(), "{text}")?;
    }
    Ok(())
}
