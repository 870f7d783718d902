//! From a game's rules and records to what the browser draws.

use spar_api::{Board, BoardLook, Candidate, Line, Move, Opinion, Turn};
use spar_games::{
    Action, GameRecord, Player, Position, Rules,
    notation::{self, NameLists},
};

use crate::error::{HttpError, Result};

/// More would not be seen on a board.
const MAX_CANDIDATES: usize = 12;

pub fn look(rules: &Rules) -> BoardLook {
    let look = rules.look;
    let colour = |rgb: u32| format!("#{rgb:06x}");
    BoardLook {
        rows: rules.geometry.rows,
        cols: rules.geometry.cols,
        sides: look.sides.map(String::from),
        pieces: look.pieces.map(colour),
        board: colour(look.board),
        grid: look.grid.name().into(),
    }
}

pub fn describe(position: &Position, action: Action) -> Move {
    let footprint = position.footprint(action);
    Move { action: action.0, name: position.action_name(action), from: footprint.from, to: footprint.to }
}

/// `value` is for the player to move, and the weights need not add up to 1.
pub fn opinion(position: &Position, value: f32, mut weights: Vec<(Action, f32)>) -> Opinion {
    let total: f32 = weights.iter().map(|(_, weight)| weight).sum();
    weights.sort_by(|a, b| b.1.total_cmp(&a.1));
    let shares = weights.into_iter().map(|(action, weight)| (action, weight / total));
    let policy = shares.filter(|&(_, share)| share >= 0.005).take(MAX_CANDIDATES);
    Opinion {
        value: if position.to_move() == Player::First { value } else { 0.0 - value },
        policy: policy
            .map(|(action, share)| Candidate { choice: describe(position, action), share })
            .collect(),
    }
}

/// A game as it is played out.
#[derive(Clone)]
pub struct Playthrough {
    rules: Rules,
    pub position: Position,
    turns: Vec<Turn>,
}

impl Playthrough {
    pub fn new(rules: &Rules) -> Self {
        Self { rules: *rules, position: rules.start(), turns: Vec::new() }
    }

    pub fn of_actions(rules: &Rules, actions: impl IntoIterator<Item = Action>) -> Result<Self> {
        let mut replay = Self::new(rules);
        for action in actions {
            replay.play(action, None)?;
        }
        Ok(replay)
    }

    pub fn of_record(rules: &Rules, record: &GameRecord) -> Result<Self> {
        let mut replay = Self::new(rules);
        for step in &record.moves {
            let opinion = step.search.as_ref().map(|search| {
                let weights = search.weights().iter().map(|&(action, weight)| (action, f32::from(weight)));
                opinion(&replay.position, search.value(), weights.collect())
            });
            replay.play(step.action, opinion)?;
        }
        Ok(replay)
    }

    /// One game, in any text format that `spar analyze` reads.
    pub fn of_text(rules: &Rules, text: &str) -> Result<Self> {
        let file = notation::read_games(text.as_bytes(), rules, &NameLists::default())
            .map_err(|error| HttpError::bad_request(error.describe("the text")))?;
        let why = match (&file.games[..], file.bad.first()) {
            (_, Some(bad)) => bad.cause.to_string(),
            ([game], _) if game.has_standard_start(rules) => {
                return Self::of_actions(rules, game.moves.clone());
            }
            ([_], _) => "the game begins at a position that was set up; use spar analyze for it".into(),
            (games, _) => format!("the text holds {} games; paste just one", games.len()),
        };
        Err(HttpError::bad_request(why))
    }

    pub fn play(&mut self, action: Action, opinion: Option<Opinion>) -> Result<()> {
        let before = self.position.clone();
        let board = self.board();
        if !self.position.play(action) {
            return Err(HttpError::bad_request(format!("move {} is illegal", self.turns.len() + 1)));
        }
        self.turns.push(Turn { board, played: describe(&before, action), opinion });
        Ok(())
    }

    fn board(&self) -> Board {
        let piece = |square| match self.position.owner(square) {
            Some(Player::First) => '0',
            Some(Player::Second) => '1',
            None => '.',
        };
        Board {
            squares: (0..self.rules.geometry.squares()).map(piece).collect(),
            to_move: u8::from(self.position.to_move() == Player::Second),
            result: self.position.outcome().map(|outcome| outcome.value_for(Player::First) as i8),
        }
    }

    pub fn line(self) -> Line {
        let legal = self.position.legal_actions().map(|action| describe(&self.position, action)).collect();
        Line { end: self.board(), legal, turns: self.turns }
    }
}
