//! A live run's status: what is stored, with what only the server knows.

use spar_api::{Job, Rates, Role, RunState, Status};

use super::LiveRun;
use crate::{
    error::Result,
    run::state::{ControlState, Findings},
};

impl LiveRun {
    pub fn set_findings(&self, findings: Findings) {
        *self.findings.lock() = findings;
    }

    /// Self-play's simulations a move once the run has so many positions, within what its workers have memory for.
    pub fn simulations(&self, positions: u64) -> u32 {
        let wanted = self.active_config().config.simulations(positions);
        self.workers.max_simulations().map_or(wanted, |most| wanted.min(most))
    }

    pub async fn status(&self) -> Result<Status> {
        let summary = self.summary().await?;
        let network = summary.network(self.dir());
        let status = summary.status(&self.name, &self.active_config().config, self.store().clock.seconds());
        let workers = self.workers.live();
        let mut rates = Rates::default();
        for worker in workers.iter().filter(|worker| matches!(worker.role, Role::SelfPlay | Role::Optimizer))
        {
            rates.evaluations += worker.rates.evaluations;
            rates.cached += worker.rates.cached;
            rates.busy += worker.rates.busy;
            rates.games += worker.rates.games;
            rates.samples += worker.rates.samples;
        }
        let optimizer = self.store().holder(Job::Training).filter(|_| status.state == RunState::Running);
        let state = match (status.state, *self.control.lock()) {
            (RunState::Running, ControlState { stopping: true, .. }) => RunState::Finishing,
            (RunState::Running, ControlState { paused: true, .. }) => RunState::Paused,
            (state, _) => state,
        };
        let Findings { alarms, bottleneck, devices, batch_fill } = self.findings.lock().clone();
        Ok(Status {
            state,
            network,
            simulations: Some(self.simulations(status.positions)),
            reuse: self.store().reuse(status.generation).await?,
            alarms,
            bottleneck: bottleneck.filter(|_| state == RunState::Running),
            devices,
            batch_fill,
            ranks: optimizer.map_or(0, |optimizer| self.workers.ranks(optimizer)),
            disk: self.disk(),
            seconds_left: self.time_limit.map(|time_limit| time_limit.seconds_left()),
            rates,
            time: Some(self.workers.time_spent()),
            workers,
            ..status
        })
    }
}
