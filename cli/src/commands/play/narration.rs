//! The sentences that tell people who is playing, and how a game has ended.

use std::cmp::Ordering;

use spar_engine::PositionWithPass;
use spar_games::{Player, Returns, Rules, notation::return_text};

use crate::terminal::returns;

pub(super) struct Narrator {
    pub rules: Rules,
    /// The seats that people play, ascending.
    pub humans: Vec<usize>,
}

impl Narrator {
    pub fn is_human(&self, seat: usize) -> bool {
        self.humans.contains(&seat)
    }

    /// A board's diagram marks the two sides X and O. A general game names its own seats.
    fn seat_name(&self, seat: usize) -> &'static str {
        if self.rules.is_general { self.rules.look.seat_name(seat) } else { ["X", "O"][seat] }
    }

    /// Says which seat is meant only if its player has several.
    fn with_seat(&self, subject: &str, seat: usize) -> String {
        let humans = self.humans.len();
        let seats = if self.is_human(seat) { humans } else { self.rules.players() - humans };
        if seats == 1 { subject.to_owned() } else { format!("{subject} as {}", self.seat_name(seat)) }
    }

    /// `You` or `spar`.
    pub fn player(&self, seat: usize) -> String {
        self.with_seat(if self.is_human(seat) { "You" } else { "spar" }, seat)
    }

    pub fn prompt(&self, seat: usize) -> String {
        self.with_seat("Your move", seat)
    }

    pub fn greeting(&self) -> String {
        const HELP: &str = "Type a move, hint, undo or quit.";
        let names: Vec<_> = self.humans.iter().map(|&seat| self.seat_name(seat)).collect();
        match names[..] {
            [] => "spar plays every seat.".into(),
            _ if self.rules.players() == 1 => HELP.into(),
            _ => format!("You are {}. {HELP}", names.join(" and ")),
        }
    }

    pub fn pass(&self, seat: usize) -> String {
        let predicate =
            if self.is_human(seat) { "have no move, and pass" } else { "has no move, and passes" };
        format!("{} {predicate}.", self.player(seat))
    }

    pub fn ending(&self, board: &PositionWithPass) -> String {
        let returns = board.position.returns();
        if !self.rules.is_general {
            let [x, o] = [Player::First, Player::Second].map(|side| board.pieces(&self.rules, side));
            return format!("{}, with {x} X and {o} O on the board.", self.verdict(returns));
        }
        let cap = if board.position.is_truncated() {
            format!("The game has reached its cap of {} moves. ", self.rules.max_moves)
        } else {
            String::new()
        };
        if let [only] = returns[..] {
            return format!("{cap}The game is over, with a return of {}.", return_text(only));
        }
        let by_seat = returns::by_seat(&returns, |seat| self.seat_name(seat).to_owned());
        format!("{cap}{}. Returns: {by_seat}.", self.verdict(returns))
    }

    fn verdict(&self, returns: Returns) -> String {
        match (0..returns.len()).find(|&seat| returns.against_best_other(seat) == Ordering::Greater) {
            Some(winner) if self.is_human(winner) => self.with_seat("You win", winner),
            Some(winner) => self.with_seat("spar wins", winner),
            None if self.rules.is_minimax() => "A draw".into(),
            None => "First place is shared".into(),
        }
    }
}
