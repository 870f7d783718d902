//! Analyses the position at the end of a game's moves: its value, and its candidate moves with their lines.

use std::cmp::Reverse;

use anyhow::Result;
use serde::Serialize;
use spar_engine::{Analysis, SearchLimits};
use spar_games::{Action, Position, Returns, Turn};
use spar_search::RootMove;

use super::{
    analyst::{Analyst, after, listed},
    sides::ORDINALS,
};

/// The most moves of a principal variation. Its end rests on few visits, and a solved one takes a search for each move.
const MAX_LINE: usize = 12;

/// Values are expected final returns, by seat.
#[derive(Serialize)]
pub(super) struct PositionReport {
    /// Who is to move: one of [`ORDINALS`], or `chance`. None once the game is over.
    player: Option<&'static str>,
    pub values: Vec<f32>,
    /// Whether the solver proved the values, or the game is over.
    pub exact: bool,
    /// The engine's choice comes first. Empty unless a seat is to move.
    pub candidates: Vec<Candidate>,
    /// Empty unless chance is to move.
    pub outcomes: Vec<Outcome>,
}

#[derive(Serialize)]
pub(super) struct Candidate {
    #[serde(rename = "move")]
    pub name: String,
    /// By seat.
    pub values: Vec<f32>,
    /// Whether the solver proved the values.
    pub exact: bool,
    /// The game's own score by seat, if the solver proved it.
    pub scores: Option<[i32; 2]>,
    /// None for a move that the solver found without a search, as is `prior`.
    pub visits: Option<u32>,
    /// The network's probability for it.
    pub prior: Option<f32>,
    /// The principal variation, which begins with the move itself.
    pub line: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Outcome {
    #[serde(rename = "move")]
    pub name: String,
    pub probability: f32,
}

/// The returns of a minimax game, given that of the player to move.
fn zero_sum(position: &Position, of_mover: f32) -> Returns {
    Returns::from_fn(2, |seat| if seat == position.to_move().seat() { of_mover } else { -of_mover })
}

fn names_along(position: &Position, line: &[Action]) -> Vec<String> {
    let mut position = position.clone();
    let mut names = Vec::new();
    for &action in line.iter().take(MAX_LINE) {
        names.push(position.action_name(action));
        position = after(&position, action);
    }
    names
}

impl Analyst<'_> {
    /// The report has at most `count` candidates, which must not be 0.
    pub fn report(&mut self, position: &Position, count: usize) -> Result<PositionReport> {
        // The report must not depend on the moves that led here.
        self.engine.forget();
        let turn = position.turn();
        if let Turn::Seat(seat) = turn {
            let candidates = self.candidates(position, count)?;
            return Ok(PositionReport {
                player: Some(ORDINALS[seat]),
                values: candidates[0].values.clone(),
                exact: candidates[0].exact,
                candidates,
                outcomes: Vec::new(),
            });
        }
        let is_over = turn == Turn::Over;
        let describe = |(outcome, probability)| Outcome { name: position.action_name(outcome), probability };
        Ok(PositionReport {
            player: (!is_over).then_some("chance"),
            values: listed(self.expected_returns(position)?),
            exact: is_over,
            candidates: Vec::new(),
            outcomes: if is_over { Vec::new() } else { position.chance_outcomes().map(describe).collect() },
        })
    }

    fn candidates(&mut self, position: &Position, count: usize) -> Result<Vec<Candidate>> {
        let analysis = self.think(position)?;
        if analysis.exact.is_some()
            && let Some(mut scores) = self.engine.solve_moves(position, self.limits, &|| false)
        {
            scores.sort_by_key(|&(action, score)| (Reverse(score), action != analysis.action));
            let solved = |(action, score): (Action, i32)| {
                let candidate = self.proved(position, action, zero_sum(position, score.signum() as f32))?;
                let of_first = if position.to_move().seat() == 0 { score } else { -score };
                Ok(Candidate { scores: Some([of_first, -of_first]), ..candidate })
            };
            return scores.into_iter().take(count).map(solved).collect();
        }
        if !analysis.moves.is_empty() {
            return self.searched(position, &analysis, count);
        }

        // The solver could afford only its own move, so a search supplies the others.
        let best = self.proved(position, analysis.action, analysis.returns)?;
        let unsolved =
            self.engine.think(position, SearchLimits { solver: false, ..self.limits }, &|| false)?;
        let mut candidates = self.searched(position, &unsolved, count)?;
        candidates.retain(|candidate| candidate.name != best.name);
        candidates.insert(0, best);
        candidates.truncate(count);
        Ok(candidates)
    }

    /// The most visited moves of `analysis`, which must be the engine's latest search.
    fn searched(&mut self, position: &Position, analysis: &Analysis, count: usize) -> Result<Vec<Candidate>> {
        let mut moves = analysis.moves.clone();
        moves.sort_by(|a, b| b.prior.total_cmp(&a.prior));
        moves.sort_by_key(|found| (found.action != analysis.action, Reverse(found.visits)));
        moves.truncate(count);
        // The lines are read first, because the searches below replace the tree.
        let lines: Vec<_> = moves.iter().map(|found| self.engine.principal_variation(found.action)).collect();
        // The engine searches a solved position only if it is lost, and then every move loses.
        let is_lost = analysis.exact.is_some();

        let describe = |(found, line): (RootMove, Vec<Action>)| {
            let returns = match found.value {
                _ if is_lost => analysis.returns,
                Some(value) if self.rules.is_minimax() => zero_sum(position, value),
                // A Q-value is only the mover's, and an unvisited move has none.
                _ => self.expected_returns(&after(position, found.action))?,
            };
            Ok(Candidate {
                name: position.action_name(found.action),
                values: listed(returns),
                exact: is_lost,
                scores: None,
                visits: Some(found.visits),
                prior: Some(found.prior),
                line: names_along(position, &line),
            })
        };
        moves.into_iter().zip(lines).map(describe).collect()
    }

    /// A move whose returns the solver has proved. Its line goes on for as long as the solver chooses the moves.
    fn proved(&mut self, position: &Position, action: Action, returns: Returns) -> Result<Candidate> {
        let mut line = vec![action];
        let mut end = after(position, action);
        while line.len() < MAX_LINE && end.turn() != Turn::Over {
            let reply = self.think(&end)?;
            if reply.exact.is_none() {
                break;
            }
            line.push(reply.action);
            end = after(&end, reply.action);
        }
        Ok(Candidate {
            name: position.action_name(action),
            values: listed(returns),
            exact: true,
            scores: None,
            visits: None,
            prior: None,
            line: names_along(position, &line),
        })
    }
}
