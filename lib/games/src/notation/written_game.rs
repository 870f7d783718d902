//! A game as files hold it: a start, moves and tags.

use super::{Format, Termination};
use crate::{Action, Outcome, Position, Rules};

/// A legal game, finished or not.
#[derive(Clone)]
pub struct WrittenGame {
    /// The position before the first move.
    pub start: Position,
    /// The moves, without forced passes. Chance's outcomes are among them. A move may follow an end from which the game
    /// can [resume](Position::resume).
    pub moves: Vec<Action>,
    /// Who played it, where and when.
    pub tags: Tags,
}

impl WrittenGame {
    /// A game without moves or tags.
    pub fn starting_at(start: Position) -> Self {
        Self { start, moves: Vec::new(), tags: Tags::default() }
    }

    /// The position after the last move. In a game built with an illegal move, the position before that move.
    pub fn end(&self) -> Position {
        let mut position = self.start.clone();
        for &action in &self.moves {
            if !position.play_on(action) {
                break;
            }
        }
        position
    }

    /// How it was decided, if not by the position after its last move.
    pub fn termination(&self) -> Option<Termination> {
        self.tags.termination.filter(|termination| termination.overrules(&self.end()))
    }

    /// The position after the last move, with the game open if that position is not what decided it.
    pub fn undecided_end(&self) -> Position {
        let mut end = self.end();
        if self.termination().is_some() {
            end.resume();
        }
        end
    }

    /// The result of a game of two, however it was decided.
    pub fn outcome(&self) -> Option<Outcome> {
        self.termination().map(|termination| termination.outcome).or_else(|| self.end().outcome())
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
#[derive(Clone, Debug, Default, PartialEq)]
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
    /// The result of a game of two that its last position does not decide.
    pub termination: Option<Termination>,
    /// A general game's own text for its start. It is needed to write a game from another start, unless positions can
    /// [write themselves](Position::position_text).
    pub position: Option<String>,
    /// The komi that the file states. The game's start keeps that of the rules.
    pub komi: Option<f32>,
    /// The file's further tags.
    pub kept: Vec<KeptTag>,
}

/// A tag that spar has no use for, except to write it again in the format that it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeptTag {
    /// That format.
    pub format: Format,
    /// Its name there, such as `WhiteElo`.
    pub name: String,
    /// Its text.
    pub value: String,
}

impl Tags {
    /// The names and values of the tags that were kept from a format.
    pub(super) fn kept_from(&self, format: Format) -> impl Iterator<Item = (&str, &str)> {
        self.kept.iter().filter(move |tag| tag.format == format).map(|tag| (&*tag.name, &*tag.value))
    }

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
