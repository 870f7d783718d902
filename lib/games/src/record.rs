//! A finished game with the search's result for each move. Planes are rebuilt by replaying it.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::{Action, Outcome, Position, Returns, Rules, Turn};

/// A search's value and policy for one position, in 16-bit fixed point.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SearchRecord {
    value: i16,
    /// Ascending by action. Actions of negligible weight are left out.
    policy: Vec<(Action, u16)>,
}

impl SearchRecord {
    /// Weights below about 1 in 2,000 teach nothing, and they are most of a sharp policy's entries.
    const LEAST_WEIGHT: f32 = 32.0;

    /// Records a value for the player to move, and probabilities in ascending order of action.
    pub fn new(value: f32, policy: &[(Action, f32)]) -> Self {
        let scaled = policy.iter().map(|&(action, p)| (action, (p * f32::from(u16::MAX)).round()));
        let largest = scaled.clone().fold(0.0, |largest, (_, weight)| weight.max(largest));
        let kept = scaled.filter(|&(_, weight)| weight >= Self::LEAST_WEIGHT.min(largest / 100.0).max(1.0));
        Self {
            value: (value.clamp(-1.0, 1.0) * f32::from(i16::MAX)).round() as i16,
            policy: kept.map(|(action, weight)| (action, weight as u16)).collect(),
        }
    }

    /// From the numbers that are stored and sent. [`GameRecord::replay`] checks the policy.
    pub fn from_fixed_point(value: i16, policy: Vec<(Action, u16)>) -> Self {
        Self { value, policy }
    }

    /// The value as it is stored and sent, where `i16::MAX` is a win.
    pub fn fixed_point_value(&self) -> i16 {
        self.value
    }

    /// The value in -1..=1 for the player to move, on the scale of the network's values.
    pub fn value(&self) -> f32 {
        (f32::from(self.value) / f32::from(i16::MAX)).max(-1.0)
    }

    /// The policy to train towards, in unnormalised weights.
    pub fn weights(&self) -> &[(Action, u16)] {
        &self.policy
    }

    /// Keeps the largest weights. Among equal ones, that of the action which was `played` comes first.
    fn thin(&mut self, entries: usize, played: Action) {
        self.policy.sort_unstable_by_key(|&(action, weight)| (Reverse(weight), action != played, action));
        self.policy.truncate(entries);
        self.policy.sort_unstable();
    }

    fn is_policy_over(&self, mut legal: impl Iterator<Item = Action>) -> bool {
        // Both lists ascend, so one pass over the legal actions also rules out repeats.
        !self.policy.is_empty()
            && self.policy.iter().all(|&(action, weight)| weight > 0 && legal.any(|a| a == action))
    }
}

/// One move of a game.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MoveRecord {
    /// What was played.
    pub action: Action,
    /// The search of the position before it. A random move has none and is not trained on. Nor has chance's outcome.
    pub search: Option<SearchRecord>,
}

impl MoveRecord {
    /// Whether it was searched, but the search gave it no weight, as with a weak opponent's move.
    #[doc(hidden)]
    pub fn is_off_policy(&self) -> bool {
        self.search
            .as_ref()
            .is_some_and(|search| search.policy.iter().all(|&(action, _)| action != self.action))
    }
}

/// A game from its first position to its result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GameRecord {
    /// The game's own text for the first position, unless that is the usual start.
    pub start: Option<String>,
    /// The moves in order.
    pub moves: Vec<MoveRecord>,
    /// The result of a game of two that was resigned or agreed drawn after the last of these moves.
    pub adjudication: Option<Outcome>,
}

impl From<Vec<MoveRecord>> for GameRecord {
    /// A game from the usual start, played to its end.
    fn from(moves: Vec<MoveRecord>) -> Self {
        Self { moves, ..Self::default() }
    }
}

/// Why a record is not a game. Moves count from 1.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum IllegalGame {
    /// The action is not legal, or the game was already over.
    #[error("move {0} is illegal")]
    Move(usize),
    /// The policy is empty, unsorted, or gives weight to an illegal action.
    #[error("the policy at move {0} is not a distribution over the legal moves")]
    Policy(usize),
    /// Chance's outcome comes with a search.
    #[error("move {0} is chance's, and cannot have a policy")]
    SearchedChance(usize),
    /// The moves stop early.
    #[error("the game is unfinished")]
    Unfinished,
    /// The text of its first position cannot be read.
    #[error("its start is not a position: {0}")]
    Start(String),
    /// It has an adjudication although the rules have ended it, or although its returns are more than a result.
    #[error("only an unfinished game for two, without chance or scores, can be adjudicated")]
    Adjudication,
}

impl GameRecord {
    /// The position before the first move.
    pub fn start_position(&self, rules: &Rules) -> Result<Position, IllegalGame> {
        match &self.start {
            Some(text) => rules.parse_position(text).map_err(IllegalGame::Start),
            None => Ok(rules.start()),
        }
    }

    /// What each seat has earned, given the position after the last move.
    pub fn returns(&self, end: &Position) -> Returns {
        self.adjudication.map_or_else(|| end.returns(), Returns::from)
    }

    /// How many positions carry a training target.
    pub fn positions(&self) -> usize {
        self.moves.iter().filter(|step| step.search.is_some()).count()
    }

    /// The most entries in any of its policies.
    pub fn widest_policy(&self) -> usize {
        let searches = self.moves.iter().filter_map(|step| step.search.as_ref());
        searches.map(|search| search.policy.len()).max().unwrap_or(0)
    }

    /// The same game, in which each policy has only its `entries` largest weights.
    #[must_use]
    pub fn thinned(&self, entries: usize) -> Self {
        let mut thinned = self.clone();
        for MoveRecord { action, search } in &mut thinned.moves {
            if let Some(search) = search {
                search.thin(entries, *action);
            }
        }
        thinned
    }

    /// Replays the game, showing each move with the position before it. Returns the final position.
    pub fn replay(
        &self,
        rules: &Rules,
        mut visit: impl FnMut(&Position, &MoveRecord),
    ) -> Result<(Position, Outcome), IllegalGame> {
        let mut position = self.start_position(rules)?;
        for (number, step) in (1..).zip(&self.moves) {
            match position.turn() {
                Turn::Over => return Err(IllegalGame::Move(number)),
                Turn::Chance if step.search.is_some() => return Err(IllegalGame::SearchedChance(number)),
                Turn::Chance | Turn::Seat(_) => {}
            }
            if step.search.as_ref().is_some_and(|search| !search.is_policy_over(position.legal_actions())) {
                return Err(IllegalGame::Policy(number));
            }
            visit(&position, step);
            if !position.play(step.action) {
                return Err(IllegalGame::Move(number));
            }
        }
        match (position.outcome(), self.adjudication) {
            (None, None) => Err(IllegalGame::Unfinished),
            (Some(outcome), None) => Ok((position, outcome)),
            (None, Some(outcome)) if rules.is_minimax() => Ok((position, outcome)),
            (_, Some(_)) => Err(IllegalGame::Adjudication),
        }
    }

    /// Has a batched game compute the positions of all these games side by side. While the result is kept, replaying
    /// one of them computes nothing. For any other game it does nothing.
    #[must_use]
    pub fn prefetch<'a>(rules: &Rules, records: impl IntoIterator<Item = &'a Self>) -> Vec<Position> {
        let mut positions = Vec::new();
        if !rules.is_batched {
            return positions;
        }
        let mut games: Vec<_> =
            records.into_iter().map(|record| (rules.start(), record.moves.iter())).collect();
        while !games.is_empty() {
            games.retain_mut(|(position, moves)| {
                let is_played = moves.next().is_some_and(|step| position.play(step.action));
                positions.push(position.clone());
                is_played
            });
        }
        positions
    }

    /// A game of random moves, each with a target that favours the move played. It stands in for
    /// self-play in benchmarks and tests.
    pub fn random(rules: &Rules, rng: &mut impl rand::RngExt) -> Self {
        let mut position = rules.start();
        let moves = std::iter::from_fn(|| {
            let is_chosen = position.turn() != Turn::Chance;
            let action = position.play_random(rng)?;
            Some(MoveRecord { action, search: is_chosen.then(|| SearchRecord::new(0.0, &[(action, 1.0)])) })
        });
        Self::from(Vec::from_iter(moves))
    }
}
