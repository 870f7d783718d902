//! Games for the browser: boards to draw, a model to play against, and the champion's exhibition.

pub(crate) mod boards;
mod exhibition;
mod player;

pub(crate) use exhibition::Stage;
pub(crate) use player::Player;
