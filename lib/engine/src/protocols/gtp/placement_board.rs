//! The board of a game in which a pass is no move, as a GTP controller builds it: with passes sent or left out, and with plays out of turn.
//!
//! GoGui sets a position up by playing all stones of one colour, and then all of the other. The rules know only moves
//! in turn, so a play out of turn waits until the other side has caught up. That gives the same position wherever
//! a move does nothing but add a piece, as in Gomoku and Hex.

use std::collections::VecDeque;

use spar_games::{Action, Player, Position, Rules, notation};

use crate::{PositionWithPass, diagram};

#[derive(Clone)]
pub(super) struct PlacementBoard {
    /// After the plays that the rules have taken so far.
    board: PositionWithPass,
    /// Plays of the side that is not to move, oldest first. Each action is its square.
    waiting: VecDeque<Action>,
}

impl PlacementBoard {
    pub fn new(start: Position) -> Self {
        Self { board: PositionWithPass::new(start), waiting: VecDeque::new() }
    }

    /// The position, or why the pieces on the board do not make one.
    pub fn position(&self) -> Result<&Position, String> {
        let position = &self.board.position;
        if self.waiting.is_empty() {
            return Ok(position);
        }
        let behind = super::colour_name(position.to_move());
        Err(format!("no game reaches this position; play {} more for {behind}, or undo", self.waiting.len()))
    }

    /// Whether `side` has no move, because it was skipped or the game is over.
    pub fn must_pass(&self, side: Player) -> bool {
        let PositionWithPass { position, pass_pending } = &self.board;
        position.outcome().is_some() || (*pass_pending && side != position.to_move())
    }

    /// The board after `play SIDE NAME`. None if that is illegal.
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
            if !is_free_placement(rules) || action.index() >= rules.geometry.squares() {
                return None;
            }
            next.waiting.push_back(action);
            return Some(next);
        }
        next.board = match next.waiting.pop_front() {
            Some(reply) => after_placing(&after_placing(&self.board, action, rules)?, reply, rules)?,
            None => self.board.after(action),
        };
        // A finished game could never take the plays that are still waiting.
        if next.board.position.outcome().is_some() && !next.waiting.is_empty() {
            return None;
        }
        Some(next)
    }

    pub fn diagram(&self, rules: &Rules) -> String {
        let position = &self.board.position;
        let owner = |square| {
            let is_waiting = self.waiting.iter().any(|action| action.index() == square);
            if is_waiting { Some(position.to_move().opponent()) } else { position.owner(square) }
        };
        diagram::draw(rules, owner, |col| notation::gtp_column(col, rules))
    }
}

/// Whether the game starts with a choice of every square.
fn is_free_placement(rules: &Rules) -> bool {
    let squares = rules.geometry.squares();
    rules.start().legal_actions().map(Action::index).take(squares).eq(0..squares)
}

/// None unless the action is legal, and all that it does is to put a piece on its square and end the turn.
fn after_placing(board: &PositionWithPass, action: Action, rules: &Rules) -> Option<PositionWithPass> {
    let before = &board.position;
    if !before.legal_actions().any(|legal| legal == action) {
        return None;
    }
    let next = board.after(action);
    let expected =
        |square| if square == action.index() { Some(before.to_move()) } else { before.owner(square) };
    let only_places =
        (0..rules.geometry.squares()).all(|square| next.position.owner(square) == expected(square));
    (only_places && !next.pass_pending).then_some(next)
}
