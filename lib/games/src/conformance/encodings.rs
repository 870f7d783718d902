//! Whether the planes say all that matters: positions that the network cannot tell apart must play alike.

use std::{
    collections::{HashMap, hash_map::Entry},
    hash::{DefaultHasher, Hash, Hasher},
};

use super::{
    fault::{Fault, FaultKind, catch_panic},
    lines,
    position::encoded,
};
use crate::{
    Action, Geometry, after,
    definition::{Definition, SizedState, State},
};

/// Bounds the memory, at about a hundred bytes each and their lines.
const MAX_ENCODINGS: usize = 200_000;

/// The first line that led to each set of planes.
#[derive(Default)]
pub(super) struct SeenEncodings(HashMap<Vec<u64>, Vec<Action>>);

/// A hash of the legal moves, and of what each leads to, from the mover's side.
fn hash_successors(state: &impl SizedState, geometry: Geometry) -> u64 {
    let mut hasher = DefaultHasher::new();
    for action in state.legal_actions() {
        let next = after(state, action);
        match next.outcome() {
            Some(outcome) => (action, outcome.value_for(state.to_move()) as i8).hash(&mut hasher),
            None => (action, next.to_move() == state.to_move(), encoded(&next, geometry).words())
                .hash(&mut hasher),
        }
    }
    hasher.finish()
}

impl SeenEncodings {
    /// Remembers the position after `line`, or compares it with an earlier one that has the same planes.
    pub fn add<D: Definition>(&mut self, game: &D, state: &D::State, line: &[Action]) -> Result<(), Fault> {
        let geometry = game.spec().geometry;
        let has_room = self.0.len() < MAX_ENCODINGS;
        let compare = || {
            if state.outcome().is_some() {
                return Ok(());
            }
            let earlier = match self.0.entry(encoded(state, geometry).get(0).planes.to_vec()) {
                Entry::Occupied(earlier) => earlier.into_mut(),
                Entry::Vacant(place) => {
                    if has_room {
                        place.insert(line.to_vec());
                    }
                    return Ok(());
                }
            };
            let twin = lines::replay(game, earlier);
            if twin == *state || hash_successors(&twin, geometry) == hash_successors(state, geometry) {
                return Ok(());
            }
            Err(FaultKind::IncompletePlanes { twin: lines::action_names(game, earlier).join(" ") })
        };
        catch_panic(compare).map_err(|kind| kind.after(line))
    }
}
