//! Gumbel and PUCT tree search, as two calls: one yields a leaf, the other takes the network's output for it.
//!
//! The search never waits, so whoever drives it decides how leaves are batched and where they are evaluated.
//! It knows no clock, thread, channel or tensor.
//!
//! ```
//! use spar_encoding::{Batch, NetworkOutput};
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
//!         search.answer(NetworkOutput { value: 0.0, other_values: &[], logits: &[0.0; 9][..legal_moves] });
//!     }
//!     batch.clear();
//! }
//! assert_eq!(search.conclude().policy.len(), 9);
//! ```

mod argmax;
mod backup;
mod baselines;
mod cache;
mod gumbel;
mod profile;
mod proof;
mod puct;
mod registry;
mod rng;
mod search;
mod tree;
mod tree_search;
mod tree_size;
mod value;

pub use baselines::{Baseline, Interrupt, alpha_beta_depths, has_heuristic};
pub use cache::{CacheKey, EvaluationCache};
pub use gumbel::Gumbel;
pub use profile::GameProfile;
pub use proof::Proving;
pub use puct::Puct;
pub use registry::{GameKind, Registry, UnknownGame};
pub use rng::{Rng, seeded};
pub use search::{Algorithm, RootMove, Search, SearchResult, Settings, Step};
