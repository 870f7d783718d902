//! What the workers are told at each heartbeat.

use spar_protocol::{
    Config,
    api::{Directive, Job, RunState, Strength},
    config::Follow,
};

use crate::{
    control::Orders,
    error::Result,
    run::{InForce, Run},
};

impl Run {
    pub async fn directive(&self, in_force: &InForce) -> Result<Directive> {
        let InForce { config, revision, allowance } = in_force;
        // Before the summary, which then has the generation that the optimizer saved before it began to wait.
        let waiting_at = self.store.holder(Job::Training).and_then(|id| self.roster.waiting_at_position(id));
        let summary = self.summary().await?;
        let Orders { paused, stopping, checkpoint_after } = *self.orders.lock();
        // When the gate's verdict comes is a matter of timing.
        let is_trusted = config.deterministic || summary.trusts_training;
        let follows_newest = config.selfplay.follow == Follow::Newest && is_trusted;
        let credit = allowance.at(summary.positions).saturating_sub(summary.newest.samples);
        let has_trained =
            summary.newest.positions == summary.positions || credit < config.training.batch_size as u64;
        // The optimizer may have credit and nothing to spend it on, such as when its window holds only held-out games.
        let is_waiting = waiting_at == Some(summary.positions);
        let is_its_turn = !config.deterministic || has_trained || is_waiting;
        let enough_games = (1..=summary.games).contains(&config.stop.games);
        let has_room = self.disk().is_none_or(|disk| !disk.is_low);
        let wants_games = summary.state == RunState::Running
            && !enough_games
            && has_room
            && !paused
            && !stopping
            && !self.training_lags(allowance.at(summary.positions))
            && is_its_turn;
        Ok(Directive {
            state: summary.state,
            config_revision: *revision,
            games: summary.games,
            positions: summary.positions,
            allowance: *allowance,
            newest: summary.newest.generation,
            selfplay: wants_games.then(|| if follows_newest { summary.head() } else { summary.champion }),
            to_rate: summary.to_rate().filter(|_| !paused),
            end_training: stopping
                || summary.strength.as_ref().is_some_and(|strength| is_goal(config, strength)),
            paused,
            checkpoint_after,
            max_weights: self.max_weights(in_force),
            training_time_used: self
                .budget
                .map(|budget| budget.training_time_used(self.roster.closing_seconds())),
            seconds_left: self.budget.map(|budget| budget.seconds_left()),
            inference_servers: self.roster.inference_fingerprint(),
            next_heartbeat_ms: self.roster.heartbeat_ms(),
        })
    }

    /// Whether so many allowed samples are more than training can catch up with. Only the holder of the lease is
    /// heeded, so an optimizer that has died or hung does not hold self-play up.
    pub fn training_lags(&self, allowed_samples: u64) -> bool {
        let optimizer = self.store.holder(Job::Training);
        optimizer.and_then(|id| self.roster.pause_threshold(id)).is_some_and(|limit| allowed_samples > limit)
    }
}

fn is_goal(config: &Config, strength: &Strength) -> bool {
    let (stop, games) = (&config.stop, 2 * u64::from(config.goal_pairs()));
    let versus = strength.against.iter().find(|versus| versus.name == stop.opponent && versus.games >= games);
    (stop.rating > 0.0 && strength.elo.is_some_and(|elo| elo.value >= stop.rating))
        || versus.and_then(|versus| versus.score).is_some_and(|score| score.value >= stop.score)
}
