//! Lines of play from the start: drawing, replaying and naming them in a game that may panic.

use rand::rngs::Xoshiro256PlusPlus;

use super::fault::{Fault, catch_panic};
use crate::{
    Action, after,
    definition::{Definition, SizedState, State, random_action},
};

/// The position after a line of legal actions.
pub(super) fn replay<D: Definition>(game: &D, line: &[Action]) -> D::State {
    line.iter().fold(game.start(), |state, &action| after(&state, action))
}

/// The position after some actions, if all are legal.
pub(super) fn after_legal<S: SizedState>(state: &S, actions: &[Action]) -> Option<S> {
    let mut state = state.clone();
    for &action in actions {
        if !state.legal_actions().any(|legal| legal == action) {
            return None;
        }
        state.play(action);
    }
    Some(state)
}

/// Visits each position of a line, with the moves that lead to it. Two random games hardly ever meet, so it also visits
/// near misses, where omitted state shows: the last three moves in other orders, and without the middle one.
pub(super) fn visit_with_near_misses<D: Definition>(
    game: &D,
    line: &[Action],
    mut visit: impl FnMut(&D::State, &[Action]) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut states = vec![game.start()];
    for (ply, &action) in line.iter().enumerate() {
        states.push(after(&states[ply], action));
        visit(&states[ply + 1], &line[..=ply])?;
        let Some(fork) = ply.checked_sub(2) else { continue };
        let first = line[fork];
        let second = line[fork + 1];
        for ending in [&[action, second, first][..], &[first, action], &[second, first, action]] {
            let variation = [&line[..fork], ending].concat();
            let end = catch_panic(|| Ok(after_legal(&states[fork], ending)));
            if let Some(state) = end.map_err(|kind| kind.after(&variation))? {
                visit(&state, &variation)?;
            }
        }
    }
    Ok(())
}

/// The names of a line's actions. Those after a panic are given by number.
pub(super) fn action_names(game: &impl Definition, line: &[Action]) -> Vec<String> {
    let mut names = Vec::new();
    let _panic = catch_panic(|| {
        let mut state = game.start();
        for &action in line {
            names.push(state.action_name(action));
            state.play(action);
        }
        Ok(())
    });
    let unnamed = line[names.len()..].iter().map(|action| format!("{action:?}"));
    names.into_iter().chain(unnamed).collect()
}

/// Random actions until the game ends, panics or outlasts its limit. Checking the line finds the last two.
pub(super) fn random_line(game: &impl Definition, rng: &mut Xoshiro256PlusPlus) -> Vec<Action> {
    let max_moves = game.spec().max_moves;
    let mut line = Vec::new();
    let _panic = catch_panic(|| {
        let mut state = game.start();
        while let Some(action) = random_action(&state, rng).filter(|_| line.len() <= max_moves) {
            line.push(action);
            state.play(action);
        }
        Ok(())
    });
    line
}
