//! The [`Game`] trait, the built-in games, and the checks that every game must pass.
//!
//! This crate does no IO and knows no network. A game is written against [`Game`]. The rest of spar sees it as a
//! value, through [`definition`], [`Rules`] and [`Position`]. A new built-in game is a folder in `builtin/` and one
//! line in `builtin/mod.rs`.

mod action;
mod bitboard;
mod builtin;
pub mod conformance;
pub mod definition;
mod game;
mod look;
pub mod notation;
mod player;
mod position;
mod record;
mod rules;
mod solve;
mod symmetry;

pub use action::{Action, square_name};
pub use builtin::*;
pub use definition::{after, encode, panic_message};
pub use game::Game;
pub use look::{Footprint, Grid, Look};
pub use player::{Outcome, Player};
pub use position::Position;
pub use record::{GameRecord, IllegalGame, MoveRecord, SearchRecord};
pub use rules::{Rules, UnsupportedGame};
pub use solve::{ExhaustiveSolver, Goal, NodeBudget, Patience, Solution, Solver, solver_table_bytes};
pub use spar_encoding::{Geometry, bits};
pub use symmetry::Symmetry;
