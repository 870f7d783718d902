//! A game as files hold it: a start, moves and tags.

use super::Termination;
use crate::{Action, Position, Rules};

/// A legal game, finished or not.
#[derive(Clone)]
pub struct WrittenGame {
    /// The position before the first move.
    pub start: Position,
    /// The moves, without forced passes. Chance's outcomes are among them.
    pub moves: Vec<Action>,
    /// Who played it, where and when.
    pub tags: Tags,
}

impl WrittenGame {
    /// The position after the last move. In a game built with an illegal move, the position before that move.
    pub fn end(&self) -> Position {
        let mut position = self.start.clone();
        for &action in &self.moves {
            if !position.play(action) {
                break;
            }
        }
        position
    }

    /// Whether the game begins at the starting position of `rules`.
    pub fn has_standard_start(&self, rules: &Rules) -> bool {
        let standard = rules.start();
        if rules.is_general {
            return self.start == standard;
        }
        self.start.to_move() == standard.to_move()
            && self.start.legal_actions().eq(standard.legal_actions())
            && (0..rules.geometry.squares()).all(|square| self.start.owner(square) == standard.owner(square))
    }
}

/// What is known about a game besides its moves. Text that the readers return holds no control characters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tags {
    /// The name of [`Player::First`](crate::Player::First).
    pub first: Option<String>,
    /// The name of [`Player::Second`](crate::Player::Second).
    pub second: Option<String>,
    /// The names of the third seat and those after it. [`player`](Self::player) treats all seats alike.
    pub others: Vec<Option<String>>,
    /// The tournament or place.
    pub event: Option<String>,
    /// The date, as the file spells it.
    pub date: Option<String>,
    /// A remark on the whole game.
    pub comment: Option<String>,
    /// The name of the opening.
    pub opening: Option<String>,
    /// Who won and how, if a game of two was decided before its end.
    pub termination: Option<Termination>,
    /// A general game's own text for its start. Without it, only a game from the standard start can be written.
    pub position: Option<String>,
}

impl Tags {
    /// The same with these names for the seats, in order.
    #[must_use]
    pub fn with_players(self, names: impl IntoIterator<Item = Option<String>>) -> Self {
        let mut names = names.into_iter().fuse();
        let first = names.next().flatten();
        let second = names.next().flatten();
        let mut others: Vec<_> = names.collect();
        while others.last() == Some(&None) {
            others.pop();
        }
        Self { first, second, others, ..self }
    }

    /// The name of the player in a seat, counting from 0.
    pub fn player(&self, seat: usize) -> Option<&str> {
        match seat {
            0 => self.first.as_deref(),
            1 => self.second.as_deref(),
            _ => self.others.get(seat - 2)?.as_deref(),
        }
    }
}

/// Names that are kept apart from a file of games, which refers to them by number. The default has none.
#[derive(Clone, Debug, Default)]
pub struct NameLists {
    /// The players, by number.
    pub players: Vec<Option<String>>,
    /// The tournaments, by number.
    pub tournaments: Vec<Option<String>>,
}
