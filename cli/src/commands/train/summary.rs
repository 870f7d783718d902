//! What `spar train` says before and after it trains.

use spar_api::TimeSpent;
use spar_config::{Config, Hardware, Probe};
use spar_run::RunDir;
use spar_server::Plan;
use spar_worker::Cores;

/// How the cores' time was divided, as in `self-play 62%, training 30%, evaluation 6%, idle or other 2%`.
pub fn shares(spent: &TimeSpent, cores: &Cores) -> String {
    let busy = spent.selfplay + spent.training + spent.evaluation;
    // `--threads` may name more cores than there are.
    let cores = cores.total().min(Cores::new(None).total());
    // A GPU's time and that of other hosts' workers can add up to more than these cores have.
    let total = (spent.elapsed * cores as f64).max(busy);
    let parts = [
        ("self-play", spent.selfplay),
        ("training", spent.training),
        ("evaluation", spent.evaluation),
        ("idle or other", total - busy),
    ];
    parts.map(|(name, seconds)| format!("{name} {:.0}%", 100.0 * seconds / total)).join(", ")
}

/// The lines that say what is about to run.
pub fn describe(plan: &Plan, cores: &Cores) -> Vec<String> {
    let config = &plan.run.config;
    let verb = if plan.run.has_trained { "resuming" } else { "starting" };
    let first_shape = config.shape(plan.run.game.rules.geometry);
    let shape = RunDir::new(&plan.run.dir).network().unwrap_or(first_shape);
    let largest = config.largest_shape(shape.geometry).covering(shape);
    let growth = if largest == shape {
        String::new()
    } else {
        format!(" that grows towards {}x{}", largest.blocks, largest.channels)
    };
    let counts = [
        (config.stop.games, "games"),
        (config.stop.steps, "steps"),
        (config.stop.generations.into(), "generations"),
    ];
    let mut limits = Vec::new();
    if let Some((_, time)) = plan.time {
        limits.push(humantime::format_duration(time).to_string());
    }
    for (limit, unit) in counts {
        if limit > 0 {
            limits.push(format!("{limit} {unit}"));
        }
    }
    if config.stop.rating > 0.0 {
        limits.push(format!("{} Elo", config.stop.rating));
    }
    if !config.stop.opponent.is_empty() {
        limits.push(format!("a score of {} against {}", config.stop.score, config.stop.opponent));
    }
    let until = if limits.is_empty() {
        "until interrupted".into()
    } else {
        format!("for at most {}", limits.join(" or "))
    };
    let is_fitted = plan.run.previous.is_none() && plan.processors.hardware() == Hardware::Cpu;
    let changes = plan.run.previous.iter().flat_map(|previous| previous.differences(config));
    [
        format!("{verb} {:?}: {}, {until}", plan.run.dir, config.game),
        format!("a {} network{growth}, on {}, with {} cores", shape.size(), plan.processors, cores.total()),
    ]
    .into_iter()
    .chain(is_fitted.then(|| describe_fit(plan)))
    .chain(plan.describe_memory())
    .chain(changes.map(|(key, old, new)| format!("{key} changes from {old} to {new}")))
    .collect()
}

/// What the probe found, and the settings that may follow from it.
fn describe_fit(plan: &Plan) -> String {
    let Config { selfplay, replay, .. } = &plan.run.config;
    format!(
        "random play has {}; starting with {} simulations, a window of at least {} positions and a reuse of {}",
        Probe::of(&plan.run.game),
        selfplay.simulations,
        replay.min_positions,
        replay.reuse
    )
}

#[cfg(test)]
mod tests {
    use std::num::NonZero;

    use super::*;

    #[test]
    fn threads_beyond_the_cores_are_not_idle_cores() {
        let selfplay = Cores::new(None).total() as f64;
        let spent = TimeSpent { elapsed: 1.0, selfplay, ..TimeSpent::default() };
        assert!(shares(&spent, &Cores::new(Some(NonZero::<u16>::MAX))).starts_with("self-play 100%"));
    }
}
