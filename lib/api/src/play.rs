//! Boards, games and a model's analysis, as the browser draws them. Every value is for the first player.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Generation;

/// The answer to `GET /board`: how to draw the game's board.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BoardLook {
    /// The number of rows. Squares are numbered row by row from the top left.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// What the first player and the second are called.
    pub sides: [String; 2],
    /// Their pieces' colours, as `#rrggbb`.
    pub pieces: [String; 2],
    /// The board's colour, as `#rrggbb`.
    pub board: String,
    /// The kind of grid: `squares`; `columns`, where a move is chosen by its column alone; or `hexagons`.
    pub grid: String,
}

/// A legal move.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Move {
    /// The action's number, which requests use to name the move.
    pub action: u16,
    /// The move in the game's notation, such as `d3`.
    pub name: String,
    /// The square that a piece leaves, if the move has one.
    pub from: Option<usize>,
    /// The square that a piece is put on, if the move has one.
    pub to: Option<usize>,
}

/// A position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Board {
    /// A character for each square: `0` for the first player's piece, `1` for the second's, and `.` for none.
    pub squares: String,
    /// Whose turn it is: 0 for the first player, 1 for the second.
    pub to_move: u8,
    /// Once the game is over, the result for the first player: 1 for a win, 0 for a draw, -1 for a loss.
    pub result: Option<i8>,
}

/// A search's evaluation of a position: its value and its policy.
#[doc(alias = "Evaluation")]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Opinion {
    /// The expected result for the first player, from -1 to 1.
    pub value: f32,
    /// The most probable moves, in descending order of probability.
    pub policy: Vec<Candidate>,
}

/// A move in a policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Candidate {
    /// The move.
    #[serde(rename = "move")]
    pub choice: Move,
    /// Its probability, from 0 to 1.
    pub share: f32,
}

/// A ply: one move of a game, with the position before it.
#[doc(alias = "Ply")]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Turn {
    /// The position before the move.
    pub board: Board,
    /// The move. A forced pass is no move: the same side just moves again.
    pub played: Move,
    /// The search of the position, if there was one.
    pub opinion: Option<Opinion>,
}

/// A game, or the start of one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Line {
    /// Its moves, in order.
    pub turns: Vec<Turn>,
    /// The position after them.
    pub end: Board,
    /// The legal moves there.
    pub legal: Vec<Move>,
}

/// The answer to `GET /exhibition`: a demo game that the champion is playing against itself.
#[doc(alias = "DemoGame")]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Exhibition {
    /// The generation that plays both sides.
    pub generation: Generation,
    /// The game's number among the demo games since the server started.
    pub number: u64,
    /// The game so far.
    pub line: Line,
}

/// The body of `POST /line`: a game to parse.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PastedGame {
    /// One game, as a transcript, GGF or PGN.
    pub text: String,
}

/// The body of `POST /generations/{number}/think`: a request to analyse a position.
#[doc(alias = "AnalysisRequest")]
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

/// The analysis that a [`Question`] asked for: the best move and the evaluation.
#[doc(alias = "Analysis")]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Advice {
    /// The move that the model would play.
    pub best: Move,
    /// The position's value and policy.
    pub opinion: Opinion,
    /// Whether the solver proved the value.
    pub exact: bool,
    /// The simulations that were run, which may be fewer than were asked for.
    pub simulations: u32,
}
