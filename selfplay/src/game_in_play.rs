//! One unfinished training game: its position, its record so far, and how its next moves are made.

use rand::RngExt;
use spar_api::frames::PlayedGame;
use spar_config::{Adjudicator, Config};
use spar_games::{GameRecord, MoveRecord, Outcome, Position, Rules, Turn};
use spar_search::Rng;

use crate::{
    adjudication::VerdictChecks,
    recent_games::{Prefix, RecentGame},
    weak_opponent::WeakOpponent,
};

pub(crate) struct GameInPlay {
    pub position: Position,
    pub rng: Rng,
    pub played: PlayedGame,
    pub adjudicator: Adjudicator,
    pub phase: Phase,
    pub weak_opponent: Option<WeakOpponent>,
    /// As in [`RecentGame`].
    pub surprises: Vec<(usize, f32)>,
}

/// How a game's next moves are made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// By search, until the game counts as decided.
    Open,
    /// By search, to the end. It shows whether an adjudication would have been false.
    Checked,
    /// By the network's policy alone, since the game counts as decided.
    PlayedOut,
}

impl GameInPlay {
    pub fn first_position(&self, rules: &Rules) -> Position {
        let position = self.played.record.start_position(rules);
        position.unwrap_or_else(|why| {
            panic!("{}: training_start gives a text that it cannot read: {why}", rules.name)
        })
    }

    /// Begins at the position with this text, if there is one.
    pub fn start_from(&mut self, text: Option<String>, rules: &Rules) {
        if text.is_some() {
            self.played.record.start = text;
            self.position = self.first_position(rules);
        }
    }

    pub fn follow(&mut self, prefix: &Prefix<'_>, rules: &Rules) {
        self.start_from(prefix.start.clone(), rules);
        for &action in prefix.moves {
            self.play(MoveRecord { action, search: None });
        }
    }

    pub fn as_recent(&self) -> RecentGame {
        let GameRecord { start, moves, .. } = &self.played.record;
        let is_played_out = |step: &&MoveRecord| self.phase == Phase::PlayedOut && step.search.is_none();
        let length = moves.len() - moves.iter().rev().take_while(is_played_out).count();
        let moves = moves[..length].iter().map(|step| step.action).collect();
        RecentGame { start: start.clone(), moves, surprises: self.surprises.clone() }
    }

    /// Acts on a verdict to resign or draw. The first one decides whether the game is searched to its end regardless.
    pub fn adjudicate(&mut self, verdict: Outcome, config: &Config, checks: &VerdictChecks) {
        if self.phase != Phase::Open {
            return;
        }
        let settings = &config.adjudication;
        if !checks.allow(verdict, settings.max_false_rate) || self.rng.random_bool(settings.checked_share) {
            self.phase = Phase::Checked;
        } else if settings.play_out {
            self.phase = Phase::PlayedOut;
        } else if self.position.outcome().is_none() {
            self.played.record.adjudication = Some(verdict);
        }
    }

    pub fn play(&mut self, step: MoveRecord) {
        assert!(self.position.play(step.action), "searches and solvers choose among the legal actions");
        self.played.record.moves.push(step);
    }

    /// Draws outcomes for as long as it is chance's turn.
    pub fn play_chance(&mut self) {
        while let Some(action) = self.position.play_chance(&mut self.rng) {
            self.played.record.moves.push(MoveRecord { action, search: None });
        }
    }

    /// An opening that chance has ended leaves nothing to train on. One without a move of a seat's would pass for a game
    /// from the start, although its luck is not a fair draw: an opening avoids the outcomes that end the game.
    pub fn has_useful_opening(&self, rules: &Rules) -> bool {
        let mut position = self.first_position(rules);
        let mut moves = self.played.record.moves.iter();
        while position.turn() == Turn::Chance && moves.next().is_some_and(|step| position.play(step.action)) {
        }
        moves.next().is_some() && self.position.turn() != Turn::Over
    }
}
