//! Games that were decided off the board, and how PGN says so.

use std::cmp::Ordering;

use crate::{Outcome, Player, Position};

/// How a game of two was decided, other than by its rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Termination {
    /// Its result.
    pub outcome: Outcome,
    /// What decided it.
    pub reason: Reason,
}

/// A way to end a game that is not over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The loser gave up.
    Resignation,
    /// The loser broke a rule, or its program failed.
    Forfeit,
    /// The loser ran out of time.
    Time,
    /// The players agreed on a draw or on the score, or the file does not say.
    Agreement,
}

impl Termination {
    /// A win for this reason.
    pub fn won_by(winner: Player, reason: Reason) -> Self {
        Self { outcome: Outcome::Win(winner), reason }
    }

    /// Whether it counts in a game that ends in this position. If the rules end the game there too, it does only where
    /// people could have played on, and have come to another result.
    pub(super) fn overrules(self, end: &Position) -> bool {
        let mut resumed = end.clone();
        resumed.resume();
        end.outcome() != Some(self.outcome) && resumed.outcome().is_none()
    }

    /// From the values of PGN's `Result`, such as `1-0` or `20-44`, and of its `Termination`.
    pub(super) fn from_pgn(result: &str, reason: &str) -> Option<Self> {
        if matches!(result, "1/2-1/2" | "½-½" | "1/2") {
            return Some(Self { outcome: Outcome::Draw, reason: Reason::Agreement });
        }
        let (first, second) = result.split_once('-')?;
        let margin = first.trim().parse::<f32>().ok()? - second.trim().parse::<f32>().ok()?;
        let reason = reason.to_lowercase();
        let reason = reason.split_whitespace().find_map(|word| match word {
            "resignation" | "resigned" | "resigns" => Some(Reason::Resignation),
            "time" | "timeout" => Some(Reason::Time),
            "forfeit" | "infraction" | "illegal" | "abandoned" => Some(Reason::Forfeit),
            _ => None,
        });
        Some(Self::won_by(leader(margin)?, reason.unwrap_or(Reason::Agreement)))
    }

    /// The value of PGN's `Termination`.
    pub(super) fn pgn_reason(self) -> Option<&'static str> {
        match self.reason {
            Reason::Resignation => Some("resignation"),
            Reason::Forfeit => Some("forfeit"),
            Reason::Time => Some("time forfeit"),
            Reason::Agreement => None,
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
