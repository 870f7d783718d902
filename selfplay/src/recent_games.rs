//! A thread's latest games, from whose positions new games may start.

use std::collections::VecDeque;

use rand::{RngExt, seq::IndexedRandom};
use spar_games::Action;
use spar_search::Rng;

const CAPACITY: usize = 200;

/// A finished game.
pub(crate) struct RecentGame {
    pub start: Option<String>,
    /// Up to the last one that was searched.
    pub moves: Vec<Action>,
    /// For each search, the number of moves before it, and how far it disagreed with the network.
    pub surprises: Vec<(usize, f32)>,
}

/// The beginning of a game: the text of its first position, unless that is the usual one, and moves from there.
pub(crate) struct Prefix<'a> {
    pub start: &'a Option<String>,
    pub moves: &'a [Action],
}

#[derive(Default)]
pub(crate) struct RecentGames(VecDeque<RecentGame>);

impl RecentGames {
    pub fn push(&mut self, game: RecentGame) {
        if self.0.len() == CAPACITY {
            self.0.pop_front();
        }
        self.0.push_back(game);
    }

    /// With this probability, one of the games.
    pub fn sometimes(&self, probability: f64, rng: &mut Rng) -> Option<&RecentGame> {
        let is_chosen = !self.0.is_empty() && probability > 0.0 && rng.random_bool(probability);
        is_chosen.then(|| &self.0[rng.random_range(0..self.0.len())])
    }
}

impl RecentGame {
    /// Any number of moves up to two thirds of them.
    pub fn early_length(&self, rng: &mut Rng) -> usize {
        rng.random_range(0..=self.moves.len() * 2 / 3)
    }

    pub fn prefix(&self, length: usize) -> Prefix<'_> {
        Prefix { start: &self.start, moves: &self.moves[..length] }
    }

    /// The moves up to a searched position, which is chosen in proportion to its surprise. None if there was none.
    pub fn surprising_prefix(&self, rng: &mut Rng) -> Option<Prefix<'_>> {
        let &(length, _) = self.surprises.choose_weighted(rng, |&(_, surprise)| surprise).ok()?;
        Some(self.prefix(length))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_is_chosen_in_proportion_to_its_surprise() {
        let mut rng = spar_search::seeded(&[]);
        let surprises = vec![(1, 0.5), (2, 0.0), (4, 1.5)];
        let mut game = RecentGame { start: None, moves: vec![Action(0); 5], surprises };
        let mut counts = [0; 5];
        for _ in 0..1000 {
            counts[game.surprising_prefix(&mut rng).unwrap().moves.len()] += 1;
        }
        assert!(counts[1] + counts[4] == 1000 && (210..290).contains(&counts[1]), "{counts:?}");
        game.surprises = vec![(2, 0.0)];
        assert!(game.surprising_prefix(&mut rng).is_none());
    }
}
