//! The optimizer: trains on the stored games, and publishes checkpoints as generations.
//! It knows neither SQLite nor who the champion is.

mod batches;
mod divergence;
mod drill;
mod follower;
mod gradient;
mod interruption;
mod job;
mod learner;
mod loss;
mod orders;
mod program;
mod publisher;
mod replay_window;
mod role;
mod samples;
mod schedule;
mod staging;
mod targets;
mod team;
mod torch_loss;
mod trainee;
mod trial;
mod update_rule;

pub use drill::Drill;
pub use program::{command, main};
pub use role::{Options, run};
