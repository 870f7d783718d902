//! One game in the terminal: the turns of people, of the model and of chance.

use std::{io::Write, iter};

use anyhow::Result;
use spar_engine::{Engine, PositionWithPass, SearchLimits, forced_move};
use spar_games::{Action, Turn, notation};
use spar_search::Rng;

use super::narration::Narrator;
use crate::terminal::returns;

/// A prompt lists at most this many of the legal moves, and the last one, which in Go is the pass.
const MAX_LISTED_MOVES: usize = 40;

/// All that `undo` restores. That includes the dice, so that undoing is no way to roll again.
#[derive(Clone)]
struct State {
    board: PositionWithPass,
    dice: Rng,
    /// How many outcomes chance has drawn.
    draws: usize,
}

pub(super) struct Session {
    narrator: Narrator,
    engine: Engine,
    limits: SearchLimits,
    state: State,
    /// The state before each line of moves that a person has typed.
    history: Vec<State>,
    /// Whether an undo has let a person choose while knowing the dice to come.
    has_seen_dice: bool,
}

impl Session {
    pub fn new(narrator: Narrator, engine: Engine, limits: SearchLimits, seed: u64) -> Self {
        let board = PositionWithPass::new(narrator.rules.start());
        let state = State { board, dice: spar_search::seeded(&[seed]), draws: 0 };
        Self { narrator, engine, limits, state, history: Vec::new(), has_seen_dice: false }
    }

    /// Plays until the game or the input ends, or a person quits.
    pub fn play(
        mut self,
        mut input: impl Iterator<Item = Option<String>>,
        out: &mut impl Write,
    ) -> Result<()> {
        writeln!(out, "{}", self.narrator.greeting())?;
        loop {
            let board = &self.state.board;
            if board.is_pass_due(&self.narrator.rules) {
                writeln!(out, "{}", self.narrator.pass(board.position.to_move().opponent().seat()))?;
            }
            match board.position.turn() {
                Turn::Over => return self.finish(out),
                Turn::Chance => self.chance_turn(out)?,
                Turn::Seat(seat) if !self.narrator.is_human(seat) => self.model_turn(seat, out)?,
                Turn::Seat(seat) => {
                    if !self.human_turn(seat, &mut input, out)? {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn show(&self, out: &mut impl Write) -> Result<()> {
        Ok(writeln!(out, "{}", self.state.board.diagram(&self.narrator.rules))?)
    }

    fn finish(&self, out: &mut impl Write) -> Result<()> {
        self.show(out)?;
        writeln!(out, "{}", self.narrator.ending(&self.state.board))?;
        if self.has_seen_dice {
            writeln!(out, "Moves were undone after chance had played.")?;
        }
        Ok(())
    }

    fn chance_turn(&mut self, out: &mut impl Write) -> Result<()> {
        let State { board, dice, draws } = &mut self.state;
        let draw = || {
            let before = board.position.clone();
            board.position.play_chance(dice).map(|outcome| before.action_name(outcome))
        };
        let names: Vec<String> = iter::from_fn(draw).collect();
        *draws += names.len();
        Ok(writeln!(out, "Chance: {}", names.join(" "))?)
    }

    fn model_turn(&mut self, seat: usize, out: &mut impl Write) -> Result<()> {
        if self.narrator.humans.is_empty() {
            self.show(out)?;
        }
        let position = &self.state.board.position;
        let (action, remark) = if let Some(action) = forced_move(position) {
            (action, ", its only move".into())
        } else {
            let analysis = self.engine.think(position, self.limits, &|| false)?;
            let expected = returns::expected(analysis.returns[seat], &self.narrator.rules);
            (analysis.action, format!(" (it expects {expected})"))
        };
        writeln!(out, "{} plays {}{remark}.", self.narrator.player(seat), position.action_name(action))?;
        self.state.board = self.state.board.after(action);
        Ok(())
    }

    /// Asks until the position has changed. False if the person has left.
    fn human_turn(
        &mut self,
        seat: usize,
        input: &mut impl Iterator<Item = Option<String>>,
        out: &mut impl Write,
    ) -> Result<bool> {
        let position = &self.state.board.position;
        let moves: Vec<String> =
            position.legal_actions().map(|action| position.action_name(action)).collect();
        let listed = match moves.split_at_checked(MAX_LISTED_MOVES) {
            Some((first, [_, .., last])) => format!("{} ... {last}", first.join(" ")),
            _ => moves.join(" "),
        };
        self.show(out)?;
        loop {
            write!(out, "{} ({listed}): ", self.narrator.prompt(seat))?;
            out.flush()?;
            let Some(line) = input.next() else {
                writeln!(out)?;
                return Ok(false);
            };
            // A game may call a move `q` or `hint`, so moves are tried first.
            if let Some(board) = line.as_ref().and_then(|line| self.after_line(line, seat)) {
                self.history.push(self.state.clone());
                self.state.board = board;
                return Ok(true);
            }
            match line.unwrap_or_default().trim().to_lowercase().as_str() {
                "quit" | "q" => return Ok(false),
                "hint" => self.hint(seat, out)?,
                "undo" if self.undo(out)? => return Ok(true),
                "undo" => writeln!(out, "There is nothing to undo.")?,
                _ => writeln!(out, "That is not a legal move.")?,
            }
        }
    }

    /// The board after a line of one seat's moves. An empty line plays the only legal move.
    fn after_line(&self, line: &str, seat: usize) -> Option<PositionWithPass> {
        let board = &self.state.board;
        if line.trim().is_empty() {
            return forced_move(&board.position).map(|action| board.after(action));
        }
        line.split_whitespace().try_fold(board.clone(), |board, name| {
            let is_legal = |&action: &Action| board.position.legal_actions().any(|legal| legal == action);
            let own_word = self.narrator.rules.notation.parse_word(&board.position, name).filter(is_legal);
            let action = own_word.or_else(|| notation::parse_word(&board.position, name))?;
            (board.position.turn() == Turn::Seat(seat)).then(|| board.after(action))
        })
    }

    fn hint(&mut self, seat: usize, out: &mut impl Write) -> Result<()> {
        let position = &self.state.board.position;
        let analysis = self.engine.think(position, self.limits, &|| false)?;
        let expected = returns::expected(analysis.returns[seat], &self.narrator.rules);
        Ok(writeln!(out, "Try {} ({expected} for you).", position.action_name(analysis.action))?)
    }

    /// False if there is nothing to undo.
    fn undo(&mut self, out: &mut impl Write) -> Result<bool> {
        let Some(earlier) = self.history.pop() else { return Ok(false) };
        if earlier.draws < self.state.draws {
            self.has_seen_dice = true;
            writeln!(out, "Chance will draw the same again, so you now know what comes next.")?;
        }
        self.state = earlier;
        Ok(true)
    }
}
