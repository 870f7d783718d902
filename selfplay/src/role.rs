//! Starts a worker's self-play threads and its uploader, and keeps them playing with the server's current model.

use std::{panic, sync::atomic::AtomicU32, thread, time::Duration};

use anyhow::Result;
use crossbeam_channel::Sender;
use spar_api::{Hello, Role, frames::PlayedGame};
use spar_config::{ConfigError, InferenceSite};
use spar_engine::{Driver, LeafCounts};
use spar_memory::Workload;
use spar_search::Registry;
use spar_worker::{ClientError, Cores, Endpoint, Inferences, Session, Stop, ThreadTime};

use crate::{
    TrainingGames,
    double_buffer::DoubleBuffer,
    lockstep, metrics, processes,
    staleness::{self, RunProgress},
    turns::{self, Turns},
    uploader,
};

/// The settings that belong to this host. All others come from the server.
#[derive(Clone, Debug)]
pub struct Options {
    /// There is a thread for each core. While other roles have borrowed some, the threads take turns on the rest.
    pub cores: Cores,
    /// Where the network runs.
    pub inference: InferenceSite,
    /// Overrides the run's `selfplay.games_per_thread`.
    pub games_per_thread: Option<u16>,
    /// If the process runs other roles too, the workload of them all, for the memory check.
    pub shared_process: Option<Workload>,
}

impl Options {
    fn workload(&self) -> Result<Workload, ConfigError> {
        let Self { cores, inference, games_per_thread, shared_process } = self.clone();
        let selfplay = Some(spar_memory::SelfPlay { threads: cores.total(), games_per_thread, inference });
        Ok(shared_process.unwrap_or(Workload { selfplay, ..Workload::idle()? }))
    }
}

/// Plays for a server until its run finishes or `stop` is set.
pub fn run(server: &Endpoint, options: &Options, registry: &Registry, stop: &Stop) -> Result<()> {
    let hello = Hello::new(Role::SelfPlay, &options.inference.device()).with_workload(options.workload()?);
    // Only the run's config says whether threads will do. If not, this worker leaves, and its children join.
    let serving = stop.child();
    let mut for_processes = None;
    Session::serve(server, hello, registry, &serving, |session| {
        if !processes::are_needed(&session.config, options) {
            return play(session, options);
        }
        for_processes = Some(session.config.clone());
        serving.set();
        Ok(())
    })?;
    for_processes.map_or(Ok(()), |config| processes::run(server, options, &config, stop))
}

/// Plays until the session halts, and then uploads what has finished.
pub fn play(session: &Session, options: &Options) -> Result<()> {
    if session.config.deterministic {
        return lockstep::play(session);
    }
    let numbers = AtomicU32::new(0);
    let inferences = Inferences::new(session, options.inference, Role::SelfPlay);
    let turns = Turns::new(&options.cores);
    let (finished, queue) = crossbeam_channel::bounded(uploader::MAX_QUEUED_GAMES);
    thread::scope(|scope| {
        let _halt = session.halt.on_drop();
        let mut threads = Vec::new();
        for index in 0..options.cores.total() {
            let settings = &session.config.selfplay;
            let slots = options.games_per_thread.map_or(settings.games_per_thread, usize::from);
            // Made on this thread, which outlasts the session. glibc gives each new thread an arena and keeps what is
            // freed there, so a worker would otherwise grow by its caches each time that it joined again.
            let driver = Driver::with_cache(&session.game, slots, settings.cache);
            let state = SelfPlayThread {
                session,
                turns: &turns,
                index,
                slots,
                driver,
                numbers: &numbers,
                finished: finished.clone(),
            };
            let thread = thread::Builder::new().name(format!("selfplay-{index}"));
            threads.push(thread.spawn_scoped(scope, || state.play(&inferences, options.inference))?);
        }
        drop(finished);
        let uploaded = uploader::upload(session, queue);
        session.halt.set();
        // The first thread to fail halts the rest, whose own errors then say only that they were cut off.
        let played = threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic)));
        Session::first_cause(played.chain([uploaded.map_err(Into::into)]))
    })
}

/// What one self-play thread owns.
struct SelfPlayThread<'a> {
    session: &'a Session,
    turns: &'a Turns<'a>,
    /// Its number among the worker's threads.
    index: usize,
    slots: usize,
    driver: Driver,
    numbers: &'a AtomicU32,
    finished: Sender<PlayedGame>,
}

impl SelfPlayThread<'_> {
    fn play(mut self, inferences: &Inferences, site: InferenceSite) -> Result<()> {
        thread::scope(|scope| {
            // Halting first ends the inference threads' retries, so that the scope can end.
            let _halt = self.session.halt.on_drop();
            if site == InferenceSite::Local {
                let mut inference = inferences.for_thread();
                return self.rounds(self.slots, |driver, games| {
                    Ok((driver.round(games, &mut *inference)?, Duration::ZERO))
                });
            }
            loop {
                let mut buffer = DoubleBuffer::start(scope, self.slots, || inferences.for_thread())?;
                match self.rounds(0, |driver, games| buffer.round(driver, games)) {
                    // After a long outage the server may have pruned the model, and that can happen repeatedly. Joining
                    // again would also recover, but would strand this thread's trees and games in a dead thread's arena.
                    Err(error) if error.downcast_ref().is_some_and(ClientError::is_stale) => {
                        tracing::warn!("dropping the games in progress: {error}");
                        self.driver.abandon();
                        self.session.halt.sleep(Duration::from_millis(200));
                        self.session.refresh()?;
                    }
                    played => return played,
                }
            }
        })
    }

    /// Plays until the session halts. `round` advances the games, and says how long it waited for the server.
    /// `batch_capacity` is the most positions in a local batch, or 0 if the server does the batching.
    fn rounds(
        &mut self,
        batch_capacity: usize,
        mut round: impl FnMut(&mut Driver, &mut TrainingGames<'_>) -> Result<(LeafCounts, Duration)>,
    ) -> Result<()> {
        let Session { config, game, halt, worker, .. } = self.session;
        let mut config = config.clone();
        config.selfplay.games_per_thread = self.slots;
        let mut in_play = None;
        while !halt.is_set() {
            if self.progress().is_none() {
                halt.sleep(turns::POLL);
                continue;
            }
            let Some(turn) = self.turns.wait(self.index, halt) else { break };
            let start = ThreadTime::now();
            while let Some(now) = self.progress() {
                let (games, before) = in_play.get_or_insert_with(|| {
                    let games = TrainingGames::new(&config, game, *worker, self.numbers, now.model);
                    (games.for_session(self.session), now)
                });
                staleness::catch_up(&mut self.driver, games, &config.replay, *before, now);
                *before = now;
                let (counts, waited) = round(&mut self.driver, games)?;
                self.session.count(|work| {
                    metrics::add_round(work, counts, batch_capacity);
                    work.waiting_seconds += waited.as_secs_f64();
                    work.games += games.finished.len() as u64;
                });
                for game in games.finished.drain(..) {
                    if self.finished.send(game).is_err() {
                        // The uploader has failed, and reports why.
                        return Ok(());
                    }
                }
                if halt.is_set() || turn.is_over() {
                    break;
                }
            }
            self.session.count_time(start.elapsed());
        }
        Ok(())
    }

    /// Where the run stands, unless it wants no games now.
    fn progress(&self) -> Option<RunProgress> {
        let directive = self.session.directive();
        let model = directive.selfplay?;
        Some(RunProgress { model, newest: directive.newest, positions: directive.positions })
    }
}
