//! The board of a game in which a pass is always legal, as a GTP controller builds it.
//!
//! Either side may play at any time, also after the game has ended. A play out of turn follows a pass by the other side.

use spar_games::{
    Action, History, Player, Position, Rules,
    notation::{Tags, WrittenGame},
};

#[derive(Clone)]
pub(super) struct PassingBoard {
    start: Position,
    /// Newest first, with the implied passes. Each play keeps a copy of the board for `undo`.
    moves: History<Action>,
    pub position: Position,
}

pub(super) fn pass(rules: &Rules) -> Action {
    Action(rules.geometry.squares() as u16)
}

impl PassingBoard {
    pub fn new(start: Position) -> Self {
        Self { position: start.clone(), start, moves: History::default() }
    }

    fn play(&mut self, action: Action) -> Option<()> {
        self.position.play_on(action).then(|| self.moves.push(action))
    }

    /// The same with the game open, and `side` to move.
    pub fn with_mover(&self, side: Player, rules: &Rules) -> Self {
        let mut board = self.clone();
        board.position.resume();
        if board.position.to_move() != side {
            board.play(pass(rules));
            board.position.resume();
        }
        board
    }

    /// The board after `play SIDE NAME`. None if that is illegal.
    pub fn after(&self, side: Player, name: &str, rules: &Rules) -> Option<Self> {
        let mut board = self.with_mover(side, rules);
        board.play(rules.notation.parse_word(&board.position, name)?)?;
        Some(board)
    }

    pub fn is_after_a_pass(&self, rules: &Rules) -> bool {
        self.moves.iter().next() == Some(&pass(rules))
    }

    /// The same moves under another komi, if a model of these rules can play that.
    pub fn with_komi(&self, komi: f32, rules: &Rules) -> Result<Self, String> {
        let mut moves: Vec<Action> = self.moves.iter().copied().collect();
        moves.reverse();
        let game =
            WrittenGame { start: self.start.clone(), moves, tags: Tags::default() }.with_komi(komi, rules)?;
        Ok(Self { position: game.end(), start: game.start, moves: self.moves.clone() })
    }
}
