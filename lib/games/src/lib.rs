//! The [`Game`] and [`GeneralGame`] traits, the built-in games, and the checks that every game must pass.
//!
//! This crate does no IO and knows no network. A game is written against either trait. The rest of spar sees it as a
//! value, through [`definition`], [`Rules`] and [`Position`]. A new built-in game is a folder in `builtin/` and one
//! line in `builtin/mod.rs`.

mod action;
mod bitboard;
mod builtin;
mod chance;
pub mod conformance;
pub mod definition;
mod game;
pub mod general;
mod look;
pub mod notation;
mod picture;
mod player;
mod position;
mod record;
mod returns;
mod rules;
mod solve;
mod symmetry;
mod turn;

pub use action::{Action, square_name};
pub use builtin::*;
pub use chance::{ChanceOutcomes, outcome_at};
pub use definition::{after, encode, panic_message};
pub use game::Game;
pub use general::{GeneralGame, History, Observation, Options, Setup, SetupError};
pub use look::{Footprint, Grid, Look};
pub use picture::{Cell, Layout, Picture};
pub use player::{Outcome, Player};
pub use position::Position;
pub use record::{GameRecord, IllegalGame, MoveRecord, SearchRecord};
pub use returns::Returns;
pub use rules::{Rules, UnsupportedGame};
pub use solve::{ExhaustiveSolver, Goal, NodeBudget, Patience, Solution, Solver, solver_table_bytes};
pub use spar_encoding::{Geometry, MAX_PLAYERS, ReturnRange, ValueScale, bits};
pub use symmetry::Symmetry;
pub use turn::Turn;
