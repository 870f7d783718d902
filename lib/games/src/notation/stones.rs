//! Games of black and white stones, which SGF records and GTP sets up.

use std::ops::RangeInclusive;

use super::WrittenGame;
use crate::{Action, Player, Position, Rules};

/// Stones that are set up on a board.
#[derive(Clone, Debug, PartialEq)]
pub struct Stones {
    /// The squares of the first player's stones, and of the second's.
    pub points: [Vec<usize>; 2],
    /// Whose turn it is.
    pub to_move: Player,
    /// The points that the second player is given. None is the game's usual komi.
    pub komi: Option<f32>,
}

impl Default for Stones {
    fn default() -> Self {
        Self { points: Default::default(), to_move: Player::First, komi: None }
    }
}

impl Stones {
    /// Those of a position.
    pub fn of(position: &Position, rules: &Rules) -> Self {
        let squares_of = |seat| {
            (0..rules.geometry.squares())
                .filter(|&square| position.owner_seat(square) == Some(seat))
                .collect()
        };
        let komi = rules.notation.stones().and_then(|game| game.komi(position));
        Self { points: [squares_of(0), squares_of(1)], to_move: position.to_move(), komi }
    }
}

/// A game for two on a square board, in which action `n` puts a stone on square `n`. Any other action is called `pass`.
pub trait StoneGame {
    /// SGF's number for the game, as in `GM[1]`.
    fn sgf_number(&self) -> u32;

    /// A game that has reached these stones. The default plays them in turn from the usual start.
    fn set_up(&self, stones: &Stones, rules: &Rules) -> Result<WrittenGame, String> {
        let mut game = WrittenGame::starting_at(rules.start());
        let mut position = rules.start();
        let mut waiting = stones.points.each_ref().map(|squares| squares.iter());
        while let Some(&square) = waiting[position.to_move().seat()].next()
            && position.play(Action(square as u16))
        {
            game.moves.push(Action(square as u16));
        }
        let count: usize = stones.points.iter().map(Vec::len).sum();
        if game.moves.len() < count || position.to_move() != stones.to_move {
            return Err("no game in which the players take turns reaches these stones".into());
        }
        Ok(game)
    }

    /// The usual places of this many handicap stones, if the game has such a handicap.
    fn handicap_points(&self, _count: usize) -> Option<Vec<usize>> {
        None
    }

    /// A position's komi, if the game has one.
    fn komi(&self, _position: &Position) -> Option<f32> {
        None
    }

    /// The komi that a model of these rules can play, if the game has one.
    fn playable_komi(&self, _rules: &Rules) -> Option<RangeInclusive<f32>> {
        None
    }
}

/// Fails, with the reason and what to do, unless a model of these rules can play this komi.
pub fn check_komi(komi: f32, rules: &Rules) -> Result<(), String> {
    let Some(playable) = rules.notation.stones().and_then(|game| game.playable_komi(rules)) else {
        return Err(format!("{} has no komi", rules.name));
    };
    if (2.0 * komi).fract() != 0.0 {
        return Err(format!("a komi of {komi} is not a whole or half number"));
    }
    if playable.contains(&komi) {
        return Ok(());
    }
    let (least, most) = playable.into_inner();
    Err(format!(
        "a model of {} plays a komi from {least} to {most}, and not {komi}; train one with the option komi or komi_spread",
        rules.name
    ))
}

/// The same for the komi of a position, in a game that has one.
pub fn check_komi_of(position: &Position, rules: &Rules) -> Result<(), String> {
    let komi = rules.notation.stones().and_then(|game| game.komi(position));
    komi.map_or(Ok(()), |komi| check_komi(komi, rules))
}

impl WrittenGame {
    fn with_any_komi(&self, komi: f32, rules: &Rules) -> Result<Self, String> {
        let stones = Stones { komi: Some(komi), ..Stones::of(&self.start, rules) };
        let start = rules.notation.stones().ok_or("the game has no komi")?.set_up(&stones, rules)?.start;
        let mut game = Self { start, ..self.clone() };
        game.tags.komi = Some(komi);
        Ok(game)
    }

    /// The same moves under another komi, which [`check_komi`] must pass.
    pub fn with_komi(&self, komi: f32, rules: &Rules) -> Result<Self, String> {
        check_komi(komi, rules)?;
        self.with_any_komi(komi, rules)
    }

    /// The game for a model to use: under the komi that its file or its start states, which [`check_komi`] must pass.
    pub fn with_stated_komi(&self, rules: &Rules) -> Result<Self, String> {
        match self.tags.komi {
            Some(komi) => self.with_komi(komi, rules),
            None => check_komi_of(&self.start, rules).map(|()| self.clone()),
        }
    }

    /// The game under the komi that its file states, whether or not a model can play that. None if the file states none,
    /// or one that the rules do not have.
    pub fn as_stated(&self, rules: &Rules) -> Option<Self> {
        self.with_any_komi(self.tags.komi?, rules).ok()
    }
}
