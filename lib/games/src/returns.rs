//! What each seat has earned.

use std::{
    cmp::Ordering,
    fmt,
    ops::{Deref, DerefMut},
};

use spar_encoding::MAX_PLAYERS;

use crate::{Outcome, Player};

/// A return for each seat, in the game's own units. It dereferences to a slice, indexed by seat.
#[derive(Clone, Copy, PartialEq)]
pub struct Returns {
    by_seat: [f32; MAX_PLAYERS],
    players: usize,
}

impl Returns {
    /// The returns that a function gives each seat.
    ///
    /// # Panics
    /// With more than eight players.
    #[inline]
    pub fn from_fn(players: usize, mut of_seat: impl FnMut(usize) -> f32) -> Self {
        assert!(players <= MAX_PLAYERS);
        let by_seat = std::array::from_fn(|seat| if seat < players { of_seat(seat) } else { 0.0 });
        Self { by_seat, players }
    }

    /// Nothing for anybody.
    #[inline]
    pub fn zero(players: usize) -> Self {
        Self::from_fn(players, |_| 0.0)
    }

    /// Adds `weight * other` to each seat's return.
    #[doc(hidden)]
    #[inline]
    pub fn add_scaled(&mut self, weight: f32, other: &Self) {
        for (own, other) in self.by_seat.iter_mut().zip(other.by_seat) {
            *own += weight * other;
        }
    }

    /// How a seat compares with the best of the others: `Greater` is first place alone, and `Equal` a shared first
    /// place. The only seat of a game for one is `Equal`.
    pub fn against_best_other(&self, seat: usize) -> Ordering {
        let others = self.iter().enumerate().filter(|&(other, _)| other != seat);
        let best = others.map(|(_, &earned)| earned).reduce(f32::max);
        best.and_then(|best| self[seat].partial_cmp(&best)).unwrap_or(Ordering::Equal)
    }

    /// The result of seat 0, as [`Player::First`], against the best of the others.
    pub fn outcome(&self) -> Outcome {
        match self.against_best_other(0) {
            Ordering::Greater => Outcome::Win(Player::First),
            Ordering::Equal => Outcome::Draw,
            Ordering::Less => Outcome::Win(Player::Second),
        }
    }
}

impl From<Outcome> for Returns {
    fn from(outcome: Outcome) -> Self {
        Self::from_fn(2, |seat| outcome.value_for(Player::of_seat(seat)))
    }
}

impl Deref for Returns {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.by_seat[..self.players]
    }
}

impl DerefMut for Returns {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.by_seat[..self.players]
    }
}

impl fmt::Debug for Returns {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(formatter)
    }
}
