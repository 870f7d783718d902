//! How strong a model is. The evaluator role gates generations and rates them on a ladder; the same players,
//! tournaments and exams serve the command line. It needs neither libtorch nor SQLite.

mod duel;
mod effort;
pub mod exam;
mod gate;
mod ladder;
mod leaf_batcher;
mod leaf_pool;
mod openings;
mod opponents;
mod pace;
mod parallel;
pub mod players;
mod program;
mod role;
mod thinker;
pub mod tournament;

pub use duel::play_match;
pub use effort::{Effort, EffortArgs, MAX_SIMULATIONS};
pub use leaf_batcher::LeafBatcher;
pub use openings::Openings;
pub use opponents::LadderArgs;
pub use parallel::for_each_in_order;
pub use program::{command, main};
pub use role::{Options, run};
pub use thinker::{Thinker, Thought, forced_move};
