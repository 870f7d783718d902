//! UCI's `info` lines.

use spar_games::{Action, Outcome, Position};

use crate::{Progress, protocols::depth::depth_of};

/// An expected result of `tanh(1)` is shown as this many centipawns, which is about how people's games turn out.
const CENTIPAWNS_PER_UNIT: f32 = 540.0;
/// A line that ends in mate is shown as one only if the search is this sure of the result.
const SURE_VALUE: f32 = 0.95;

/// The names of a line's moves, and the position after them.
pub(super) fn play_line(position: &Position, line: &[Action]) -> (Vec<String>, Position) {
    let mut end = position.clone();
    let mut names = Vec::new();
    for &action in line {
        names.push(end.action_name(action));
        assert!(end.play(action), "the search's moves are legal");
    }
    (names, end)
}

fn score(value: f32, plies: usize, end: &Position) -> String {
    let is_mate = matches!(end.outcome(), Some(Outcome::Win(_)));
    let mover_mates = plies % 2 == 1;
    match plies.div_ceil(2) {
        moves if is_mate && mover_mates && value >= SURE_VALUE => format!("mate {moves}"),
        moves if is_mate && !mover_mates && value <= -SURE_VALUE => format!("mate -{moves}"),
        _ => format!("cp {}", (CENTIPAWNS_PER_UNIT * value.clamp(-0.999, 0.999).atanh()).round() as i32),
    }
}

/// The line for one root move, which has this rank among them, from 1.
pub(super) fn line(
    position: &Position,
    progress: &Progress<'_>,
    rank: usize,
    action: Action,
    value: f32,
) -> String {
    let (names, end) = play_line(position, &progress.principal_variation(action));
    let simulations = progress.visited_moves().iter().map(|root_move| root_move.visits).sum();
    format!(
        "info depth {} seldepth {} multipv {rank} score {} nodes {} nps {:.0} time {} pv {}",
        depth_of(simulations),
        names.len(),
        score(value, names.len(), &end),
        progress.nodes,
        progress.nodes as f64 / progress.elapsed.as_secs_f64().max(1e-6),
        progress.elapsed.as_millis(),
        names.join(" ")
    )
}

/// The lines of the `count` most visited moves.
pub(super) fn lines(position: &Position, progress: &Progress<'_>, count: usize) -> Vec<String> {
    let moves = (1..=count).zip(progress.visited_moves());
    moves
        .map(|(rank, found)| line(position, progress, rank, found.action, found.value.unwrap_or(0.0)))
        .collect()
}
