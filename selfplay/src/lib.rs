//! The self-play worker: threads that each drive many games at once, and one that uploads them.
//! It needs neither libtorch nor SQLite.

mod driver;
mod endings;
mod games;
mod lockstep;
mod program;
mod shifts;
mod uploader;
mod worker;

pub use driver::{Answered, Driver, Leaves, Seats, Task};
pub use games::TrainingGames;
pub use program::main;
pub use worker::{Options, play, run};
