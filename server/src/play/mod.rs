//! Games for the browser: boards to draw, a model to play against, and a demo game of the champion.

mod analysis;
pub(crate) mod boards;
mod demo_game;

pub(crate) use analysis::AnalysisService;
pub(crate) use demo_game::DemoGame;
