//! Where the pairs of a match start.

use std::collections::HashSet;

use rand::seq::SliceRandom;
use spar_games::{
    Rules,
    notation::{Tags, WrittenGame},
};

/// A source of unfinished games.
#[derive(Clone)]
pub enum Openings {
    /// So many random moves.
    Random {
        /// How many.
        moves: usize,
    },
    /// These, in a shuffled order. There must be at least one.
    Listed(Vec<WrittenGame>),
}

impl Openings {
    /// The first `count` for a seed. Asking for more gives the same ones first. None repeats until they run out.
    pub fn take(&self, rules: &Rules, count: usize, seed: u64) -> Vec<WrittenGame> {
        let mut rng = spar_search::seeded(&[seed]);
        match self {
            Self::Listed(listed) => {
                let mut order: Vec<&WrittenGame> = listed.iter().collect();
                order.shuffle(&mut rng);
                // An opening may come from a game that was resigned, but the game played from it is still open.
                let reopened = |game: &WrittenGame| {
                    let mut opening = game.clone();
                    opening.tags.termination = None;
                    opening
                };
                order.into_iter().cycle().take(count).map(reopened).collect()
            }
            &Self::Random { moves } => {
                let mut seen = HashSet::new();
                let mut draw = || rules.start().play_opening(moves, &mut rng);
                let opening = |_| {
                    let moves = (0..50)
                        .map(|_| draw())
                        .find(|moves| seen.insert(moves.clone()))
                        .unwrap_or_else(&mut draw);
                    WrittenGame { start: rules.start(), moves, tags: Tags::default() }
                };
                (0..count).map(opening).collect()
            }
        }
    }
}
