//! Seeded random numbers.

use rand::{Rng as _, SeedableRng};

/// The random number generator of searches and games: fast, and the same on every platform.
pub type Rng = rand::rngs::Xoshiro256PlusPlus;

/// A generator of its own for each list of numbers, such as a run's seed, a worker's id and a game's number.
pub fn seeded(parts: &[u64]) -> Rng {
    // Each part goes through the generator's own mixing, so that (1, 2) and (2, 1) are unrelated.
    parts.iter().fold(Rng::seed_from_u64(0), |mut rng, part| Rng::seed_from_u64(rng.next_u64() ^ part))
}
