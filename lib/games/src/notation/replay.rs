//! Plays written moves against the rules, and lists a game's turns for the writers.

use super::{
    Cause, Tags, WriteError, WrittenGame,
    board::{Board, Named},
    error::snippet,
    text::{is_separator, split_while, strip_any_case},
};
use crate::{Action, Player, Position, Reversi6, Reversi8, Rules};

/// A game being read.
pub(super) struct Replay {
    start: Position,
    position: Position,
    board: Option<Board>,
    /// Whose turn it is in a notation that writes passes: not the position's mover while a pass is due.
    pub turn: Player,
    pub moves: Vec<Action>,
    /// For each written pass, the number of moves before it.
    pub passes: Vec<usize>,
}

impl Replay {
    pub fn new(rules: &Rules, start: Option<Named>) -> Self {
        let (start, turn) = start.unwrap_or_else(|| {
            let start = rules.start();
            let turn = start.to_move();
            (start, turn)
        });
        let (position, board) = (start.clone(), Board::of(rules));
        Self { start, position, board, turn, moves: Vec::new(), passes: Vec::new() }
    }

    /// Replays pieces of text, each with its line. An error has the line of the piece at fault.
    pub fn of_pieces(
        rules: &Rules,
        start: Option<Named>,
        pieces: &[(usize, &str)],
    ) -> Result<Self, (usize, Cause)> {
        let play_all = |replay: &mut Self| {
            pieces.iter().try_for_each(|&(line, text)| replay.play_text(text).map_err(|cause| (line, cause)))
        };
        let standard = start.is_none();
        let mut replay = Self::new(rules, start);
        let Err((line, cause)) = play_all(&mut replay) else { return Ok(replay) };
        // Bare moves do not state their board, but the sizes share no first move, and a typing error is
        // unlikely to give four legal moves on another one.
        if let Some(board) = replay.board.filter(|_| standard && replay.moves.is_empty()) {
            for other in [Rules::of::<Reversi8>(), Rules::of::<Reversi6>()] {
                let mut replay = Self::new(&other, None);
                if play_all(&mut replay).is_ok() && replay.moves.len() >= 4 {
                    board.check_size(other.geometry.cols).map_err(|cause| (line, cause))?;
                }
            }
        }
        Err((line, cause))
    }

    pub fn position(&self) -> &Position {
        &self.position
    }

    /// Plays an action if it is legal, and says whether it was.
    pub fn play(&mut self, action: Action) -> bool {
        let mover = self.position.to_move();
        let legal = self.position.play(action);
        if legal {
            self.moves.push(action);
            self.turn = mover.opponent();
        }
        legal
    }

    /// Plays every move and pass of a text, run together or apart.
    pub fn play_text(&mut self, mut text: &str) -> Result<(), Cause> {
        loop {
            text = text.trim_start_matches(is_separator);
            if text.is_empty() {
                return Ok(());
            }
            text = self.play_first(text)?;
            if self.board.is_some() && !text.starts_with("--") {
                text = text.strip_prefix('-').unwrap_or(text);
            }
        }
    }

    /// Plays the move or pass at the start of a text, and returns the rest.
    pub fn play_first<'a>(&mut self, text: &'a str) -> Result<&'a str, Cause> {
        // Naming every legal action allocates, which would dominate the reading of a large base.
        let named = match self.board {
            Some(board) => board.square(text).map(|square| (Action(square as u16), &text[2..])),
            None => (self.position.legal_actions())
                .filter_map(|action| {
                    Some((action, strip_any_case(text, &self.position.action_name(action))?))
                })
                .min_by_key(|(_, rest)| rest.len()),
        };
        match (named, strip_pass(text)) {
            (Some((action, rest)), _) if self.play(action) => Ok(rest),
            (Some((_, rest)), _) => Err(self.refusal(&text[..text.len() - rest.len()])),
            (None, Some(rest)) => self.pass().map(|()| rest),
            (None, None) => Err(self.refusal(split_while(text, |c| !is_separator(c)).0)),
        }
    }

    fn pass(&mut self) -> Result<(), Cause> {
        let moves = self.moves.len();
        if self.position.outcome().is_some() {
            // Some programs end a game with a pass by each side.
            if self.passes.ends_with(&[moves, moves]) {
                return Err(self.refusal("pass"));
            }
        } else if self.turn == self.position.to_move() {
            return Err(Cause::UnforcedPass { number: moves + 1 });
        }
        self.turn = self.turn.opponent();
        self.passes.push(moves);
        Ok(())
    }

    /// Why the next move, written as `text`, cannot be played.
    pub fn refusal(&self, text: &str) -> Cause {
        match self.position.outcome() {
            Some(_) => Cause::AfterEnd { moves: self.moves.len(), text: snippet(text) },
            None => Cause::IllegalMove { number: self.moves.len() + 1, text: snippet(text) },
        }
    }

    pub fn finish(self, mut tags: Tags) -> WrittenGame {
        tags.termination = tags.termination.filter(|_| self.position.outcome().is_none());
        WrittenGame { start: self.start, moves: self.moves, tags }
    }
}

/// What follows a pass at the start of a text.
pub(super) fn strip_pass(text: &str) -> Option<&str> {
    ["pass", "pa", "ps", "--"].into_iter().find_map(|pass| strip_any_case(text, pass))
}

/// A move as the writers need it.
pub(super) struct Turn {
    pub player: Player,
    pub name: String,
    /// Whether the same player made the move before.
    pub after_pass: bool,
}

/// A game's turns. Its fields are public, so its moves are checked again.
pub(super) fn turns(game: &WrittenGame) -> Result<Vec<Turn>, WriteError> {
    let (mut position, mut last) = (game.start.clone(), None);
    let turn = |(number, &action)| {
        let before = position.clone();
        if !position.play(action) {
            return Err(WriteError::IllegalMove(number));
        }
        let player = before.to_move();
        Ok(Turn {
            player,
            name: before.action_name(action),
            after_pass: last.replace(player) == Some(player),
        })
    };
    (1..).zip(&game.moves).map(turn).collect()
}
