//! What the workers are told at each heartbeat.

use spar_api::{Directive, Job, RunState, Strength};
use spar_config::{Config, Follow};

use super::LiveRun;
use crate::{
    error::Result,
    run::state::{ActiveConfig, ControlState},
};

/// A rating with a wider margin than this must exceed `stop.rating` by the excess.
const TRUSTED_MARGIN_ELO: f64 = 200.0;

impl LiveRun {
    pub async fn directive(&self, active: &ActiveConfig) -> Result<Directive> {
        let ActiveConfig { config, revision, allowance } = active;
        // Read before the summary, so that the summary includes whatever the optimizer published before it began to wait.
        let waiting_at =
            self.store().holder(Job::Training).and_then(|id| self.workers.waiting_at_position(id));
        let summary = self.summary().await?;
        let ControlState { paused, stopping, checkpoint_after } = *self.control.lock();
        // A deterministic run ignores the gate's verdict, because the moment at which that arrives varies.
        let is_trusted = config.deterministic || summary.trusts_training;
        let follows_newest = config.selfplay.follow == Follow::Newest && is_trusted;
        let samples_left = allowance.at(summary.positions).saturating_sub(summary.newest.samples);
        let has_trained =
            summary.newest.positions == summary.positions || samples_left < config.training.batch_size as u64;
        // The optimizer may have budget left and nothing to spend it on, such as when its window holds only held-out games.
        let is_waiting = waiting_at == Some(summary.positions);
        // In a deterministic run, self-play and training take turns.
        let is_selfplay_turn = !config.deterministic || has_trained || is_waiting;
        let enough_games = config.stop.games > 0 && summary.games >= config.stop.games;
        let has_room = self.disk().is_none_or(|disk| !disk.is_low);
        // Within `--time`, self-play does not wait for the last weights' gate and rating. A resumed run trains on these games.
        let is_closing = summary.state == RunState::Finishing && self.time_limit.is_some();
        let wants_games = (summary.state == RunState::Running || is_closing)
            && !enough_games
            && has_room
            && !paused
            && !stopping
            && !self.training_lags(allowance.at(summary.positions))
            && is_selfplay_turn;
        Ok(Directive {
            state: summary.state,
            config_revision: *revision,
            seconds: self.store().clock.seconds(),
            games: summary.games,
            positions: summary.positions,
            allowance: *allowance,
            newest: summary.newest.generation,
            selfplay: wants_games.then(|| if follows_newest { summary.head() } else { summary.champion }),
            to_rate: summary.to_rate().filter(|_| !paused),
            end_training: stopping
                || summary
                    .strength
                    .as_ref()
                    .is_some_and(|strength| is_goal(config, self.rules().players(), strength)),
            paused,
            checkpoint_after,
            max_weights: self.max_weights(active),
            training_time_used: self
                .time_limit
                .map(|time_limit| time_limit.training_time_used(self.workers.closing_seconds())),
            seconds_left: self.time_limit.map(|time_limit| time_limit.seconds_left()),
            inference_servers: self.workers.inference_fingerprint(),
            next_heartbeat_ms: self.workers.heartbeat_ms(),
        })
    }

    /// The weights of the largest network that the server and its workers can all hold, if the run's could outgrow it.
    pub(super) fn max_weights(&self, active: &ActiveConfig) -> Option<u64> {
        let is_serving = self.inference.work().any(|(_, work)| work.requests > 0);
        let own = self.memory.max_weights(&self.view, active, is_serving);
        own.into_iter().chain(self.workers.max_weights()).min()
    }

    /// Whether `allowed_samples` is further ahead of training than the optimizer accepts, so that self-play should
    /// pause. Only the holder of the lease counts, so an optimizer that has died or hung does not hold self-play
    /// up.
    pub fn training_lags(&self, allowed_samples: u64) -> bool {
        let optimizer = self.store().holder(Job::Training);
        optimizer.and_then(|id| self.workers.pause_threshold(id)).is_some_and(|limit| allowed_samples > limit)
    }
}

/// Whether the champion has reached `stop.rating`, or `stop.score` against `stop.opponent`.
fn is_goal(config: &Config, seats: usize, strength: &Strength) -> bool {
    let stop = &config.stop;
    let games = spar_rating::games_per_pair(seats) * u64::from(config.goal_pairs());
    let versus = strength.against.iter().find(|versus| versus.name == stop.opponent && versus.games >= games);
    // A champion's first few games may give it any rating.
    let doubt = (strength.margin_among_runs.unwrap_or(0.0) - TRUSTED_MARGIN_ELO).max(0.0);
    (stop.rating > 0.0 && strength.elo.is_some_and(|elo| elo.value - doubt >= stop.rating))
        || versus.and_then(|versus| versus.score).is_some_and(|score| score.value >= stop.score)
}
