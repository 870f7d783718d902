//! Boards, games and a model's analysis, as the browser draws them.

use std::collections::BTreeMap;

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
    /// The kind of grid: `squares`; `columns`, where a move is chosen by its column alone; `hexagons`; `intersections`, as
    /// in Go; or `chequered`, as in chess.
    pub grid: String,
    /// Every seat's name and colour. A game has one to eight.
    pub seats: Vec<SeatLook>,
    /// Whether it is written as a `GeneralGame`. Its positions then come with a picture or with text.
    pub is_general: bool,
    /// Whether a position's `squares` show pieces.
    pub has_pieces: bool,
    /// Whether it may be chance's turn.
    pub has_chance: bool,
    /// Whether seats earn their returns along the way.
    pub has_points: bool,
    /// Whether it has an exact solver.
    pub has_solver: bool,
    /// Whether one of two players gains what the other loses.
    pub is_zero_sum: bool,
    /// Whether two players win, draw or lose, so that a `result` tells both returns.
    pub is_win_draw_loss: bool,
    /// The smallest and the largest return, unless scores have no bound.
    pub return_bounds: Option<[f32; 2]>,
}

/// How a seat is shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SeatLook {
    /// What it is called.
    pub name: String,
    /// The colour of its pieces, as `#rrggbb`.
    pub colour: String,
}

/// A legal move, or an outcome of chance. In a position with a picture, its squares are that picture's cells.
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
    /// Its probability, if it is an outcome of chance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probability: Option<f32>,
}

/// A position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Board {
    /// A character for each square: the seat whose piece is on it, from `0` to `7`, or `.` for none.
    pub squares: String,
    /// The seat to move: 0 for the first player, 1 for the second, and so on. On chance's turn it is 0.
    pub to_move: u8,
    /// Once the game is over, the result for the first player: 1 for a win, 0 for a draw, -1 for a loss. With more
    /// than two seats it is against the best of the others, and with one it is 0.
    pub result: Option<i8>,
    /// Whether it is chance's turn.
    pub is_chance: bool,
    /// Each seat's return once the game is over. In a game with points, also what each has earned before that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub returns: Option<Vec<f32>>,
    /// Chance's latest outcome before this position.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_outcome: Option<Move>,
    /// A general game's own plain text for the position, unless it has a picture.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// A general game's own picture of the position.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picture: Option<Drawing>,
}

/// A game's own picture of a position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Drawing {
    /// `grid`, whose cells run row by row from the top left; or `backgammon`, whose cells are seat 0's points 1 to 24,
    /// each seat's bar, and each seat's checkers that are off.
    pub layout: String,
    /// The number of columns of a grid.
    pub cols: Option<usize>,
    /// What each cell shows.
    pub cells: Vec<DrawnCell>,
    /// The faces of the dice that are still to be played.
    pub dice: Vec<u32>,
    /// A few words for each seat, or none at all.
    pub seat_notes: Vec<String>,
    /// Plain text that goes under the board.
    pub caption: String,
}

/// One cell of a picture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DrawnCell {
    /// The seat whose pieces are on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub piece: Option<usize>,
    /// How many there are, if more than one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    /// What is written on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Its colour as `#rrggbb`, in place of the board's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub colour: Option<String>,
    /// The seat whose territory it is marked as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub territory: Option<usize>,
}

/// A search's evaluation of a position: its value and its policy.
#[doc(alias = "Evaluation")]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Opinion {
    /// The expected result for the first player, from -1 to 1. In a game that is not zero-sum, it is the value of the
    /// seat to move, on the network's scale.
    pub value: f32,
    /// Each seat's expected final return, in the game's units. A stored game that is not zero-sum has only the mover's.
    pub returns: Vec<Option<f32>>,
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
    /// The move. In a `Game`, a forced pass is no move: the same side just moves again.
    pub played: Move,
    /// The search of the position, if there was one.
    pub opinion: Option<Opinion>,
}

/// A game, or a window of consecutive moves in one. Chance's outcomes count as moves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Line {
    /// Its moves, in order.
    pub turns: Vec<Turn>,
    /// The position after them.
    pub end: Board,
    /// The legal moves there.
    pub legal: Vec<Move>,
    /// How many of the game's moves come before `turns`.
    pub first: usize,
    /// How many moves the whole game has.
    pub length: usize,
    /// With a window of a stored game, each seat's expected return over the whole of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub curves: Vec<ReturnCurve>,
    /// If a stored game was resigned or agreed drawn after its last move, the result for the first player: 1, 0 or -1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adjudication: Option<i8>,
}

/// A seat's expected final return along a game, thinned evenly to at most 400 points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ReturnCurve {
    /// How many moves had been played at each point, ascending.
    pub moves: Vec<usize>,
    /// The expected return at each.
    pub returns: Vec<f32>,
}

/// The body of `POST /line/moves`: a game that may be too long for an address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MoveList {
    /// The actions from the start, chance's outcomes among them.
    pub moves: Vec<u16>,
}

/// The answer to `GET /exhibition`: a demo game that the champion is playing against itself.
#[doc(alias = "DemoGame")]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Exhibition {
    /// The generation that plays every seat.
    pub generation: Generation,
    /// The game's number among the demo games since the server started.
    pub number: u64,
    /// The game so far.
    pub line: Line,
}

/// The body of `POST /line`: a game to parse.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PastedGame {
    /// One game, as a transcript, GGF, PGN or SGF.
    pub text: String,
}

/// The body of `POST /generations/{number}/think`: a request to analyse a position.
#[doc(alias = "AnalysisRequest")]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Question {
    /// The actions that lead to a position in which a seat is to move, chance's outcomes among them.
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
    /// What the mover can expect from each move that the search tried, by the action's number: its final return, in
    /// the game's units.
    pub move_returns: BTreeMap<u16, f32>,
}
