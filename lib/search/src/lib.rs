//! Gumbel and PUCT tree search, as two calls: one yields a leaf, the other takes its answer.
//!
//! The search never waits, so whoever drives it decides how leaves are batched and where they are evaluated.
//! It knows no clock, thread, channel or tensor.
//!
//! ```
//! use spar_encoding::{Answer, Batch};
//! use spar_search::{Algorithm, Gumbel, Registry, Settings, Step};
//!
//! let game = Registry::builtin().get("tictactoe").unwrap();
//! let mut search = game.new_search();
//! let settings = Settings { simulations: 32, algorithm: Algorithm::Gumbel(Gumbel::default()) };
//! search.start(&game.rules.start(), settings, 7);
//!
//! let mut batch = Batch::new(game.rules.geometry);
//! while search.next_leaf(&mut batch) != Step::Done {
//!     for leaf in batch.iter() {
//!         let legal_moves = spar_encoding::bits::count(leaf.legal);
//!         search.answer(Answer { value: 0.0, logits: &[0.0; 9][..legal_moves] });
//!     }
//!     batch.clear();
//! }
//! assert_eq!(search.conclude().policy.len(), 9);
//! ```

mod baselines;
mod cache;
mod gumbel;
mod puct;
mod registry;
mod search;
mod tree;
mod tree_size;

pub use baselines::Baseline;
pub use cache::{AnswerCache, CacheKey};
pub use gumbel::Gumbel;
pub use puct::Puct;
pub use registry::{GameKind, Registry, UnknownGame};
pub use search::{Algorithm, Conclusion, RootMove, Search, Settings, Step};

/// The random number generator of searches and games: fast, and the same on every platform.
pub type Rng = rand::rngs::Xoshiro256PlusPlus;

/// A generator of its own for each list of numbers, such as a run's seed, a worker's id and a game's number.
pub fn seeded(parts: &[u64]) -> Rng {
    use rand::{Rng as _, SeedableRng};
    // Each part goes through the generator's own mixing, so that (1, 2) and (2, 1) are unrelated.
    parts.iter().fold(Rng::seed_from_u64(0), |mut rng, part| Rng::seed_from_u64(rng.next_u64() ^ part))
}
