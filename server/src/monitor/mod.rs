//! Watches a run: takes its readings, names its bottleneck, and raises its alarms.

mod bottleneck;
mod health;
mod learning;
mod readings;
mod stall;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use health::Health;
pub(crate) use learning::learning_alarms;
use spar_protocol::api::{
    Alarm, AlarmKind, Bottleneck, DeviceLoad, Directive, EventKind, Hello, Role, RunState, Work,
};
use stall::Stall;
use tokio::{sync::oneshot, time::timeout};

use crate::{
    error::Result,
    ledger::{Ledger, Place},
    run::Run,
    upkeep::Chore,
};

/// The bottleneck and the devices' loads are judged over this many seconds.
const WINDOW: usize = 30;

/// What the status shows of all this.
#[derive(Clone, Default)]
pub(crate) struct Findings {
    pub alarms: Vec<Alarm>,
    pub bottleneck: Option<Bottleneck>,
    pub devices: Vec<DeviceLoad>,
    pub batch_fill: Option<f64>,
}

fn alarm(kind: AlarmKind, message: impl Into<String>, cause: &str, next_step: &str) -> Alarm {
    Alarm { kind, message: message.into(), cause: cause.into(), next_step: next_step.into() }
}

struct Monitor {
    run: Arc<Run>,
    host: String,
    /// What the server's own processors had done at the last look, and how often its process had fallen back.
    own: (Vec<Work>, u64),
    /// One from each look, oldest first.
    ledgers: VecDeque<Ledger>,
    at_last_reading: Ledger,
    health: Health,
    stall: Stall,
    /// None until it has been judged.
    learning: Option<Vec<Alarm>>,
}

/// Looks once a second, and a last time when `closing` is dropped, since a fault may be what ends the server.
pub(crate) async fn watch(run: Arc<Run>, mut closing: oneshot::Receiver<()>) {
    let mut start = Ledger::default();
    start.positions = run.summary().await.map_or(0, |summary| summary.positions);
    let mut monitor = Monitor {
        host: Hello::new(Role::Inference, "").host,
        own: (run.inference.work().map(|(_, work)| work).collect(), spar_model::fallbacks()),
        ledgers: VecDeque::from([start.clone()]),
        at_last_reading: start,
        health: Health::default(),
        stall: Stall::default(),
        learning: None,
        run: run.clone(),
    };
    let mut chore = Chore::new("watch the run");
    while timeout(Duration::from_secs(1), &mut closing).await.is_err() {
        chore.note(&run, monitor.look().await);
    }
    chore.note(&run, monitor.look().await);
}

impl Monitor {
    /// Counts the server's own work, and returns where every role computes.
    fn take_stock(&mut self, directive: &Directive) -> Vec<(Role, Place)> {
        let (run, fallbacks) = (&self.run, spar_model::fallbacks());
        let mut places = run.roster.places();
        for ((processor, work), last) in run.inference.work().zip(&mut self.own.0) {
            let fallbacks = fallbacks - std::mem::replace(&mut self.own.1, fallbacks);
            let place = Place::new(&self.host, processor);
            run.roster.count(
                Role::Inference,
                &place,
                Work { fallbacks, ..work - std::mem::replace(last, work) },
            );
            places.push((Role::Inference, place));
        }
        let mut ledger = run.roster.ledger(&places.iter().map(|(_, place)| place).collect());
        let previous = self.ledgers.back().expect("it starts with one");
        let is_yielding = run.training_lags(directive.allowance.at(directive.positions));
        let yielded = if is_yielding { ledger.elapsed - previous.elapsed } else { 0.0 };
        ledger.yielding_seconds = previous.yielding_seconds + yielded;
        ledger.positions = directive.positions;
        self.ledgers.push_back(ledger);
        if self.ledgers.len() > WINDOW + 1 {
            self.ledgers.pop_front();
        }
        places
    }

    async fn look(&mut self) -> Result<()> {
        let run = self.run.clone();
        if run.faults.fatal().is_some() {
            return Ok(());
        }
        let directive = run.directive(&run.in_force()).await?;
        let places = self.take_stock(&directive);
        let last = self.ledgers.len() - 1;
        let now = self.ledgers[last].clone();
        let (window, lately) = (now.since(&self.ledgers[0]), now.since(&self.ledgers[last - 1]));
        let is_training = directive.state == RunState::Running && !directive.paused;
        if !is_training {
            self.ledgers.drain(..last);
            self.at_last_reading = now.clone();
        }

        // A reading that cannot be stored must not keep the alarms from being raised.
        let read = self.read(now, &window, directive.games).await;
        let mut alarms = self.health.alarms(&run, &directive, &lately);
        let stall = self.stall.alarm(&run, &directive, &lately, &alarms);
        alarms.extend(stall);
        alarms.extend(self.learning.iter().flatten().cloned());
        let is_disk_low = run.disk().is_some_and(|disk| disk.is_low);
        let bottleneck = bottleneck::find(&window, &places, is_disk_low);
        let findings = Findings {
            alarms: alarms.clone(),
            bottleneck,
            devices: window.loads().collect(),
            batch_fill: window.batch_fill(),
        };
        let before = std::mem::replace(&mut *run.findings.lock(), findings).alarms;
        read.and(self.announce(&before, &alarms).await)
    }

    /// Takes a reading if one is due. They come less often as the run goes on, so that a year has room for them.
    async fn read(&mut self, now: Ledger, window: &Ledger, games: u64) -> Result<()> {
        let (run, done) = (&self.run, now.since(&self.at_last_reading));
        let is_due = done.elapsed >= (run.store.clock.seconds() / 200.0).clamp(2.0, 60.0);
        if is_due {
            self.at_last_reading = now;
            if run.expect_room().is_ok() {
                run.store.add_reading(&readings::take(run, &done, window, games).await?).await?;
            }
        }
        if is_due || self.learning.is_none() {
            self.learning = Some(learning_alarms(&run.store).await?);
        }
        Ok(())
    }

    async fn announce(&self, before: &[Alarm], now: &[Alarm]) -> Result<()> {
        // The message holds figures that move, so an alarm is known by its advice.
        let is_in =
            |list: &[Alarm], alarm: &Alarm| list.iter().any(|other| other.next_step == alarm.next_step);
        for over in before.iter().filter(|alarm| !is_in(now, alarm)) {
            tracing::info!("the alarm {} is over", over.kind);
        }
        let raised: Vec<&Alarm> = now.iter().filter(|alarm| !is_in(before, alarm)).collect();
        raised.iter().for_each(|alarm| tracing::warn!("alarm {}: {alarm}", alarm.kind));
        for alarm in raised {
            self.run.store.record(EventKind::Alarm, &alarm.message).await?;
        }
        Ok(())
    }
}
