//! How much memory a search's tree will take, estimated before it is grown.

use spar_games::definition::SizedState;

use crate::{GameProfile, backup::Backup, tree::Tree};

/// A simulation adds one node for the network, with an edge for each of its legal moves. On its way it is taken to add
/// the chance nodes that follow a decision, but at most one afterstate, since a descent ends at a new one. What a state
/// holds on the heap is not counted.
pub(crate) fn bytes_per_simulation<S: SizedState, B: Backup<S>>(profile: &GameProfile) -> u64 {
    let node_bytes = |edges| Tree::<S, B::Stats>::bytes_for(1, edges) as f64;
    let chance_nodes = profile.chance_nodes - profile.afterstates + profile.afterstates.min(1.0);
    let chance_bytes = chance_nodes * node_bytes(profile.chance_width.ceil() as usize);
    (node_bytes(profile.branching) + chance_bytes) as u64
}
