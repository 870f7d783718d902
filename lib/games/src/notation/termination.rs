//! Games that were decided off the board, and how PGN says so.

use std::cmp::Ordering;

use crate::Player;

/// How a game was decided before the rules ended it. It is neither read nor written for a finished game.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Termination {
    /// Who won.
    pub winner: Player,
    /// What the loser did.
    pub loss: Loss,
}

/// A way to lose a game that is not over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The player gave up.
    Resignation,
    /// The player broke a rule, or its program failed.
    Forfeit,
    /// The player ran out of time.
    Time,
}

impl Termination {
    /// From the values of PGN's `Result`, such as `1-0` or `20-44`, and of its `Termination`.
    pub(super) fn from_pgn(result: &str, reason: &str) -> Option<Self> {
        let (first, second) = result.split_once('-')?;
        let margin = first.trim().parse::<f32>().ok()? - second.trim().parse::<f32>().ok()?;
        let reason = reason.to_lowercase();
        let loss = reason.split_whitespace().find_map(|word| match word {
            "resignation" | "resigned" | "resigns" => Some(Loss::Resignation),
            "time" | "timeout" => Some(Loss::Time),
            "forfeit" | "infraction" | "illegal" | "abandoned" => Some(Loss::Forfeit),
            _ => None,
        })?;
        Some(Self { winner: leader(margin)?, loss })
    }

    /// The value of PGN's `Termination`.
    pub(super) fn pgn_reason(self) -> &'static str {
        match self.loss {
            Loss::Resignation => "resignation",
            Loss::Forfeit => "forfeit",
            Loss::Time => "time forfeit",
        }
    }
}

/// Who is ahead, given the first player's margin.
pub(crate) fn leader(margin: f32) -> Option<Player> {
    match margin.partial_cmp(&0.0)? {
        Ordering::Greater => Some(Player::First),
        Ordering::Less => Some(Player::Second),
        Ordering::Equal => None,
    }
}
