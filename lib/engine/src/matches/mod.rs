//! Games between players. The unit is the pair: one opening and one stream of dice, played once for each rotation of
//! the seats, so that neither a lopsided opening nor luck favours a player. With two seats that is two games with the
//! colours swapped, hence the name.

mod openings;
mod pair;
mod rotation;
pub mod tournament;

pub use openings::{Opening, Openings};
pub use pair::{Forfeit, GameResult, pair_outcome, play_match, play_pair};
pub use rotation::{PairOutcome, Rotation};
