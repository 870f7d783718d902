//! Feature negotiation, which keeps a worker of an older release out of a run that it would get wrong.
//!
//! A worker ignores the settings and the fields that it does not know. That lets releases be mixed, but is unsafe where
//! the run depends on them. So a worker lists its features when it joins, and the server refuses one that lacks any
//! that the run needs. To add a feature, give [`Feature`] a variant and say in `is_required` when it is needed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use spar_config::{Architecture, Config};
use spar_games::Rules;
use strum::VariantArray;

use crate::Role;

/// An ability that the workers of some release lack. Those of spar 0.1.0 have none of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Feature {
    /// The optimizer stops the network's growth at [`Directive::max_weights`](crate::Directive::max_weights). One that
    /// does not would publish a network for which the server or another worker has no memory.
    WeightCap,
    /// The worker knows games with chance, scores, options, other inputs than bit planes, or other than two players.
    GeneralGames,
    /// The worker can run and train the architecture `mlp`.
    Mlp,
    /// The worker's Gumbel search applies `gumbel.prior_temperature`.
    PriorTemperature,
    /// The worker knows of Python's games and modules, and says so itself if it lacks their code.
    Python,
    /// The worker ends training games as `[adjudication]` says, and trains on such games.
    Adjudication,
}

/// The facts about a run that decide which features its workers need.
#[derive(Clone, Copy)]
pub struct RunProfile<'a> {
    /// The config in force.
    pub config: &'a Config,
    /// The run's game.
    pub rules: &'a Rules,
    /// The cap that memory puts on the network's size, as in [`Directive`](crate::Directive).
    pub max_weights: Option<u64>,
}

impl Feature {
    /// Why a run needs it.
    fn reason(self) -> &'static str {
        match self {
            Self::WeightCap => "memory caps the network's growth",
            Self::GeneralGames => "the game may have chance, scores, options or other than two players",
            Self::Mlp => "the network is an mlp",
            Self::PriorTemperature => "gumbel.prior_temperature is not 1",
            Self::Python => "the game or the network is written in Python",
            Self::Adjudication => "training games may be resigned or agreed drawn",
        }
    }

    fn is_required(self, role: Role, run: RunProfile<'_>) -> bool {
        match self {
            Self::WeightCap => role == Role::Optimizer && run.max_weights.is_some(),
            Self::GeneralGames => run.rules.is_general,
            Self::Mlp => run.config.network.architecture == Architecture::Mlp,
            Self::Python => {
                run.rules.is_in_python() || run.config.network.architecture == Architecture::Module
            }
            Self::Adjudication => {
                matches!(role, Role::SelfPlay | Role::Optimizer)
                    && run.config.adjudication.applies_to(run.rules)
            }
            Self::PriorTemperature => {
                matches!(role, Role::SelfPlay | Role::Evaluator) && run.config.gumbel.prior_temperature != 1.0
            }
        }
    }
}

/// A set of features by name. It holds names rather than [`Feature`]s, so that those of a newer release are kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Features(BTreeSet<String>);

impl Features {
    /// Every feature of this build.
    pub fn supported() -> Self {
        Self(Feature::VARIANTS.iter().map(Feature::to_string).collect())
    }

    /// The features that a worker needs in order to take this role in this run.
    pub fn required(role: Role, run: RunProfile<'_>) -> Self {
        let required = Feature::VARIANTS.iter().filter(|feature| feature.is_required(role, run));
        Self(required.map(Feature::to_string).collect())
    }

    /// Fails, with the names of those that are missing, unless this set has all of `required`.
    pub fn expect_all(&self, required: &Self) -> Result<(), MissingFeatures> {
        let describe = |name: &String| match Feature::VARIANTS.iter().find(|known| known.to_string() == *name)
        {
            Some(feature) => format!("{name:?} ({})", feature.reason()),
            None => format!("{name:?}"),
        };
        let missing: Vec<String> = required.0.difference(&self.0).map(describe).collect();
        if missing.is_empty() { Ok(()) } else { Err(MissingFeatures(missing.join(", "))) }
    }
}

/// A worker lacks features that its run needs.
#[derive(Debug, thiserror::Error)]
#[error("this run needs features that the worker lacks: {0}; upgrade the worker to the server's release")]
pub struct MissingFeatures(String);
