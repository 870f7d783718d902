//! `spar play`: a game in the terminal.

use std::io::{self, Write};

use anyhow::Result;
use spar_engine::{PositionWithPass, forced_move, protocols::lines};
use spar_games::{Outcome, Player};
use spar_search::Registry;

use crate::args::model::EngineArgs;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Side {
    /// X, which is Black in Reversi
    #[value(alias = "black")]
    First,
    /// O, which is White in Reversi
    #[value(alias = "white")]
    Second,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    engine: EngineArgs,
    /// The side that you play
    #[arg(long, default_value = "first")]
    side: Side,
}

pub fn run(args: &Args, registry: &Registry) -> Result<()> {
    let (mut engine, game) = args.engine.load(registry)?;
    let limits = args.engine.search.limits();
    let (you, mark) = match args.side {
        Side::First => (Player::First, 'X'),
        Side::Second => (Player::Second, 'O'),
    };
    let mut board = PositionWithPass::new(game.rules.start());
    let mut history = Vec::<PositionWithPass>::new();
    let mut out = io::stdout();
    let mut input = lines::read(io::stdin().lock());
    writeln!(out, "You are {mark}. Type a move, hint, undo or quit.")?;
    loop {
        let position = &board.position;
        if let Some(outcome) = position.outcome() {
            let verdict = match outcome {
                Outcome::Win(winner) if winner == you => "You win",
                Outcome::Win(_) => "spar wins",
                Outcome::Draw => "A draw",
            };
            let [x, o] = [Player::First, Player::Second].map(|side| board.pieces(&game.rules, side));
            return Ok(writeln!(
                out,
                "{}\n{verdict}, with {x} X and {o} O on the board.",
                board.diagram(&game.rules)
            )?);
        }
        if board.pass_pending {
            let who_passes = if position.to_move() == you {
                "spar has no move, and passes."
            } else {
                "You have no move, and pass."
            };
            writeln!(out, "{who_passes}")?;
        }
        if position.to_move() != you
            && let Some(action) = forced_move(position)
        {
            writeln!(out, "spar plays {}, its only move.", position.action_name(action))?;
            board = board.after(action);
            continue;
        }
        if position.to_move() != you {
            let analysis = engine.think(position, limits, &|| false)?;
            writeln!(
                out,
                "spar plays {} (it expects {:+.2}).",
                position.action_name(analysis.action),
                analysis.value
            )?;
            board = board.after(analysis.action);
            continue;
        }
        let moves: Vec<String> =
            position.legal_actions().map(|action| position.action_name(action)).collect();
        writeln!(out, "{}", board.diagram(&game.rules))?;
        board = loop {
            write!(out, "Your move ({}): ", moves.join(" "))?;
            out.flush()?;
            let Some(line) = input.next() else { return Ok(writeln!(out)?) };
            match line.unwrap_or_default().trim().to_lowercase().as_str() {
                "quit" | "q" => return Ok(()),
                "hint" => {
                    let analysis = engine.think(position, limits, &|| false)?;
                    writeln!(
                        out,
                        "Try {} ({:+.2} for you).",
                        position.action_name(analysis.action),
                        analysis.value
                    )?;
                }
                "undo" => match history.pop() {
                    Some(earlier) => break earlier,
                    None => writeln!(out, "There is nothing to undo.")?,
                },
                name => match position.parse_action(name) {
                    Some(action) => {
                        history.push(board.clone());
                        break board.after(action);
                    }
                    None => writeln!(out, "That is not a legal move.")?,
                },
            }
        };
    }
}
