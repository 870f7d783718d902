//! Lines of play from the start: drawing, replaying and naming them in a game that may panic.

use rand::{rngs::Xoshiro256PlusPlus, seq::IteratorRandom};

use super::fault::catch_panic;
use crate::{
    Action, after,
    definition::{Definition, State},
};

/// The position after a line of legal actions.
pub(super) fn replay<D: Definition>(game: &D, line: &[Action]) -> D::State {
    line.iter().fold(game.start(), |state, &action| after(&state, action))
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
        while let Some(action) = state.legal_actions().choose(rng).filter(|_| line.len() <= max_moves) {
            line.push(action);
            state.play(action);
        }
        Ok(())
    });
    line
}
