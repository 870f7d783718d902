//! Games between players. The unit is the pair: two games from one opening with the colours swapped, so that a
//! lopsided opening favours neither player.

mod openings;
mod pair;
pub mod tournament;

pub use openings::Openings;
pub use pair::{Forfeit, GameResult, half_points, play_match, play_pair};
