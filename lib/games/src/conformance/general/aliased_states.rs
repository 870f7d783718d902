//! Whether the observation says all that matters: aliased states, which have the same observation, must play alike.
//!
//! If they do not, the state holds something that the network cannot see. Where even their text is the same, people
//! cannot see it either, so it is a seed or the order of a deck. Observing that would teach the network to cheat.

use std::collections::HashMap;

use super::{
    GeneralFault, Reached,
    inputs::{Observed, hash},
    successors,
};
use crate::{
    Action, Position, Turn,
    conformance::{
        fault::{Fault, FaultKind, catch_panic},
        lines,
    },
    definition::Definition,
    rules::BoxedDefinition,
};

/// Bounds the memory, at a state and a line each.
const MAX_POSITIONS: usize = 50_000;

pub(super) struct AliasedStates<'a> {
    game: &'a BoxedDefinition,
    kept: Vec<Reached>,
    /// The index of the first position with each hash of an observation.
    by_observation: HashMap<u64, usize>,
    /// The same for each hash of an observation and a text.
    by_appearance: HashMap<u64, usize>,
    /// The first aliased states that play differently and have different texts. Hidden randomness causes those too, so they are
    /// reported only if no later ones prove it.
    omission: Option<Fault>,
}

impl<'a> AliasedStates<'a> {
    pub fn new(game: &'a BoxedDefinition) -> Self {
        Self {
            game,
            kept: Vec::new(),
            by_observation: HashMap::new(),
            by_appearance: HashMap::new(),
            omission: None,
        }
    }

    /// Compares the position after `line` with its earlier aliases, and remembers it if it is the first of its kind.
    pub fn add(&mut self, position: &Position, line: &[Action]) -> Result<(), Fault> {
        catch_panic(|| self.compare_and_keep(position, line)).map_err(|kind| kind.after(line))
    }

    pub fn finish(self) -> Result<(), Fault> {
        self.omission.map_or(Ok(()), Err)
    }

    fn compare_and_keep(&mut self, position: &Position, line: &[Action]) -> Result<(), FaultKind> {
        let Some(observed) = Observed::of(position, self.game.spec().geometry) else { return Ok(()) };
        let observation = hash(observed.words());
        let appearance = hash((observation, observed.seat, position.turn(), position.text()));
        if let Some(&alias) = self.by_appearance.get(&appearance) {
            return match self.difference(position, alias) {
                Some(difference) => {
                    Err(GeneralFault::HiddenState { alias: self.moves_to(alias), difference }.into())
                }
                None => Ok(()),
            };
        }
        if let Some(&alias) = self.by_observation.get(&observation) {
            if (position.turn() == Turn::Chance) != (self.kept[alias].0.turn() == Turn::Chance) {
                return Err(GeneralFault::AfterstateLikeDecision { alias: self.moves_to(alias) }.into());
            }
            if self.omission.is_none()
                && let Some(difference) = self.difference(position, alias)
            {
                let fault = GeneralFault::IncompleteObservation { alias: self.moves_to(alias), difference };
                self.omission = Some(FaultKind::from(fault).after(line));
            }
        }
        if self.kept.len() < MAX_POSITIONS {
            self.by_observation.entry(observation).or_insert(self.kept.len());
            self.by_appearance.insert(appearance, self.kept.len());
            self.kept.push((position.clone(), line.to_vec()));
        }
        Ok(())
    }

    fn difference(&self, position: &Position, alias: usize) -> Option<String> {
        successors::difference(position, &self.kept[alias].0, self.game.spec().geometry)
    }

    fn moves_to(&self, alias: usize) -> String {
        lines::action_names(self.game, &self.kept[alias].1).join(" ")
    }
}
