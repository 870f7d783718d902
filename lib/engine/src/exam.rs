//! The exam: a test suite of solved positions, on which a model's moves are graded against perfect play.

use std::collections::HashSet;

use rand::RngExt;
use serde::Serialize;
use spar_api::ExamScore;
use spar_encoding::Batch;
use spar_games::{Action, Goal, Patience, Position};
use spar_search::{Baseline, GameKind};

use crate::{Engine, MoveError, SearchLimits, ShouldStop, for_each_in_order};

/// A position, with the exact score of every legal move for the player who makes it.
#[derive(Clone)]
pub struct ExamPosition {
    /// Its line in a file, or its place among those that were generated.
    pub line: usize,
    /// An unfinished position.
    pub position: Position,
    /// Positive wins, 0 draws and negative loses.
    pub scores: Vec<(Action, i32)>,
}

impl ExamPosition {
    fn best(&self) -> (Action, i32) {
        *self.scores.iter().max_by_key(|(_, score)| score).expect("an exam position has a legal move")
    }

    /// Whether any move worsens the win, draw or loss.
    fn is_decisive(&self) -> bool {
        self.scores.iter().any(|(_, score)| score.signum() < self.best().1.signum())
    }
}

/// A move that worsens the win, draw or loss.
#[derive(Clone, Debug, Serialize)]
pub struct Mistake {
    /// The position's [`line`](ExamPosition::line).
    pub line: usize,
    /// The name of the move that the model chose.
    pub played: String,
    /// The exact score of `played`.
    pub score: i32,
    /// The name of a best move.
    pub best: String,
    /// The exact score of `best`.
    pub best_score: i32,
}

/// A model's result in an exam.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Grade {
    /// Positions graded.
    pub positions: u32,
    /// Positions in which a mistake was possible.
    pub decisive_positions: u32,
    /// Moves that worsen the win, draw or loss.
    pub mistakes: u32,
    /// Moves with the best exact score.
    pub best_moves: u32,
    /// The mistakes themselves.
    pub details: Vec<Mistake>,
}

impl Grade {
    /// The summary that the server stores.
    pub fn score(&self) -> ExamScore {
        ExamScore { positions: self.positions, mistakes: self.mistakes }
    }
}

/// Grades a move in each position. Each engine runs on a thread of its own.
pub fn grade(
    engines: &mut [Engine],
    limits: SearchLimits,
    positions: &[ExamPosition],
    should_stop: ShouldStop<'_>,
) -> Result<Grade, MoveError> {
    let mut grade = Grade::default();
    let think = |engine: &mut Engine, solved: &ExamPosition| {
        engine.forget();
        engine.think(&solved.position, limits, should_stop)
    };
    for_each_in_order(engines, positions, think, |solved, analysis| {
        let action = analysis?.action;
        if should_stop() {
            return Err(MoveError::Interrupted);
        }
        let (best, best_score) = solved.best();
        let (_, score) =
            *solved.scores.iter().find(|(scored, _)| *scored == action).expect("every legal move is scored");
        grade.positions += 1;
        grade.decisive_positions += u32::from(solved.is_decisive());
        grade.best_moves += u32::from(score == best_score);
        if score.signum() < best_score.signum() {
            let [played, best] = [action, best].map(|action| solved.position.action_name(action));
            grade.mistakes += 1;
            grade.details.push(Mistake { line: solved.line, played, score, best, best_score });
        }
        Ok(())
    })?;
    Ok(grade)
}

/// Up to `count` distinct endgames in which a mistake is possible, from games between baselines. They are the same
/// in every run of a game, and are never stored, so they cannot reach training. None if it was stopped.
pub fn generate(game: &GameKind, count: usize, should_stop: ShouldStop<'_>) -> Option<Vec<ExamPosition>> {
    /// The most solver nodes that a position is expected to need: about 12 empty squares in Reversi, and 20 in
    /// Connect Four.
    const NODES: f64 = 20_000.0;
    let mut positions = Vec::new();
    let Some(mut solver) = game.rules.solver() else { return Some(positions) };
    let mut seen = HashSet::new();
    let mut rng = spar_search::seeded(&[]);
    // The solver's estimate can be far too low.
    let give_up = |nodes| nodes as f64 > 100.0 * NODES || should_stop();
    let mut abandoned = 0;
    for line in 0..40 * count {
        if should_stop() {
            return None;
        }
        if positions.len() == count || abandoned > 10 {
            break;
        }
        // Alpha-beta moves keep a game balanced, and random moves make the games differ.
        let mut position = game.rules.start();
        while position.outcome().is_none()
            && (solver.expected_nodes(&position) > NODES || rng.random_bool(0.6))
        {
            let player = if rng.random_bool(0.2) { Baseline::Random } else { Baseline::AlphaBeta(2) };
            let action = game.baseline_move(player, &position, &mut rng, &|| false);
            assert!(position.play(action), "a baseline chooses among the legal actions");
        }
        let mut encoded = Batch::new(game.rules.geometry);
        position.encode(&mut encoded);
        if position.outcome().is_some() || !seen.insert(encoded.words().to_vec()) {
            continue;
        }
        let Some(scores) = solver.score_actions(&position, Goal::Result, &mut Patience::until(&give_up))
        else {
            abandoned += 1;
            continue;
        };
        let solved = ExamPosition { line, position, scores };
        if solved.is_decisive() {
            positions.push(solved);
        }
    }
    Some(positions)
}
