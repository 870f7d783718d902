//! Drives searches over any source of inference. It needs neither libtorch nor SQLite.
//!
//! A search does no IO: it hands out leaves, and takes network outputs back. There are two ways to run that loop:
//!
//! - [`Driver`] plays many games at once on one thread, with one leaf from each game in a batch. Self-play and the
//!   gate use it.
//! - [`Engine`] searches one position deeply, with tree reuse, time limits and the endgame solver.
//!
//! [`players`], [`matches`], [`exam`] and [`protocols`] (GTP, UCI, NBoard and JSON) are built on [`Engine`].

mod bot;
mod cache_lookup;
mod diagram;
mod driver;
mod engine;
pub mod exam;
pub mod matches;
mod parallel;
pub mod players;
mod position_with_pass;
pub mod protocols;

pub use bot::{Bot, MoveError, MoveRequest};
pub use driver::{Driver, GameSlots, LeafCounts, Leaves, Task};
pub use engine::{
    Analysis, Engine, LeafBatcher, MAX_SIMULATIONS, Progress, SearchLimitArgs, SearchLimits, Tuning,
    forced_move,
};
pub use matches::{Openings, play_match};
pub use parallel::for_each_in_order;
pub use position_with_pass::PositionWithPass;

/// Polled during long work, which ends early once it returns true.
pub type ShouldStop<'a> = &'a (dyn Fn() -> bool + Sync);
