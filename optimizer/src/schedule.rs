//! The learning rate, the checkpoints' spacing, and how far along a bounded run is.

use spar_api::{Directive, Generation};
use spar_config::Config;
use spar_model::Progress;

/// Annealing ends here and not at zero, so that the last steps still count.
const FINAL_SHARE: f64 = 0.02;

/// The next step's learning rate, as a share of the peak. `done` is the share of a bounded run that has passed.
///
/// ```text
/// decay  = 1 / √(1 + step / decay_steps)
/// anneal = clamp((1 − done) / anneal_share, 0.02, 1)
/// share  = min(decay · anneal, previous share + 1 / warmup_steps)
/// ```
///
/// That is linear warm-up, inverse square root decay, and a linear cooldown at the end of a bounded run. For a cooldown
/// in place of a cosine, see Hägele et al., "Scaling Laws and Compute-Optimal Training Beyond Fixed Training Durations"
/// (2024). Warm-up is a limit on how fast the rate may rise, so it also serves a run that is resumed after annealing.
pub(crate) fn rate_share(config: &Config, progress: Progress, done: f64) -> f64 {
    let training = &config.training;
    let decayed = (1.0 + progress.step as f64 / training.decay_steps as f64).powf(-0.5);
    let annealed = if training.anneal_share > 0.0 { (1.0 - done) / training.anneal_share } else { 1.0 };
    let warmup_limit = progress.rate_share + 1.0 / training.warmup_steps as f64;
    (decayed * annealed.clamp(FINAL_SHARE, 1.0)).min(warmup_limit)
}

/// The share of the run that has passed, by whichever limit is nearest: 0 in an endless run, 1 or more at the end.
pub(crate) fn share_done(
    config: &Config,
    progress: Progress,
    head: Generation,
    directive: &Directive,
) -> f64 {
    let share = |count: u64, limit: u64| if limit == 0 { 0.0 } else { count as f64 / limit as f64 };
    // Games count once they have been trained on. The end itself is reached when there is nothing left to train.
    let allowed = directive.allowance.at(directive.positions).max(1) as f64;
    let trained = ((progress.samples + progress.forfeited) as f64 / allowed).min(0.999);
    let shares = [
        directive.training_time_used.unwrap_or(0.0),
        share(progress.step, config.stop.steps),
        share(head.0.into(), config.stop.generations.into()),
        share(directive.games, config.stop.games).min(1.0) * trained,
    ];
    shares.into_iter().fold(0.0, f64::max)
}

/// The step at which the checkpoint after this one is due: soon at first, and later as learning slows.
pub(crate) fn next_checkpoint(config: &Config, saved_step: u64) -> u64 {
    saved_step + config.checkpoint.min_steps.max((saved_step as f64 * config.checkpoint.growth) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rate at each of `steps` steps, in a run that is bounded by them or endless.
    fn rates(progress: &mut Progress, steps: u64, bounded: bool) -> Vec<f64> {
        let step = |index| {
            let done = if bounded { index as f64 / steps as f64 } else { 0.0 };
            progress.rate_share = rate_share(&Config::default(), *progress, done);
            progress.step += 1;
            progress.rate_share
        };
        (0..steps).map(step).collect()
    }

    #[test]
    fn a_bounded_run_warms_up_holds_and_anneals_and_warms_up_again_when_resumed() {
        let mut progress = Progress::default();
        for _invocation in 0..2 {
            let rates = rates(&mut progress, 1000, true);
            assert!(rates[0] < 0.04 && rates[..90].is_sorted());
            assert!(rates[100] > 0.98 && rates[500] > 0.98);
            assert!((rates[750] - 0.5).abs() < 0.01 && rates[999] <= FINAL_SHARE);
        }
    }

    #[test]
    fn an_endless_run_decays_slowly() {
        assert!((rates(&mut Progress::default(), 150_001, false)[150_000] - 0.5).abs() < 1e-9);
    }

    #[test]
    fn checkpoints_spread_out() {
        assert_eq!([0, 100, 10_000].map(|step| next_checkpoint(&Config::default(), step)), [8, 108, 10_200]);
    }
}
