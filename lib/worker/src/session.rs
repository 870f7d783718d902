//! A worker's membership of a run: joining, heartbeats, leases and leaving.

use std::{
    panic, thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use spar_search::{GameKind, Registry};

use crate::{
    Client, ClientError, Cores, Endpoint, Stop, ThreadTime, health, load_balancer::LoadBalancer,
    process::MEMBERSHIP, sample_machine,
};
use spar_api::{Directive, Epoch, Hello, Job, RunState, Tenure, Welcome, Work, WorkerId};
use spar_config::{Config, InferenceSite};
use spar_memory::Caps;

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
    /// The caps that this process's memory puts on the run's growth, if it stated its workload when it joined.
    pub caps: Option<Caps>,
    /// Retries until `halt` is set.
    pub client: Client,
    /// Set when the role should save and return: on a signal, at the end of the run, or for a new config.
    pub halt: Stop,
    pub(crate) balancer: LoadBalancer,
    config_revision: u32,
    directive: Mutex<Directive>,
    work: Mutex<Work>,
    /// How often this process had fallen back to the fp32 backend before it joined.
    earlier_fallbacks: u64,
}

impl Session {
    /// Joins the run, waiting for the server if need be, and calls `work`. It joins and calls `work` again whenever the
    /// config changes, or the server refuses a request as stale.
    ///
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
            let (game, caps) = match check_run(&mut welcome, &hello, registry) {
                Ok(fit) => fit,
                Err(unfit) => {
                    let _ = client.delete(&format!("workers/{}", welcome.worker));
                    return Err(unfit);
                }
            };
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
                balancer: LoadBalancer::new(&own_client, &halt),
                client: own_client,
                halt,
                config_revision: directive.config_revision,
                directive: Mutex::new(directive),
                work: Mutex::new(Work {
                    cores: Cores::new(None).total() as u32,
                    max_weights: caps.and_then(|caps| caps.weights),
                    max_simulations: caps.map(|caps| caps.simulations),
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
        let (worked, heartbeats) = thread::scope(|scope| {
            let heartbeats = scope.spawn(|| self.send_heartbeats());
            let halt = self.halt.on_drop();
            let worked = work(self);
            drop(halt);
            let heartbeats = heartbeats.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
            (worked, heartbeats)
        });
        // A last heartbeat reports the counters, which may show why it failed.
        if worked.is_err() && heartbeats.is_ok() {
            let _ = self.refresh();
        }
        // Leaving frees this worker's leases at once. If the server misses it, they expire.
        let _ = self.client.delete(&format!("workers/{}", self.worker));
        Self::first_cause([heartbeats.map_err(Into::into), worked])
    }

    /// The first real failure among the results of threads that halt together. A request that was abandoned because of
    /// the halt does not count.
    pub fn first_cause(results: impl IntoIterator<Item = anyhow::Result<()>>) -> anyhow::Result<()> {
        for error in results.into_iter().filter_map(Result::err) {
            if !matches!(error.downcast_ref(), Some(ClientError::Unavailable(_))) {
                return Err(error);
            }
        }
        Ok(())
    }

    fn send_heartbeats(&self) -> Result<(), ClientError> {
        let _halt = self.halt.on_drop();
        let mut known_revision = 0;
        while !self.halt.sleep(Duration::from_millis(self.directive().next_heartbeat_ms)) {
            let revision = self.refresh()?.inference_servers;
            health::note_contact();
            if revision != known_revision {
                known_revision = revision;
                self.balancer.set_inference_servers(self.client.get("inference-servers")?);
            }
        }
        Ok(())
    }

    /// Sends a heartbeat now, and halts if the run has finished or its config has changed.
    pub fn refresh(&self) -> Result<Directive, ClientError> {
        self.count(sample_machine);
        let fresh: Directive =
            self.client.post(&format!("workers/{}/heartbeat", self.worker), &self.work())?;
        *self.directive.lock() = fresh;
        if fresh.state == RunState::Finished || fresh.config_revision != self.config_revision {
            self.halt.set();
        }
        Ok(fresh)
    }

    /// The server's answer to the latest heartbeat.
    pub fn directive(&self) -> Directive {
        *self.directive.lock()
    }

    /// Adds to the work that heartbeats report.
    pub fn count(&self, add: impl FnOnce(&mut Work)) {
        add(&mut self.work.lock());
    }

    /// Adds to the time at work that heartbeats report.
    pub fn count_time(&self, time: ThreadTime) {
        self.count(|work| time.add_to(work));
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
            if let Some(claimed) = claimed {
                // The server may have restarted since the last heartbeat, with another config or another clock.
                self.refresh()?;
                if self.halt.is_set() {
                    break;
                }
                match work(claimed) {
                    Ok(()) => continue,
                    Err(error) if error.downcast_ref().is_some_and(ClientError::is_stale) => {
                        tracing::warn!("claiming the {job} job again: {error}");
                    }
                    Err(error) => return Err(error),
                }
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

/// Fails if this worker lacks a feature, the game, the network or the memory that the run needs. Returns the game, and
/// the caps that its memory sets.
fn check_run(
    welcome: &mut Welcome,
    hello: &Hello,
    registry: &Registry,
) -> anyhow::Result<(GameKind, Option<Caps>)> {
    hello.features.expect_all(&welcome.requires)?;
    let game = registry.get(&welcome.config.game)?;
    let own = game.rules.geometry;
    if let Some(geometry) = welcome.geometry.filter(|&geometry| geometry != own) {
        anyhow::bail!(
            "this run encodes {} as {geometry}, and this worker as {own}; give both the same game",
            game.rules.name
        );
    }
    if let Some(shape) = welcome.network.filter(|_| hello.device != InferenceSite::Server.device()) {
        spar_interpreter::expect_runnable(shape)?;
    }
    let caps = crate::memory_check::fit_to_memory(welcome, hello, &game)?;
    Ok((game, caps))
}

/// A held lease. The thread that does the work renews it, so a worker that hangs loses it.
pub struct Lease<'a> {
    session: &'a Session,
    job: Job,
    /// The fencing token, to be sent with every write.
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
