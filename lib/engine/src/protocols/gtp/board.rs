//! The board that a GTP controller builds, for either kind of game.

use spar_games::{Player, Position, Rules};

use super::{as_go, passing_board::PassingBoard, placement_board::PlacementBoard};

#[derive(Clone)]
pub(super) enum Board {
    Placement(PlacementBoard),
    Passing(PassingBoard),
}

impl Board {
    pub fn new(start: Position, rules: &Rules) -> Self {
        match as_go(rules) {
            Some(_) => Self::Passing(PassingBoard::new(start)),
            None => Self::Placement(PlacementBoard::new(start)),
        }
    }

    /// The position, or why the pieces on the board do not make one.
    pub fn position(&self) -> Result<&Position, String> {
        match self {
            Self::Placement(board) => board.position(),
            Self::Passing(board) => Ok(&board.position),
        }
    }

    /// The position in which `side` is to choose a move. None if it has to pass.
    pub fn position_for(&self, side: Player, rules: &Rules) -> Result<Option<Position>, String> {
        let position = self.position()?;
        match self {
            Self::Passing(board) => Ok(Some(board.with_mover(side, rules).position)),
            Self::Placement(board) if board.must_pass(side) => Ok(None),
            Self::Placement(_) if side != position.to_move() => Err("wrong color".into()),
            Self::Placement(_) => Ok(Some(position.clone())),
        }
    }

    /// The side whose turn it is, also after two passes.
    pub fn mover(&self) -> Result<Player, String> {
        let mut position = self.position()?.clone();
        position.resume();
        Ok(position.to_move())
    }

    /// The board after `play SIDE NAME`. None if that is illegal.
    pub fn after(&self, side: Player, name: &str, rules: &Rules) -> Option<Self> {
        match self {
            Self::Placement(board) => board.after(side, name, rules).map(Self::Placement),
            Self::Passing(board) => board.after(side, name, rules).map(Self::Passing),
        }
    }

    /// The board as text, beginning with a line break.
    pub fn diagram(&self, rules: &Rules) -> String {
        match self {
            Self::Placement(board) => board.diagram(rules),
            Self::Passing(board) => format!("\n{}", board.position.text().unwrap_or_default()),
        }
    }
}
