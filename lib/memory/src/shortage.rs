//! Refuses a config that does not fit, and finds the setting to blame.

use std::fmt;

use spar_config::{Config, ConfigError};
use spar_model::Shape;

use crate::{Demand, MemoryLimit, Strictness, Workload, bytes::Bytes};

/// A config needs more memory than a process may take.
#[derive(Clone, Debug)]
pub struct Shortage {
    needed_bytes: f64,
    limit: MemoryLimit,
    /// The settings or the flag that cost most, with their values.
    costliest: Option<String>,
    /// The network's size, if that costs most and the run has it already, so that no setting can shrink it.
    stored_network: Option<String>,
}

/// A setting that costs memory, and how to give it the value that it has in another config.
type Costly = (&'static str, fn(&mut Config, &Config));

const COSTLY: [Costly; 11] = [
    ("selfplay.cache", |own, other| own.selfplay.cache = other.selfplay.cache),
    ("selfplay.simulations", |own, other| own.selfplay.simulations = other.selfplay.simulations),
    ("selfplay.games_per_thread", |own, other| {
        own.selfplay.games_per_thread = other.selfplay.games_per_thread
    }),
    ("selfplay.solver_nodes", |own, other| own.selfplay.solver_nodes = other.selfplay.solver_nodes),
    ("training.batch_size", |own, other| own.training.batch_size = other.training.batch_size),
    ("training.precision", |own, other| own.training.precision = other.training.precision),
    ("gate.simulations", |own, other| own.gate.simulations = other.gate.simulations),
    ("ladder.simulations", |own, other| own.ladder.simulations = other.ladder.simulations),
    ("ladder.pairs", |own, other| own.ladder.pairs = other.ladder.pairs),
    ("ladder.baselines", |own, other| own.ladder.baselines.clone_from(&other.ladder.baselines)),
    ("server.max_batch", |own, other| own.server.max_batch = other.server.max_batch),
];

impl Workload {
    /// Fails if the process could not hold the demand.
    pub fn expect_room(&self, demand: Demand<'_>, strictness: Strictness) -> Result<(), Shortage> {
        let exceeded =
            self.limits.iter().filter(|limit| self.need(demand, **limit, strictness) > limit.bytes as f64);
        let Some(&limit) = exceeded.min_by_key(|limit| limit.bytes) else { return Ok(()) };
        let needed_bytes = self.need(demand, limit, Strictness::Peak);
        let mut shortage = Shortage { needed_bytes, limit, costliest: None, stored_network: None };
        self.blame(demand, &mut shortage);
        Err(shortage)
    }

    /// The same for a run that changes to the demand's config. A change that costs nothing more is held only to what
    /// the process is sure to take, so that a run which is short of memory can still be reconfigured.
    pub fn expect_room_for_change(&self, before: &Config, demand: Demand<'_>) -> Result<(), Shortage> {
        let need = |demand, limit| self.need(demand, limit, Strictness::Peak);
        let costs_more =
            self.limits.iter().any(|&limit| need(demand, limit) > need(demand.under(before), limit));
        self.expect_room(demand, if costs_more { Strictness::Peak } else { Strictness::Least })
    }

    /// A sentence on the estimate and on the limit that leaves the least room.
    pub fn describe(&self, demand: Demand<'_>) -> Option<String> {
        let needs = self.limits.iter().map(|&limit| (self.need(demand, limit, Strictness::Peak), limit));
        let (needed, limit) =
            needs.min_by_key(|(needed, limit)| limit.bytes.saturating_sub(*needed as u64))?;
        Some(format!("it needs about {} of memory before it grows, and {limit}", Bytes(needed)))
    }

    /// Finds the setting or flag that would save most if it were reset to its default.
    fn blame(&self, demand: Demand<'_>, shortage: &mut Shortage) {
        let Shortage { needed_bytes, limit, .. } = *shortage;
        let saving = |workload: &Self, demand: Demand<'_>| {
            needed_bytes - workload.need(demand, limit, Strictness::Peak)
        };
        let usual = Config::default();
        let mut savings = Vec::new();
        for (key, copy) in COSTLY {
            let mut config = demand.config.clone();
            copy(&mut config, &usual);
            if let Some((_, value, _)) = demand.config.differences(&config).pop() {
                savings.push((saving(self, demand.under(&config)), format!("{key} = {value}")));
            }
        }
        for (flag, cheaper) in self.cheaper_flags() {
            savings.push((saving(&cheaper, demand), flag));
        }

        let Shape { blocks, channels, value_units, geometry, .. } = demand.shape;
        let network_saving = saving(self, demand.with_shape(usual.shape(geometry)));
        if demand.is_stored {
            let is_costliest = savings.iter().all(|(saved, _)| *saved < network_saving);
            shortage.stored_network = is_costliest.then(|| demand.shape.size());
        } else {
            let settings = format!(
                "network.blocks = {blocks} with network.channels = {channels} and network.value_units = {value_units}"
            );
            savings.push((network_saving, settings));
        }
        let most = savings.into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
        shortage.costliest = most.filter(|(saved, _)| *saved > 0.0).map(|(_, name)| name);
    }

    /// Each flag that costs memory, and the workload with that flag at its lowest.
    fn cheaper_flags(&self) -> Vec<(String, Self)> {
        let mut single = self.clone();
        let mut threads = None;
        if let Some(optimizer) = &mut single.optimizer {
            threads = Some(std::mem::replace(&mut optimizer.threads, 1));
        }
        if let Some(selfplay) = &mut single.selfplay {
            threads = Some(std::mem::replace(&mut selfplay.threads, 1));
        }
        let mut usual_games = self.clone();
        let games = usual_games.selfplay.as_mut().and_then(|selfplay| selfplay.games_per_thread.take());
        let flags = [
            threads.map(|threads| (format!("--threads {threads}"), single)),
            games.map(|games| (format!("--games-per-thread {games}"), usual_games)),
        ];
        flags.into_iter().flatten().collect()
    }
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it would need about {} of memory, and {}; ", Bytes(self.needed_bytes), self.limit)?;
        match (&self.stored_network, &self.costliest) {
            (Some(size), Some(next)) => write!(
                f,
                "the run's {size} network costs most, and then {next}; lower that, give it more memory, or fork a generation with a smaller network"
            ),
            (Some(size), None) => write!(
                f,
                "the run's {size} network costs most; give it more memory, or fork a generation with a smaller network"
            ),
            (None, Some(costliest)) => {
                write!(f, "{costliest} costs most; lower that, or give it more memory")
            }
            (None, None) => f.write_str("give it more memory"),
        }
    }
}

impl From<Shortage> for ConfigError {
    fn from(shortage: Shortage) -> Self {
        Self::new("the run does not fit in this process", shortage.to_string())
    }
}
