//! The openings from which the pairs of a match start.

use std::collections::HashSet;

use rand::seq::SliceRandom;
use spar_games::{
    Action, Rules,
    notation::{Tags, WrittenGame},
};
use spar_search::Rng;

/// Draws at finding an unused random opening. A small game may have none left.
const MAX_DRAWS: usize = 50;

/// Keeps the dice apart from the openings' moves and from the players' own randomness.
const DICE_STREAM: u64 = u64::MAX - 1;

/// What the games of a pair share.
#[derive(Clone)]
pub struct Opening {
    /// The moves that they begin with.
    pub game: WrittenGame,
    /// Draws chance's outcomes after those. Each game takes a copy.
    pub dice: Rng,
}

/// A source of unfinished games.
#[derive(Clone)]
pub enum Openings {
    /// Random moves from the usual start.
    Random {
        /// The length of each opening.
        moves: usize,
    },
    /// An opening book, in a shuffled order. It must not be empty.
    Listed(Vec<WrittenGame>),
}

impl Openings {
    /// Random openings of the usual length for a game.
    pub fn usual(rules: &Rules) -> Self {
        // Chance makes games differ, and random moves would only lower everybody's returns.
        Self::Random { moves: if rules.has_chance { 0 } else { (rules.max_moves / 4).min(6) } }
    }

    /// The first `count` openings for a seed. A larger count gives the same ones first. None repeats until they run out.
    pub fn take(&self, rules: &Rules, count: usize, seed: u64) -> Vec<Opening> {
        let with_dice =
            |(game, number)| Opening { game, dice: spar_search::seeded(&[seed, DICE_STREAM, number]) };
        self.games(rules, count, seed).into_iter().zip(0..).map(with_dice).collect()
    }

    fn games(&self, rules: &Rules, count: usize, seed: u64) -> Vec<WrittenGame> {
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
            &Self::Random { moves: length } => {
                let mut used = HashSet::new();
                let mut openings = Vec::new();
                for _ in 0..count {
                    let moves = draw_unused(rules, length, &mut used, &mut rng);
                    openings.push(WrittenGame { start: rules.start(), moves, tags: Tags::default() });
                }
                openings
            }
        }
    }
}

fn draw_unused(rules: &Rules, length: usize, used: &mut HashSet<Vec<Action>>, rng: &mut Rng) -> Vec<Action> {
    for _ in 0..MAX_DRAWS {
        let moves = rules.start().play_opening(length, rng);
        if used.insert(moves.clone()) {
            return moves;
        }
    }
    rules.start().play_opening(length, rng)
}
