//! Chess. cozy-chess generates the moves, and the rules for draws are here.
//!
//! A threefold repetition and the fifty-move rule end the game at once, as they do between engines.

mod actions;
mod epd;
mod features;
mod fen;
mod heuristic;
mod notation;
mod picture;
mod san;

use cozy_chess::{BitBoard, Board, Color, Move, Piece, Rank, Square, get_pawn_attacks, util::display_uci_move};
use smallvec::SmallVec;

use self::notation::ChessNotation;
use crate::{Footprint, GeneralGame, Geometry, History, Observation, Options, Picture, Setup, SetupError, Symmetry, Turn};

/// The fifty-move rule ends every game before this many half-moves.
const MAX_MOVES: usize = 12_000;
/// The baselines take a lead of this many centipawns for a likely win.
const WINNING_LEAD: f32 = 1000.0;

/// Why a game is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Ending {
    Checkmate,
    Stalemate,
    InsufficientMaterial,
    FiftyMoves,
    Repetition,
}

impl Ending {
    fn description(self) -> &'static str {
        match self {
            Self::Checkmate => "Checkmate",
            Self::Stalemate => "Stalemate",
            Self::InsufficientMaterial => "Neither side has the pieces to mate",
            Self::FiftyMoves => "Fifty moves without a capture or a pawn's move",
            Self::Repetition => "Threefold repetition",
        }
    }
}

/// A chess position. White has seat 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Chess {
    board: Board,
    /// How often this position has occurred before.
    repetitions: u8,
    ending: Option<Ending>,
    /// The keys of the earlier positions, back to the last capture or move of a pawn.
    history: History<u64>,
}

impl Chess {
    fn new(board: Board, history: History<u64>) -> Self {
        let mut game = Self { board, repetitions: 0, ending: None, history };
        game.judge();
        game
    }

    /// Counts the repetitions, and finds out whether the game is over.
    #[inline]
    fn judge(&mut self) {
        let key = self.key();
        self.repetitions = self.history.iter().filter(|&&earlier| earlier == key).take(2).count() as u8;
        let board = &self.board;
        self.ending = if !board.generate_moves(|_| true) {
            Some(if board.checkers().is_empty() { Ending::Stalemate } else { Ending::Checkmate })
        } else if has_insufficient_material(board) {
            Some(Ending::InsufficientMaterial)
        } else if board.halfmove_clock() >= 100 {
            Some(Ending::FiftyMoves)
        } else {
            (self.repetitions == 2).then_some(Ending::Repetition)
        };
    }

    /// The square on which a pawn can legally be taken in passing.
    #[inline]
    fn en_passant_square(&self) -> Option<Square> {
        let board = &self.board;
        let mover = board.side_to_move();
        let to = Square::new(board.en_passant()?, Rank::Sixth.relative_to(mover));
        let mut takers = (get_pawn_attacks(to, !mover) & board.colored_pieces(mover, Piece::Pawn)).into_iter();
        takers.any(|from| board.is_legal(Move { from, to, promotion: None })).then_some(to)
    }

    /// Equal for positions that count as repetitions of each other.
    #[inline]
    fn key(&self) -> u64 {
        if self.en_passant_square().is_some() { self.board.hash() } else { self.board.hash_without_ep() }
    }

    /// The number of the move that is being played, as scoresheets count them.
    fn move_number(&self) -> usize {
        self.board.fullmove_number().into()
    }
}

/// Whether no sequence of moves can mate: there is at most one knight, or there are only bishops on squares of one colour.
#[inline]
fn has_insufficient_material(board: &Board) -> bool {
    let pieces = board.occupied() - board.pieces(Piece::King);
    let bishops = board.pieces(Piece::Bishop);
    let is_lone_knight = pieces == board.pieces(Piece::Knight) && pieces.len() == 1;
    let are_on_one_colour = bishops.is_subset(BitBoard::DARK_SQUARES) || bishops.is_subset(BitBoard::LIGHT_SQUARES);
    is_lone_knight || (pieces == bishops && are_on_one_colour)
}

impl GeneralGame for Chess {
    const NAME: &'static str = "chess";

    fn setup(_: &mut Options) -> Result<Setup<Self>, SetupError> {
        let geometry = Geometry::placement(8, 8, features::PLANES)
            .with_flags(features::FLAGS)
            .with_scalars(features::SCALARS)
            .with_action_planes(actions::PLANES)
            .with_extra_actions(actions::EXTRAS)
            .with_max_legal_actions(actions::MAX_LEGAL)
            .with_wdl();
        Ok(Setup::new(Self::new(Board::startpos(), History::default()), 2, geometry)
            .with_history()
            .with_max_moves(MAX_MOVES)
            .with_look(picture::LOOK)
            .with_notation(&ChessNotation)
            .with_defaults(include_str!("defaults.toml")))
    }

    #[inline]
    fn turn(&self) -> Turn {
        if self.ending.is_some() { Turn::Over } else { Turn::Seat(self.board.side_to_move() as usize) }
    }

    #[inline]
    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        let mut legal = SmallVec::<[u16; 96]>::new();
        self.board.generate_moves(|moves| {
            legal.extend(moves.into_iter().map(|chess_move| actions::encode(&self.board, moves.piece, chess_move) as u16));
            false
        });
        legal.into_iter().map(usize::from)
    }

    fn play(&mut self, action: usize) {
        let key = self.key();
        self.board.play_unchecked(actions::decode(&self.board, action));
        if self.board.halfmove_clock() == 0 {
            self.history = History::default();
        } else {
            self.history.push(key);
        }
        self.judge();
    }

    fn returns(&self) -> Vec<f32> {
        match (self.ending, self.board.side_to_move()) {
            (Some(Ending::Checkmate), Color::White) => vec![-1.0, 1.0],
            (Some(Ending::Checkmate), Color::Black) => vec![1.0, -1.0],
            _ => vec![0.0; 2],
        }
    }

    fn observe(&self, observation: &mut Observation<'_>) {
        self.write_inputs(observation);
    }

    fn view(&self) -> Symmetry {
        if self.board.side_to_move() == Color::White { Symmetry::IDENTITY } else { Symmetry::FLIP }
    }

    /// People must claim a draw, and often do not.
    fn resumed(&self) -> Option<Self> {
        let can_move = !matches!(self.ending, Some(Ending::Checkmate | Ending::Stalemate));
        can_move.then(|| Self { ending: None, ..self.clone() })
    }

    fn action_name(&self, action: usize) -> Option<String> {
        Some(display_uci_move(&self.board, actions::decode(&self.board, action)).to_string())
    }

    fn parse_position(&self, text: &str) -> Result<Self, String> {
        let game = Self::new(fen::parse(text)?, History::default());
        if game.legal_actions().into_iter().count() > actions::MAX_LEGAL {
            return Err(format!("it has more than {} legal moves", actions::MAX_LEGAL));
        }
        Ok(game)
    }

    fn position_text(&self) -> Option<String> {
        Some(self.board.to_string())
    }

    fn owner(&self, square: usize) -> Option<usize> {
        self.board.color_on(actions::square_at(square, Color::White)).map(|side| side as usize)
    }

    fn heuristic(&self) -> Option<Vec<f32>> {
        let for_mover = (heuristic::evaluate(&self.board) as f32 / WINNING_LEAD).tanh();
        let for_white = if self.board.side_to_move() == Color::White { for_mover } else { -for_mover };
        Some(vec![for_white, -for_white])
    }

    fn picture(&self) -> Option<Picture> {
        Some(self.draw())
    }

    fn footprint(&self, action: usize) -> Option<Footprint> {
        let chess_move = actions::decode(&self.board, action);
        let [from, to] = [chess_move.from, actions::destination(&self.board, chess_move)]
            .map(|square| actions::square_number(square, Color::White));
        Some(Footprint::between(from, to))
    }
}
