//! The self-play worker: threads that each drive many games at once, and one that uploads them.
//! It needs neither libtorch nor SQLite.

mod adjudication;
mod double_buffer;
mod endgame;
mod game_in_play;
mod games;
mod lockstep;
mod metrics;
pub mod processes;
mod program;
mod recent_games;
mod role;
mod staleness;
mod turns;
mod uploader;
mod weak_opponent;

pub use games::TrainingGames;
pub use program::{command, main};
pub use role::{Options, play, run};
