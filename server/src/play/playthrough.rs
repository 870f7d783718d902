//! Replays a game, and describes a window of its moves. Only the window costs more than playing the moves does.

use std::ops::Range;

use spar_api::{Board, Line, Move, Opinion, ReturnCurve, Turn};
use spar_games::{
    Action, GameRecord, Player, Position, Rules,
    notation::{self, NameLists, Stones},
};

use super::boards;
use crate::error::{HttpError, Result};

/// The most turns of a general game in one answer. Such a game may have 100,000.
const MAX_TURNS: usize = 1000;
/// The most points in a seat's curve, which is about one for each pixel of the page's graph.
const MAX_CURVE_POINTS: usize = 400;

/// The moves of a game that an answer describes, counting from 0.
#[derive(Clone)]
pub struct Window(Range<usize>);

impl Window {
    /// Up to `limit` moves after the first `from`.
    pub fn new(rules: &Rules, from: usize, limit: Option<usize>) -> Self {
        let most = if rules.is_general { MAX_TURNS } else { usize::MAX };
        Self(from..from.saturating_add(limit.unwrap_or(most).min(most)))
    }

    /// Every move, however many there are.
    pub const ALL: Self = Self(0..usize::MAX);
}

fn illegal(moves_before: usize) -> HttpError {
    HttpError::bad_request(format!("move {} is illegal", moves_before + 1))
}

/// The position that some moves lead to.
pub fn position_after(rules: &Rules, actions: impl IntoIterator<Item = Action>) -> Result<Position> {
    let mut position = rules.start();
    for (index, action) in actions.into_iter().enumerate() {
        if !position.play_on(action) {
            return Err(illegal(index));
        }
    }
    Ok(position)
}

/// A game as it is played out.
#[derive(Clone)]
pub struct Playthrough {
    rules: Rules,
    position: Position,
    /// How many moves have been played.
    length: usize,
    /// Chance's latest outcome, after the position in which it was drawn.
    last_outcome: Option<(Position, Action)>,
    window: Range<usize>,
    /// The moves in the window.
    turns: Vec<Turn>,
    /// The position at the window's end and its legal moves, once the game has gone beyond it.
    window_end: Option<(Board, Vec<Move>)>,
}

impl Playthrough {
    fn new(rules: &Rules, start: Position, Window(window): Window) -> Self {
        Self {
            rules: *rules,
            position: start,
            length: 0,
            last_outcome: None,
            window,
            turns: Vec::new(),
            window_end: None,
        }
    }

    pub fn of_actions(
        rules: &Rules,
        actions: impl IntoIterator<Item = Action>,
        window: Window,
    ) -> Result<Self> {
        let mut replay = Self::new(rules, rules.start(), window);
        for action in actions {
            replay.play(action, None)?;
        }
        Ok(replay)
    }

    /// One game, in any text format that `spar analyze` reads.
    pub fn of_text(rules: &Rules, text: &str, window: Window) -> Result<Self> {
        let file = notation::read_games(text.as_bytes(), rules, &NameLists::default())
            .map_err(|error| HttpError::bad_request(error.describe("the text")))?;
        let why = match (&file.games[..], file.bad.first()) {
            (_, Some(bad)) => bad.cause.to_string(),
            ([game], _)
                if game.tags.komi.is_some_and(|komi| Some(komi) != Stones::of(&game.start, rules).komi) =>
            {
                "the game has another komi than this run; use spar analyze for it".into()
            }
            ([game], _) if game.has_standard_start(rules) => {
                return Self::of_actions(rules, game.moves.clone(), window);
            }
            ([_], _) => "the game begins at a position that was set up; use spar analyze for it".into(),
            (games, _) => format!("the text holds {} games; paste just one", games.len()),
        };
        Err(HttpError::bad_request(why))
    }

    pub fn position(&self) -> &Position {
        &self.position
    }

    fn is_in_window(&self) -> bool {
        self.window.contains(&self.length)
    }

    pub fn play(&mut self, action: Action, opinion: Option<Opinion>) -> Result<()> {
        if self.length == self.window.end {
            self.window_end = Some(self.board_and_moves());
        }
        let board = self.is_in_window().then(|| self.board());
        let before = self.position.clone();
        if !self.position.play_on(action) {
            return Err(illegal(self.length));
        }
        self.turns.extend(board.map(|board| Turn {
            board,
            played: boards::describe(&before, action),
            opinion,
        }));
        self.length += 1;
        if before.turn() == spar_games::Turn::Chance {
            self.last_outcome = Some((before, action));
        }
        Ok(())
    }

    /// Draws chance's outcomes until a seat is to move or the game is over. One seed serves a whole game, since the
    /// dice also depend on how many moves have been played.
    pub fn play_chance(&mut self, seed: u64) -> Result<()> {
        let mut dice = spar_search::seeded(&[seed, self.length as u64]);
        while let Some(outcome) = self.position.clone().play_chance(&mut dice) {
            self.play(outcome, None)?;
        }
        Ok(())
    }

    /// Drops all but the latest `count` turns.
    pub fn keep_latest(&mut self, count: usize) {
        let dropped = self.turns.len().saturating_sub(count);
        self.turns.drain(..dropped);
        self.window.start += dropped;
    }

    fn board(&self) -> Board {
        let last_outcome =
            self.last_outcome.as_ref().map(|(before, outcome)| boards::describe(before, *outcome));
        boards::board(&self.rules, &self.position, last_outcome)
    }

    fn board_and_moves(&self) -> (Board, Vec<Move>) {
        (self.board(), boards::legal_moves(&self.position))
    }

    /// The window, without any of the game's first `from` moves.
    pub fn line(&self, from: usize) -> Line {
        let (end, legal) = self.window_end.clone().unwrap_or_else(|| self.board_and_moves());
        let skipped = from.saturating_sub(self.window.start).min(self.turns.len());
        Line {
            turns: self.turns[skipped..].to_vec(),
            end,
            legal,
            first: self.window.start.min(self.length) + skipped,
            length: self.length,
            curves: Vec::new(),
            adjudication: None,
        }
    }
}

/// A window of a stored game, with its searches. If it is not the whole game, each seat's curve covers the rest.
pub fn stored_line(rules: &Rules, record: &GameRecord, window: Window) -> Result<Line> {
    let start = record.start_position(rules).map_err(HttpError::bad_request)?;
    let mut replay = Playthrough::new(rules, start, window);
    let mut estimates = vec![Vec::new(); rules.players()];
    for (index, step) in record.moves.iter().enumerate() {
        let position = replay.position();
        let search = step.search.as_ref();
        if let Some(search) = search {
            let known = boards::known_returns(rules, position, search.value());
            for (own, expected) in estimates.iter_mut().zip(known) {
                own.extend(expected.map(|expected| (index, expected)));
            }
        }
        let shown = search.filter(|_| replay.is_in_window());
        let opinion = shown.map(|search| boards::recorded_opinion(rules, position, search));
        replay.play(step.action, opinion)?;
    }
    let mut line = replay.line(0);
    line.adjudication = record.adjudication.map(|outcome| outcome.value_for(Player::First) as i8);
    if line.turns.len() < line.length {
        line.curves = estimates.into_iter().map(thinned_curve).collect();
    }
    Ok(line)
}

fn thinned_curve(estimates: Vec<(usize, f32)>) -> ReturnCurve {
    let stride = estimates.len().div_ceil(MAX_CURVE_POINTS).max(1);
    let (moves, returns) = estimates.into_iter().step_by(stride).unzip();
    ReturnCurve { moves, returns }
}
