//! The [`Game`] trait, the built-in games, and the checks that every game must pass.
//!
//! This crate does no IO and knows no network. A new built-in game is one file in `rules/`, its export, and one
//! line in [`visit_builtin`].

pub mod conformance;
mod game;
mod look;
pub mod notation;
mod position;
mod record;
mod rules;
mod ruleset;
mod solve;
mod symmetry;
mod watched;

pub use game::{Action, Game, Outcome, Player, after, encode, square_name};
pub use look::{Footprint, Grid, Look};
pub use position::Position;
pub use record::{GameRecord, IllegalGame, MoveRecord, SearchRecord};
pub use rules::{
    Breakthrough, ConnectFour, Gomoku, Gomoku9, Gomoku15, Reversi, Reversi6, Reversi8, TicTacToe,
};
pub use ruleset::Rules;
pub use solve::{ExhaustiveSolver, Goal, Patience, Solution, Solver, solver_table_bytes};
pub use spar_encoding::{Geometry, bits};
pub use symmetry::Symmetry;
pub use watched::{Watched, panic_message};

/// Something to do once for each of several games, with the game's type at hand.
pub trait GameVisitor {
    /// Called for game `G`.
    fn visit<G: Game>(&mut self);
}

/// The list of built-in games.
pub fn visit_builtin(visitor: &mut impl GameVisitor) {
    visitor.visit::<Reversi8>();
    visitor.visit::<Reversi6>();
    visitor.visit::<ConnectFour>();
    visitor.visit::<TicTacToe>();
    visitor.visit::<Gomoku15>();
    visitor.visit::<Gomoku9>();
    visitor.visit::<Breakthrough>();
}
