//! How strong a model is. The evaluator role gates generations and rates them on a ladder; the same players,
//! tournaments and exams serve the command line. It needs neither libtorch nor SQLite.

mod duel;
pub mod exam;
mod gate;
mod ladder;
mod leaf_pool;
mod openings;
mod pairs;
pub mod players;
mod program;
mod role;
mod sequential_test;
mod thinker;
pub mod tournament;

pub use duel::play_match;
pub use openings::Openings;
pub use program::main;
pub use role::{LadderArgs, Options, run};
pub use thinker::{Effort, MAX_SIMULATIONS, Thinker, Thought};
