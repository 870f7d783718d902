//! The optimizer: trains on the stored games, and publishes checkpoints as generations.
//! It knows neither SQLite nor who the champion is.

mod job;
mod learner;
mod loss;
mod replay_window;
mod samples;
mod schedule;
mod targets;
mod update_rule;

pub use job::{Options, run};
