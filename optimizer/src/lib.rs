//! The optimizer: trains on the stored games, and publishes checkpoints as generations.
//! It knows neither SQLite nor who the champion is.
//!
//! From the outside in: `role` joins a run, `training_loop` does the IO, `trainer` decides each step, and a
//! `TrainState` takes it, with spar's own kernels (`cpu`), with `libtorch`, or with the user's torch (`python`).

mod cpu;
mod data;
mod divergence;
mod interval_stats;
#[cfg_attr(not(feature = "libtorch"), path = "light.rs")]
mod libtorch;
mod loss;
mod offline_trainer;
mod program;
mod publisher;
mod python;
mod replay_ratio;
mod role;
mod schedule;
mod step;
mod trainer;
mod training_loop;

pub use libtorch::expect_precision;
pub use offline_trainer::OfflineTrainer;
pub use program::{command, main};
pub use role::{Options, run};
