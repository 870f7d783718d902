//! A position as people and protocols see it, where a forced pass is a turn of its own.

use spar_games::{Action, Player, Position, Rules};

use crate::diagram;

/// The rules skip a player who has no move. This remembers that they did, so that the pass can be shown or sent.
#[derive(Clone)]
pub struct PositionWithPass {
    /// The position after any forced pass.
    pub position: Position,
    /// The player who is not to move has just been skipped, and that pass has not been played as a turn yet.
    pub pass_pending: bool,
}

impl PositionWithPass {
    /// A position with no pass pending.
    pub fn new(position: Position) -> Self {
        Self { position, pass_pending: false }
    }

    /// The position after `action`, which must be legal.
    pub fn after(&self, action: Action) -> Self {
        let mut position = self.position.clone();
        assert!(position.play(action), "the action was chosen among the legal ones");
        let pass_pending = position.outcome().is_none() && position.to_move() == self.position.to_move();
        Self { position, pass_pending }
    }

    /// Whether a pass is pending. A general game has none: a seat that acts twice is making one move of several parts.
    pub fn is_pass_due(&self, rules: &Rules) -> bool {
        self.pass_pending && !rules.is_general
    }

    /// How many squares a side owns.
    pub fn pieces(&self, rules: &Rules, side: Player) -> usize {
        (0..rules.geometry.squares()).filter(|&square| self.position.owner(square) == Some(side)).count()
    }

    /// The board as text, beginning with a line break. The first player is X, unless the game has its own text.
    pub fn diagram(&self, rules: &Rules) -> String {
        if let Some(text) = self.position.text() {
            return format!("\n{}", text.trim_end());
        }
        diagram::draw(rules, |square| self.position.owner(square), |col| col)
    }
}
