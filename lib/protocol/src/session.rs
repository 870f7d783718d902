//! A worker's membership of a run: joining, heartbeats, leases and leaving.

use std::{
    panic, thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use spar_search::{GameKind, Registry};

use crate::{
    Client, ClientError, Config, Cores, Endpoint, Stop,
    api::{Directive, Epoch, Hello, Job, RunState, Tenure, Welcome, Work, WorkerId},
    health,
    memory::Caps,
    process::MEMBERSHIP,
    spread::Spread,
};

/// A worker's view of the run that it has joined, kept fresh by a background thread.
pub struct Session {
    /// The id that the server issued.
    pub worker: WorkerId,
    /// The run's id.
    pub run: String,
    /// The run's config.
    pub config: Config,
    /// The run's game.
    pub game: GameKind,
    /// How far its memory can follow the run, if it said what it holds.
    pub caps: Option<Caps>,
    /// Retries until `halt` is set.
    pub client: Client,
    /// Set when the role should save and return: on a signal, at the end of the run, or for a new config.
    pub halt: Stop,
    pub(crate) spread: Spread,
    config_revision: u32,
    directive: Mutex<Directive>,
    work: Mutex<Work>,
    /// The process's count when it joined.
    earlier_fallbacks: u64,
}

impl Session {
    /// Joins the run, waiting for the server if need be, and calls `work`; again whenever the config changes, or
    /// the run has moved on beneath it.
    /// Returns once the run has finished or `stop` is set.
    pub fn serve(
        server: &Endpoint,
        mut hello: Hello,
        registry: &Registry,
        stop: &Stop,
        mut work: impl FnMut(&Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        hello.games =
            registry.games().map(|game| (game.rules.name.to_owned(), game.rules.geometry)).collect();
        let mut client = Client::new(server, stop)?;
        while !stop.is_set() {
            let mut welcome: Welcome = match client.post("workers", &hello) {
                Err(ClientError::Unavailable(_)) => break,
                welcome => welcome?,
            };
            let game = registry.get(&welcome.config.game)?;
            let caps = welcome.fit(&hello, &game).inspect_err(|_| {
                let _ = client.delete(&format!("workers/{}", welcome.worker));
            })?;
            let Welcome { worker, run, config, directive, .. } = welcome;
            tracing::info!(target: MEMBERSHIP, "joined {server} as worker {worker}, for {} in {}", hello.role, config.game);
            client = client.for_run(&run, stop);
            let halt = stop.child();
            let own_client = client.clone().for_run(&run, &halt);
            let session = Self {
                worker,
                game,
                caps,
                config,
                run,
                spread: Spread::new(&own_client, &halt),
                client: own_client,
                halt,
                config_revision: directive.config_revision,
                directive: Mutex::new(directive),
                work: Mutex::new(Work {
                    cores: Cores::new(None).total() as u32,
                    max_weights: caps.and_then(|caps| caps.weights),
                    ..Work::default()
                }),
                earlier_fallbacks: spar_model::fallbacks(),
            };
            match session.run(&mut work) {
                // A worker that was cut off for long may come back asking for a model that has been pruned.
                Err(error) if error.downcast_ref().is_some_and(ClientError::is_stale) => {
                    tracing::warn!("joining again: {error}");
                    stop.sleep(Duration::from_millis(200));
                }
                worked => worked?,
            }
            if session.directive().state == RunState::Finished {
                tracing::info!(target: MEMBERSHIP, "the run has finished");
                break;
            }
        }
        Ok(())
    }

    fn run(&self, work: &mut impl FnMut(&Self) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let (worked, beat) = thread::scope(|scope| {
            let heart = scope.spawn(|| self.beat());
            let halt = self.halt.on_drop();
            let worked = work(self);
            drop(halt);
            (worked, heart.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
        });
        // The last counts may say why it failed.
        if worked.is_err() && beat.is_ok() {
            let _ = self.refresh();
        }
        // Leaving frees this worker's leases at once. If the server misses it, they expire.
        let _ = self.client.delete(&format!("workers/{}", self.worker));
        Self::first_cause([beat.map_err(Into::into), worked])
    }

    /// The first real failure among the results of threads that halt together. A request that was given up
    /// because of the halt is none.
    pub fn first_cause(results: impl IntoIterator<Item = anyhow::Result<()>>) -> anyhow::Result<()> {
        let cut_off =
            |error: &anyhow::Error| matches!(error.downcast_ref(), Some(ClientError::Unavailable(_)));
        results.into_iter().filter_map(Result::err).find(|error| !cut_off(error)).map_or(Ok(()), Err)
    }

    fn beat(&self) -> Result<(), ClientError> {
        let (_halt, mut inference_servers) = (self.halt.on_drop(), 0);
        while !self.halt.sleep(Duration::from_millis(self.directive().next_heartbeat_ms)) {
            let latest = self.refresh()?.inference_servers;
            health::note_contact();
            if std::mem::replace(&mut inference_servers, latest) != latest {
                self.spread.set_others(self.client.get("inference-servers")?);
            }
        }
        Ok(())
    }

    /// Sends a heartbeat now, and halts if the run has finished or its config has changed.
    pub fn refresh(&self) -> Result<Directive, ClientError> {
        let fresh: Directive =
            self.client.post(&format!("workers/{}/heartbeat", self.worker), &self.work())?;
        *self.directive.lock() = fresh;
        if fresh.state == RunState::Finished || fresh.config_revision != self.config_revision {
            self.halt.set();
        }
        Ok(fresh)
    }

    /// What the server said last.
    pub fn directive(&self) -> Directive {
        *self.directive.lock()
    }

    /// Adds to the work that heartbeats report.
    pub fn count(&self, add: impl FnOnce(&mut Work)) {
        add(&mut self.work.lock());
    }

    /// The work done since joining.
    pub fn work(&self) -> Work {
        Work { fallbacks: spar_model::fallbacks() - self.earlier_fallbacks, ..*self.work.lock() }
    }

    /// Does a job again and again until the session halts, claiming it afresh whenever its lease is lost.
    pub fn work_on<T: DeserializeOwned>(
        &self,
        job: Job,
        mut work: impl FnMut(T) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        while !self.halt.is_set() {
            // There is no job while another worker holds the lease, or while there is nothing to do.
            let claimed =
                self.client.post::<Option<T>>(&format!("workers/{}/jobs/{job}", self.worker), &())?;
            if claimed.is_some() {
                // The server may have restarted since the last heartbeat, with another config or another clock.
                self.refresh()?;
            }
            match claimed.filter(|_| !self.halt.is_set()).map(&mut work) {
                Some(Ok(())) => continue,
                Some(Err(error)) if error.downcast_ref().is_some_and(ClientError::is_stale) => {
                    tracing::warn!("claiming the {job} job again: {error}");
                }
                Some(Err(error)) => return Err(error),
                None => {}
            }
            self.halt.sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    /// The lease that a claim granted.
    pub fn lease(&self, job: Job, epoch: Epoch) -> Lease<'_> {
        Lease { session: self, job, epoch, renewed: Instant::now() }
    }
}

/// A held lease. The thread that does the work renews it, so a worker that hangs loses it.
pub struct Lease<'a> {
    session: &'a Session,
    job: Job,
    /// To be sent with every write.
    pub epoch: Epoch,
    renewed: Instant,
}

impl Lease<'_> {
    /// Call this after each piece of work. It contacts the server only when a renewal is due.
    pub fn keep(&mut self) -> Result<(), ClientError> {
        if self.renewed.elapsed().as_secs_f64() >= self.session.config.server.lease_seconds / 4.0 {
            self.session
                .client
                .post::<()>(&format!("leases/{}/renew", self.job), &Tenure { epoch: self.epoch })?;
            self.renewed = Instant::now();
        }
        Ok(())
    }
}
