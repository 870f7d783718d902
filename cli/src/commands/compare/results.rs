//! What a comparison's games say about one model against another.

use spar_games::Rules;
use spar_rating::{Estimate, Moments, Pairing, Ratings};

use super::matches::Played;

pub(super) struct Results {
    played: Played,
    ratings: Ratings,
    /// The least and the greatest return, if the game has them.
    bounds: Option<(f32, f32)>,
}

impl Results {
    pub fn fit(played: Played, anchor: usize, rules: &Rules) -> Self {
        let ratings = Ratings::fit(played.returns.len(), anchor, &played.pairings);
        Self { played, ratings, bounds: rules.geometry.returns.bounds() }
    }

    /// How many Elo `player` is above `other`, with the interval of that difference.
    pub fn elo_above(&self, player: usize, other: usize) -> Option<Estimate> {
        self.ratings.difference(player, other)
    }

    /// The score of `player` against `other`, if they have a match in that order.
    pub fn score(&self, player: usize, other: usize) -> Option<Estimate> {
        let is_theirs = |pairing: &&Pairing| pairing.players == [player, other];
        self.played.pairings.iter().find(is_theirs).map(|pairing| pairing.tally.score())
    }

    /// Known in a game for one.
    pub fn mean_return(&self, player: usize) -> Option<Estimate> {
        Moments::from_iter(self.played.returns[player].iter().copied()).estimate(self.bounds)
    }

    /// In a game for one, how much more `player` earns than `other`. It is a paired difference, over the games that
    /// both have played with the same dice.
    pub fn return_above(&self, player: usize, other: usize) -> Option<Estimate> {
        let both = self.played.returns[player].iter().zip(&self.played.returns[other]);
        let differences = Moments::from_iter(both.map(|(own, other)| own - other));
        differences.estimate(self.bounds.map(|(min, max)| (min - max, max - min)))
    }
}
