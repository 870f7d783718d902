//! Estimates the scale of a game's scores, where the game does not declare it.

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

use super::contract;
use crate::definition::{SizedState, random_action};

const GAMES: usize = 64;
/// A trained player is expected to score about this many times as much as a random one.
const SKILL_FACTOR: f64 = 8.0;

/// A power of two near the scores that training will meet. It is part of a model's geometry, so the games are seeded.
pub(super) fn estimate(start: &impl SizedState) -> f32 {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut sizes = Vec::new();
    for _ in 0..GAMES {
        let play = || {
            let mut state = start.clone();
            while let Some(action) = random_action(&state, &mut rng) {
                state.play(action);
            }
            state.returns()
        };
        // A faulty game must still be set up, so that the conformance check can show the fault.
        let Ok(returns) = contract::catch(play) else { continue };
        sizes.extend(returns.iter().map(|&earned| f64::from(earned.abs())));
    }
    let mean = sizes.iter().sum::<f64>() / sizes.len().max(1) as f64;
    if mean == 0.0 {
        return 1.0;
    }
    (SKILL_FACTOR * mean).log2().round().exp2() as f32
}
