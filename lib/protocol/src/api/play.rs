//! Boards, games and a model's opinions, as the browser draws them. Every value is for the first player.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Generation;

/// `GET /board`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BoardLook {
    /// Rows. Squares are numbered row by row from the top left.
    pub rows: usize,
    /// Columns.
    pub cols: usize,
    /// What the first player and the second are called.
    pub sides: [String; 2],
    /// Their pieces' colours, as `#rrggbb`.
    pub pieces: [String; 2],
    /// The board's.
    pub board: String,
    /// `squares`; `columns`, where a move is chosen by its column alone; or `hexagons`.
    pub grid: String,
}

/// A legal move.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Move {
    /// Its number, by which requests name it.
    pub action: u16,
    /// What people call it.
    pub name: String,
    /// The square that a piece leaves.
    pub from: Option<usize>,
    /// The square that it is put on.
    pub to: Option<usize>,
}

/// A position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Board {
    /// A character for each square: `0` for the first player's piece, `1` for the second's, and `.` for none.
    pub squares: String,
    /// 0 or 1.
    pub to_move: u8,
    /// Once the game is over: 1, 0 or -1.
    pub result: Option<i8>,
}

/// What a search made of a position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Opinion {
    /// The expected result, in -1..=1.
    pub value: f32,
    /// Its likeliest moves, each with its share, the largest first.
    pub policy: Vec<Candidate>,
}

/// A move in a policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Candidate {
    /// The move.
    #[serde(rename = "move")]
    pub choice: Move,
    /// In 0..=1.
    pub share: f32,
}

/// A move of a game, with the position before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Turn {
    /// The position.
    pub board: Board,
    /// The move. A forced pass is no move: the same side just moves again.
    pub played: Move,
    /// The search of the position, if there was one.
    pub opinion: Option<Opinion>,
}

/// A game, or the start of one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Line {
    /// Its moves.
    pub turns: Vec<Turn>,
    /// The position after them.
    pub end: Board,
    /// The legal moves there.
    pub legal: Vec<Move>,
}

/// `GET /exhibition`: the champion's game against itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Exhibition {
    /// Who plays.
    pub generation: Generation,
    /// Counts the games since the server started.
    pub number: u64,
    /// The game so far.
    pub line: Line,
}

/// `POST /line`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PastedGame {
    /// One game, as a transcript, GGF or PGN.
    pub text: String,
}

/// `POST /generations/{number}/think`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Question {
    /// The actions that lead to an unfinished position.
    pub moves: Vec<u16>,
    /// At most this many simulations. With 0 the network alone chooses.
    pub simulations: u32,
    /// Whether the exact solver may be used.
    #[serde(default)]
    pub solver: bool,
}

/// The answer to a [`Question`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Advice {
    /// The move that it would play.
    pub best: Move,
    /// Why.
    pub opinion: Opinion,
    /// Whether the solver proved the value.
    pub exact: bool,
    /// The simulations that it had time for.
    pub simulations: u32,
}
