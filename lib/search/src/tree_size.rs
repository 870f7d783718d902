//! How much memory a search's tree will take, estimated before it is grown.

use rand::seq::IteratorRandom;
use spar_games::{Rules, definition::SizedState};

use crate::{backup::Backup, tree::Tree};

/// Enough to find the stage of a game that has the most moves.
const SAMPLED_GAMES: usize = 16;

/// A simulation adds one node for the network, with an edge for each of its legal moves. With chance, it is taken
/// to add a second node on its way. What a state holds on the heap is not counted.
pub(crate) fn estimate<S: SizedState, B: Backup<S>>(rules: &Rules, simulations: u32) -> u64 {
    let bytes_per_node = Tree::<S, B::Stats>::bytes_for(1, peak_branching_factor::<S>(rules));
    let nodes_per_simulation = 1 + u64::from(rules.has_chance);
    (u64::from(simulations) + 1) * nodes_per_simulation * bytes_per_node as u64
}

/// The mean number of legal moves in random games, at the ply where that is highest.
fn peak_branching_factor<S: SizedState>(rules: &Rules) -> usize {
    let mut rng = crate::seeded(&[]);
    let start = rules.start().downcast::<S>().expect("the rules are those of this state").clone();
    let mut games = vec![start; SAMPLED_GAMES];
    let mut peak = 0;
    for _ in 0..rules.max_moves {
        let legal_moves: usize = games.iter().map(|game| game.legal_actions().count()).sum();
        if legal_moves == 0 {
            break;
        }
        peak = peak.max(legal_moves.div_ceil(SAMPLED_GAMES));
        for game in &mut games {
            let chosen = game.legal_actions().choose(&mut rng);
            if let Some(action) = chosen {
                game.play(action);
            }
        }
    }
    peak
}
