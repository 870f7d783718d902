//! Values that say whose side they take.

use spar_games::{Player, Returns};

/// An expected result in -1..=1 for the player to move at a node. On an edge, that is the player who makes the move.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Value(pub f32);

impl Value {
    /// Ties the value to the player who is to move, so that it can travel to other nodes.
    #[inline]
    pub fn of(self, mover: Player) -> PlayerValue {
        PlayerValue { value: self.0, player: mover }
    }

    /// Both seats' returns in a zero-sum game.
    pub fn returns(self, mover: Player) -> Returns {
        Returns::from_fn(2, |seat| self.of(mover).for_mover(Player::of_seat(seat)).0)
    }
}

/// An expected result for a named player.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlayerValue {
    value: f32,
    player: Player,
}

impl PlayerValue {
    /// The value at a node where `mover` is to move. Turns need not alternate, so this compares the players, where
    /// negamax would negate at each ply.
    #[inline]
    pub fn for_mover(self, mover: Player) -> Value {
        Value(if mover == self.player { self.value } else { -self.value })
    }
}
