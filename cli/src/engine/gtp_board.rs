//! The board as a GTP controller builds it: with passes sent or left out, and with plays out of turn.
//!
//! GoGui sets a position up by playing all stones of one colour, and then all of the other. The rules know only moves
//! in turn, so a play out of turn waits until the other side has caught up. That gives the same position wherever
//! a move does nothing but add a piece, as in Gomoku and Hex.

use std::collections::VecDeque;

use spar_games::{Action, Player, Position, Rules, notation};

use crate::board::{self, Board};

#[derive(Clone)]
pub struct GtpBoard {
    board: Board,
    /// Plays of the side that is not to move, oldest first. Each action is its square.
    waiting: VecDeque<Action>,
}

impl GtpBoard {
    pub fn new(rules: &Rules) -> Self {
        Self { board: Board::new(rules.start()), waiting: VecDeque::new() }
    }

    /// The position, or why the pieces on the board do not make one.
    pub fn position(&self) -> Result<&Position, String> {
        let position = &self.board.position;
        if self.waiting.is_empty() {
            return Ok(position);
        }
        let behind = if position.to_move() == Player::First { "black" } else { "white" };
        Err(format!("no game reaches this position; play {} more for {behind}, or undo", self.waiting.len()))
    }

    pub fn must_pass(&self, side: Player) -> bool {
        let Board { position, skipped } = &self.board;
        position.outcome().is_some() || (*skipped && side != position.to_move())
    }

    /// None if the play is illegal.
    pub fn after(&self, side: Player, name: &str, rules: &Rules) -> Option<Self> {
        let position = &self.board.position;
        let Some(action) = notation::parse_gtp_name(position, name, rules) else {
            return (name == "pass" && self.must_pass(side)).then(|| self.clone());
        };
        if self.waiting.contains(&action) {
            return None;
        }
        let mut next = self.clone();
        if side != position.to_move() {
            next.waiting.push_back(action);
            return (is_free_placement(rules) && action.index() < rules.geometry.squares()).then_some(next);
        }
        next.board = match next.waiting.pop_front() {
            Some(reply) => after_placing(&after_placing(&self.board, action, rules)?, reply, rules)?,
            None => self.board.after(action),
        };
        let is_stranded = next.board.position.outcome().is_some() && !next.waiting.is_empty();
        (!is_stranded).then_some(next)
    }

    pub fn picture(&self, rules: &Rules) -> String {
        let position = &self.board.position;
        let owner = |square| {
            let is_waiting = self.waiting.iter().any(|action| action.index() == square);
            if is_waiting { Some(position.to_move().opponent()) } else { position.owner(square) }
        };
        board::draw(rules, owner, |col| notation::gtp_column(col, rules))
    }
}

/// Whether the game starts with a choice of every square.
fn is_free_placement(rules: &Rules) -> bool {
    let squares = rules.geometry.squares();
    rules.start().legal_actions().map(Action::index).take(squares).eq(0..squares)
}

/// None unless the action is legal, and all that it does is to put a piece on its square and end the turn.
fn after_placing(board: &Board, action: Action, rules: &Rules) -> Option<Board> {
    let before = &board.position;
    let next = before.legal_actions().any(|legal| legal == action).then(|| board.after(action))?;
    let expected =
        |square| if square == action.index() { Some(before.to_move()) } else { before.owner(square) };
    let only_places =
        (0..rules.geometry.squares()).all(|square| next.position.owner(square) == expected(square));
    (only_places && !next.skipped).then_some(next)
}
