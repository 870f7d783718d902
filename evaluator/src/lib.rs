//! The evaluator role. Its gate decides by an SPRT whether a new generation replaces the champion, and its ladder plays
//! the games from which champions get their Elo ratings.
//! It needs neither libtorch nor SQLite.

mod gate;
mod ladder;
mod opponents;
mod options;
mod program;
mod role;
mod time_budget;

pub use opponents::LadderArgs;
pub use options::Options;
pub use program::{command, main};
pub use role::run;
