//! The monitor's loop, which looks at the run once a second.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use spar_api::{Alarm, Directive, EventKind, Hello, Role, RunState, Work};
use spar_run::learning_alarms;
use tokio::{sync::oneshot, time::timeout};

use super::{
    alarm::RaisedAlarm, bottleneck, health::Health, latest_games::LatestGames, readings, stall::StallDetector,
};
use crate::{
    error::Result,
    maintenance::PeriodicTask,
    run::{Findings, LiveRun},
    workers::{Location, Usage},
};

/// The bottleneck and the devices' loads are judged over this many seconds.
const WINDOW: usize = 30;

struct Monitor {
    run: Arc<LiveRun>,
    /// Each of the server's own processors, with its work as of the last look.
    processors: Vec<(Location, Work)>,
    /// How often a backend in this process had fallen back to fp32, as of the last look.
    fallbacks: u64,
    /// The totals at each of the latest looks, oldest first.
    history: VecDeque<Usage>,
    at_last_reading: Usage,
    latest_games: LatestGames,
    health: Health,
    stall: StallDetector,
    /// The alarms about learning, which are checked with each reading. None before the first check.
    learning: Option<Vec<Alarm>>,
    /// The alarms that were up at the last look.
    raised: Vec<RaisedAlarm>,
}

/// Looks once a second, and a last time when `closing` is dropped, since a fault may be what ends the server.
pub(crate) async fn watch(run: Arc<LiveRun>, mut closing: oneshot::Receiver<()>) {
    let mut start = Usage::default();
    start.positions = run.summary().await.map_or(0, |summary| summary.positions);
    let host = Hello::new(Role::Inference, "").host;
    let mut monitor = Monitor {
        processors: run.inference().work().map(|(name, work)| (Location::new(&host, name), work)).collect(),
        fallbacks: spar_model::fallbacks(),
        history: VecDeque::from([start.clone()]),
        at_last_reading: start,
        latest_games: LatestGames::default(),
        health: Health::default(),
        stall: StallDetector::default(),
        learning: None,
        raised: Vec::new(),
        run: run.clone(),
    };
    let mut task = PeriodicTask::new("watch the run");
    while timeout(Duration::from_secs(1), &mut closing).await.is_err() {
        task.note(&run, monitor.look().await);
    }
    task.note(&run, monitor.look().await);
}

impl Monitor {
    /// Counts the server's own work, and returns where every role computes.
    fn update_usage(&mut self, directive: &Directive) -> Vec<(Role, Location)> {
        let run = &self.run;
        let total_fallbacks = spar_model::fallbacks();
        // They are counted for the whole process, so the first processor is charged with all of them.
        let mut fallbacks = total_fallbacks - self.fallbacks;
        self.fallbacks = total_fallbacks;
        let mut locations = run.workers().locations();
        for ((_, work), (location, last)) in run.inference().work().zip(&mut self.processors) {
            let mut done = Work { fallbacks, ..work - *last };
            spar_worker::sample_machine(&mut done);
            run.workers().count(Role::Inference, location, done);
            *last = work;
            fallbacks = 0;
            locations.push((Role::Inference, location.clone()));
        }
        let mut usage = run.workers().usage(&locations.iter().map(|(_, location)| location).collect());
        let previous = self.history.back().expect("it starts with one");
        let is_yielding = run.training_lags(directive.allowance.at(directive.positions));
        let yielded = if is_yielding { usage.elapsed - previous.elapsed } else { 0.0 };
        usage.yielding_seconds = previous.yielding_seconds + yielded;
        usage.positions = directive.positions;
        self.history.push_back(usage);
        if self.history.len() > WINDOW + 1 {
            self.history.pop_front();
        }
        locations
    }

    async fn look(&mut self) -> Result<()> {
        let run = self.run.clone();
        if run.faults().fatal().is_some() {
            return Ok(());
        }
        let directive = run.directive(&run.active_config()).await?;
        let locations = self.update_usage(&directive);
        let last = self.history.len() - 1;
        let now = self.history[last].clone();
        let window = now.since(&self.history[0]);
        let lately = now.since(&self.history[last - 1]);
        let is_training = directive.state == RunState::Running && !directive.paused;
        if !is_training {
            self.history.drain(..last);
            self.at_last_reading = now.clone();
        }

        // A reading that cannot be stored must not keep the alarms from being raised.
        let read = self.read(now, &window, directive.games).await;
        let mut alarms = self.health.alarms(&run, &directive, &lately);
        let stall = self.stall.alarm(&run, &directive, &lately, &alarms);
        alarms.extend(stall);
        alarms.extend(self.learning.iter().flatten().cloned().map(RaisedAlarm::sole));
        let is_disk_low = run.disk().is_some_and(|disk| disk.is_low);
        let bottleneck = bottleneck::find(&window, &locations, is_disk_low);
        let findings = Findings {
            alarms: alarms.iter().map(|raised| raised.alarm.clone()).collect(),
            bottleneck,
            devices: window.locations.keys().map(|location| window.load(location)).collect(),
            batch_fill: window.batch_fill(),
        };
        run.set_findings(findings);
        let before = std::mem::replace(&mut self.raised, alarms);
        let announced = self.announce(&before, &self.raised).await;
        read.and(announced)
    }

    /// Takes a reading if one is due. The interval grows from 2 to 60 seconds, so that a run of a year stays small.
    async fn read(&mut self, now: Usage, window: &Usage, games: u64) -> Result<()> {
        let run = &self.run;
        let done = now.since(&self.at_last_reading);
        let is_due = done.elapsed >= (run.store().clock.seconds() / 200.0).clamp(2.0, 60.0);
        if is_due {
            self.at_last_reading = now;
            if run.expect_room().is_ok() {
                let figures = readings::take(run, &mut self.latest_games, &done, window, games).await?;
                run.store().add_reading(&figures).await?;
            }
        }
        if is_due || self.learning.is_none() {
            self.learning = Some(learning_alarms(run.store()).await?);
        }
        Ok(())
    }

    /// Logs the alarms that have ended or begun, and records those that have begun as events.
    async fn announce(&self, before: &[RaisedAlarm], now: &[RaisedAlarm]) -> Result<()> {
        let is_in =
            |list: &[RaisedAlarm], raised: &RaisedAlarm| list.iter().any(|other| other.id == raised.id);
        for over in before.iter().filter(|raised| !is_in(now, raised)) {
            tracing::info!("the alarm {} is over", over.alarm.kind);
        }
        let new: Vec<&Alarm> =
            now.iter().filter(|raised| !is_in(before, raised)).map(|raised| &raised.alarm).collect();
        // All are logged first, since recording fails if the database is what they are about.
        for alarm in &new {
            tracing::warn!("alarm {}: {alarm}", alarm.kind);
        }
        for alarm in new {
            self.run.store().record(EventKind::Alarm, &alarm.message).await?;
        }
        Ok(())
    }
}
