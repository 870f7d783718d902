//! The defaults on a CPU that follow from a game's [`Probe`] and from the time that its run is given.
//!
//! The base defaults suit a game of about 60 moves, with rules that cost nothing, that trains for a minute or two or
//! without end. Each rule here departs from them only where a game or a run is far from that.

use std::{num::NonZero, thread::available_parallelism, time::Duration};

use spar_encoding::Geometry;
use spar_model::Shape;
use toml::Value;

use crate::{Config, Probe, Source, probe::multiply_adds};

/// The settings that [`fit`] may give.
pub(crate) const FITTED_KEYS: [&str; 6] = [
    "selfplay.simulations",
    "gumbel.root_moves",
    "network.blocks",
    "network.channels",
    "replay.min_positions",
    "replay.reuse",
];

/// What the search adds to each evaluation.
const SEARCH_SECONDS: f64 = 2e-6;
/// A training sample costs about as much as this many evaluations.
const EVALUATIONS_PER_SAMPLE: f64 = 4.5;
/// Rules that take longer than this for a move may be slow enough to change the defaults. Those in Rust seldom do.
const SLOW_MOVE_SECONDS: f64 = 20e-6;
/// A run that would play fewer games than this gets half the simulations.
const FEW_GAMES: f64 = 1000.0;
/// The replay window holds at least this many games, or else it would show the network too few results.
const LEAST_WINDOW_GAMES: f64 = 100.0;
/// A run with a time limit starts with the largest network for which it will train this share of the samples at which that
/// network would grow. A network that has its size from the start ends up stronger than one that grows to it.
const TRAINED_SHARE: f64 = 1.0 / 3.0;

/// A run's time, multiplied by the cores that it can use: this machine's, or fewer if it has fewer `threads`.
pub fn core_time(time: Duration, threads: Option<usize>) -> Duration {
    /// A training step cannot be divided among more cores than about this, and training is what a large network lacks.
    const MOST_CORES: usize = 8;
    let cores = available_parallelism().map_or(1, NonZero::get).min(threads.unwrap_or(usize::MAX));
    time * cores.min(MOST_CORES) as u32
}

/// The means of a run.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// Its time multiplied by the cores, if it has a limit.
    pub core_seconds: Option<f64>,
    /// The rate at which a core runs a network.
    pub multiply_adds_per_second: f64,
}

/// The settings that should replace those of `base`, other than any that the user or the game has given.
pub(crate) fn fit(
    base: &Config,
    geometry: Geometry,
    probe: Probe,
    budget: Budget,
    is_given: &dyn Fn(&str) -> bool,
) -> Source {
    let mut fitted = Source::default();
    let mut choose = |key: &str, value: Value| {
        if !is_given(key) {
            fitted.assign("defaults", key, value);
        }
    };
    let mut simulations = base.selfplay.simulations;
    let mut shape = base.shape(geometry);
    let move_seconds = if probe.move_seconds > SLOW_MOVE_SECONDS { probe.move_seconds } else { 0.0 };
    let evaluation_seconds = |shape| multiply_adds(shape) / budget.multiply_adds_per_second + SEARCH_SECONDS;
    // The positions that the run will play and train on, unless it has no limit.
    let positions = |simulations: u32, shape: Shape| {
        let search_seconds = f64::from(simulations) * (move_seconds + evaluation_seconds(shape));
        let training_seconds = base.replay.reuse * EVALUATIONS_PER_SAMPLE * evaluation_seconds(shape);
        Some(budget.core_seconds? / (search_seconds + training_seconds))
    };

    let has_few_games =
        positions(simulations, shape).is_some_and(|positions| positions / probe.decisions < FEW_GAMES);
    if has_few_games && !is_given("selfplay.simulations") {
        simulations = (simulations / 2).max(2);
        choose("selfplay.simulations", Value::from(simulations));
        // With a root move for each simulation, the search would never look beyond the root's children.
        choose("gumbel.root_moves", Value::from(base.gumbel.root_moves.min(simulations / 2).max(2)));
    }

    let least_window = (LEAST_WINDOW_GAMES * probe.decisions / 1000.0).round() as i64 * 1000;
    if least_window > base.replay.min_positions as i64 {
        choose("replay.min_positions", Value::from(least_window.min(base.replay.max_positions as i64)));
    }
    if shape.is_module() {
        return fitted;
    }

    let has_size = base.network.growth == 0.0 || is_given("network.blocks") || is_given("network.channels");
    while let Some(next) = base.next_shape(shape, u64::MAX).filter(|_| !has_size) {
        let needed_samples = TRAINED_SHARE * base.network.growth * next.weight_count() as f64;
        let can_be_trained = positions(simulations, next)
            .is_some_and(|positions| positions * base.replay.reuse >= needed_samples);
        // Beside slow rules a larger network costs little, and learns more from each game.
        let is_nearly_free = evaluation_seconds(next) < move_seconds / 8.0;
        if !can_be_trained && !is_nearly_free {
            break;
        }
        shape = next;
    }
    choose("network.blocks", Value::from(shape.blocks as i64));
    choose("network.channels", Value::from(shape.channels as i64));

    // Where games are dear beside training, each is worth training on more often.
    if move_seconds > EVALUATIONS_PER_SAMPLE * evaluation_seconds(shape) {
        choose("replay.reuse", Value::from(1.5 * base.replay.reuse));
    }
    fitted
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUICK_GAME: Probe = Probe { decisions: 60.0, branching: 12, move_seconds: 2e-7 };

    /// The simulations, the blocks and the channels, the least window, and the reuse.
    fn fitted(probe: Probe, core_seconds: Option<f64>) -> (u32, [usize; 2], u64, f64) {
        let base = Config::default();
        let source = fit(
            &base,
            Geometry::placement(8, 8, 8),
            probe,
            Budget { core_seconds, multiply_adds_per_second: 6e11 },
            &|_| false,
        );
        let Config { selfplay, network, replay, .. } = source.apply(base).unwrap();
        (selfplay.simulations, [network.blocks, network.channels], replay.min_positions, replay.reuse)
    }

    #[test]
    fn a_quick_game_keeps_the_base_defaults_in_a_short_run_and_in_an_endless_one() {
        for core_seconds in [None, Some(120.0)] {
            assert_eq!(fitted(QUICK_GAME, core_seconds), (16, [2, 32], 8000, 4.0));
        }
    }

    #[test]
    fn a_longer_run_starts_with_a_larger_network_up_to_the_largest_allowed() {
        let sizes = [600.0, 2400.0, 7200.0, 1e6].map(|core_seconds| fitted(QUICK_GAME, Some(core_seconds)).1);
        assert_eq!(sizes, [[4, 32], [4, 48], [4, 64], [8, 96]]);
    }

    #[test]
    fn slow_rules_get_a_larger_network_and_more_training_and_in_a_short_run_fewer_simulations() {
        let slow = Probe { move_seconds: 2e-4, ..QUICK_GAME };
        assert_eq!(fitted(slow, Some(1200.0)), (16, [4, 48], 8000, 6.0));
        assert_eq!(fitted(slow, Some(120.0)), (8, [4, 48], 8000, 6.0));
    }

    #[test]
    fn a_long_game_gets_a_larger_window() {
        assert_eq!(fitted(Probe { decisions: 400.0, ..QUICK_GAME }, None), (16, [2, 32], 40_000, 4.0));
    }
}
