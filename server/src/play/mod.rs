//! Games for the browser: boards to draw, a model to play against, and a demo game of the champion.

mod analysis;
mod boards;
mod demo_game;
mod final_returns;
mod look;
mod playthrough;

pub(crate) use analysis::AnalysisService;
pub(crate) use demo_game::DemoGame;
pub(crate) use final_returns::FinalReturns;
pub(crate) use look::look;
pub(crate) use playthrough::{Playthrough, Window, position_after, stored_line};
