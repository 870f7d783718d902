//! Plays written moves against the rules, and lists a game's moves for the writers.

use super::{
    Cause, Notation, SetUp, Tags, Termination, WriteError, WrittenGame,
    text::{is_separator, snippet, split_while, strip_any_case},
};
use crate::{Action, Player, Position, Rules, Turn};

/// A game being read.
pub(crate) struct Replay {
    start: Position,
    position: Position,
    notation: &'static dyn Notation,
    /// Whether each move is a whole word, and no pass is ever left out.
    is_general: bool,
    /// Whose turn it is in a notation that writes passes: not the position's mover while a pass is due.
    pub turn: Player,
    pub moves: Vec<Action>,
    /// For each written pass, the number of moves before it.
    pub passes: Vec<usize>,
}

impl Replay {
    pub fn new(rules: &Rules, start: Option<SetUp>) -> Self {
        let (start, turn) = start.unwrap_or_else(|| {
            let start = rules.start();
            let turn = start.to_move();
            (start, turn)
        });
        let position = start.clone();

        Self {
            start,
            position,
            notation: rules.notation,
            is_general: rules.is_general,
            turn,
            moves: Vec::new(),
            passes: Vec::new(),
        }
    }

    /// Replays pieces of text, each with its line. An error has the line of the piece at fault.
    pub fn of_pieces(
        rules: &Rules,
        start: Option<SetUp>,
        pieces: &[(usize, &str)],
    ) -> Result<Self, (usize, Cause)> {
        let play_all = |replay: &mut Self| {
            for &(line, text) in pieces {
                replay.play_text(text).map_err(|cause| (line, cause))?;
            }
            Ok(())
        };
        let standard = start.is_none();
        let mut replay = Self::new(rules, start);
        let Err((line, cause)) = play_all(&mut replay) else { return Ok(replay) };
        // Bare moves do not state their board, but the sizes share no first move, and a typing error is
        // unlikely to give four legal moves on another one.
        if standard && replay.moves.is_empty() {
            for other in rules.notation.other_sizes() {
                let mut replay = Self::new(&other, None);
                if play_all(&mut replay).is_ok() && replay.moves.len() >= 4 {
                    return Err((
                        line,
                        Cause::BoardSize { found: other.geometry.cols, wanted: rules.geometry.cols },
                    ));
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
            text = self.notation.skip_joiner(text);
        }
    }

    /// Plays the move or pass at the start of a text, and returns the rest.
    pub fn play_first<'a>(&mut self, text: &'a str) -> Result<&'a str, Cause> {
        if self.is_general {
            let (word, rest) = split_while(text, |c| !is_separator(c));
            return self.play_word(word).map(|()| rest);
        }
        let named = self.notation.parse_move(&self.position, text);
        match (named, strip_pass(text)) {
            (Some((action, rest)), _) if self.play(action) => Ok(rest),
            (Some((_, rest)), _) => Err(self.why_illegal(&text[..text.len() - rest.len()])),
            (None, Some(rest)) => self.pass().map(|()| rest),
            (None, None) => Err(self.why_illegal(split_while(text, |c| !is_separator(c)).0)),
        }
    }

    fn play_word(&mut self, word: &str) -> Result<(), Cause> {
        self.resume();
        match self.notation.parse_word(&self.position, word).or_else(|| parse_word(&self.position, word)) {
            Some(action) if self.play(action) => Ok(()),
            _ => Err(self.why_illegal(word)),
        }
    }

    /// Reopens a finished game, if people may play on.
    pub fn resume(&mut self) {
        self.position.resume();
    }

    /// Takes a pass that is no action.
    pub fn pass(&mut self) -> Result<(), Cause> {
        let moves = self.moves.len();
        if self.position.outcome().is_some() {
            // Some programs end a game with a pass by each side.
            if self.passes.ends_with(&[moves, moves]) {
                return Err(self.why_illegal("pass"));
            }
        } else if self.turn == self.position.to_move() {
            return Err(Cause::UnforcedPass { number: moves + 1 });
        }
        self.turn = self.turn.opponent();
        self.passes.push(moves);
        Ok(())
    }

    /// Why the next move, written as `text`, cannot be played.
    pub fn why_illegal(&self, text: &str) -> Cause {
        why_illegal(&self.position, self.moves.len(), text)
    }

    pub fn finish(self, mut tags: Tags) -> WrittenGame {
        // Under the file's own komi, the last position may have another result.
        let may_overrule =
            |termination: &Termination| tags.komi.is_some() || termination.overrules(&self.position);
        tags.termination = tags.termination.filter(may_overrule);
        WrittenGame { start: self.start, moves: self.moves, tags }
    }
}

/// The legal action or outcome that a whole word names. A hyphen may be written as a dash, as word processors make it,
/// or as a slash, as in backgammon's `13/8`.
pub fn parse_word(position: &Position, word: &str) -> Option<Action> {
    position.parse_action(word).or_else(|| position.parse_action(&word.replace(['/', '–', '—', '−'], "-")))
}

/// Why a move, written as `text`, cannot be played in the position that this many moves have reached.
pub fn why_illegal(position: &Position, moves: usize, text: &str) -> Cause {
    let text = snippet(text);
    let number = moves + 1;
    match (position.turn(), position.chance_outcomes().next()) {
        (Turn::Over, _) => Cause::AfterEnd { moves, text },
        (_, Some((outcome, _))) => {
            Cause::NotAnOutcome { number, text, example: position.action_name(outcome) }
        }
        (_, None) => Cause::IllegalMove { number, text },
    }
}

/// What follows a pass at the start of a text.
pub(crate) fn strip_pass(text: &str) -> Option<&str> {
    ["pass", "pa", "ps", "--"].into_iter().find_map(|pass| strip_any_case(text, pass))
}

/// A move as the writers need it.
pub(crate) struct WrittenMove {
    pub before: Position,
    pub action: Action,
    pub turn: Turn,
    pub player: Player,
    pub name: String,
    /// Whether the same player made the move before.
    pub after_pass: bool,
}

impl WrittenMove {
    /// A game of other moves in its place.
    pub fn variation(&self, line: &[Action]) -> WrittenGame {
        WrittenGame { moves: line.to_vec(), ..WrittenGame::starting_at(self.before.clone()) }
    }
}

/// A game's moves. Its fields are public, so its moves are checked again.
pub(crate) fn written_moves(game: &WrittenGame) -> Result<Vec<WrittenMove>, WriteError> {
    let mut position = game.start.clone();
    let mut last = None;
    let mut moves = Vec::with_capacity(game.moves.len());
    for (number, &action) in (1..).zip(&game.moves) {
        position.resume();
        let before = position.clone();
        if !position.play(action) {
            return Err(WriteError::IllegalMove(number));
        }
        let player = before.to_move();
        moves.push(WrittenMove {
            turn: before.turn(),
            player,
            name: before.action_name(action),
            after_pass: last == Some(player),
            before,
            action,
        });
        last = Some(player);
    }
    Ok(moves)
}
