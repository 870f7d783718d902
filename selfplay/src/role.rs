//! The worker's threads.

use std::{
    panic,
    sync::atomic::AtomicU32,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use crossbeam_channel::Sender;
use spar_protocol::{
    ClientError, Cores, Endpoint, InferenceSite, Inferences, Session, Stop,
    api::{Hello, Role},
    config::ConfigError,
    frames::PlayedGame,
    memory::{self, Workload},
};
use spar_search::Registry;

use crate::{Answered, Driver, TrainingGames, lockstep, shifts::Shifts, uploader};

/// The facts of the host. Everything else comes from the server.
#[derive(Clone, Debug)]
pub struct Options {
    /// One thread plays on each, while no other role has borrowed it.
    pub cores: Cores,
    /// Where the network runs.
    pub inference: InferenceSite,
    /// In place of the run's `selfplay.games_per_thread`.
    pub games_per_thread: Option<u16>,
    /// All that the process holds, if it has other roles too.
    pub shared_process: Option<Workload>,
}

impl Options {
    fn workload(&self) -> Result<Workload, ConfigError> {
        let Self { cores, inference, games_per_thread, shared_process } = self.clone();
        let selfplay = Some(memory::SelfPlay { threads: cores.total(), games_per_thread, inference });
        Ok(shared_process.unwrap_or(Workload { selfplay, ..Workload::idle()? }))
    }
}

/// Plays for a server until its run finishes or `stop` is set.
pub fn run(server: &Endpoint, options: &Options, registry: &Registry, stop: &Stop) -> Result<()> {
    Session::serve(
        server,
        Hello::new(Role::SelfPlay, &options.inference.device()).with_workload(options.workload()?),
        registry,
        stop,
        |session| play(session, options),
    )
}

/// Plays until the session halts, and then uploads what has finished.
pub fn play(session: &Session, options: &Options) -> Result<()> {
    if session.config.deterministic {
        return lockstep::play(session);
    }
    let (numbers, inferences) =
        (AtomicU32::new(0), Inferences::new(session, options.inference, Role::SelfPlay));
    let (finished, queue) = crossbeam_channel::bounded(uploader::WAITING_GAMES);
    thread::scope(|scope| {
        let _halt = session.halt.on_drop();
        let mut threads = Vec::new();
        for index in 0..options.cores.total() {
            let settings = &session.config.selfplay;
            let seats = options.games_per_thread.map_or(settings.games_per_thread, usize::from);
            // Made on this thread, which outlasts the session. glibc gives each new thread an arena and keeps what is
            // freed there, so a worker would otherwise grow by its caches each time that it joined again.
            let driver = Driver::with_cache(&session.game, seats, settings.cache);
            let player = Player {
                session,
                cores: &options.cores,
                index,
                seats,
                driver,
                numbers: &numbers,
                finished: finished.clone(),
            };
            let thread = thread::Builder::new().name(format!("selfplay-{index}"));
            threads.push(thread.spawn_scoped(scope, || player.play(&inferences, options.inference))?);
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

struct Player<'a> {
    session: &'a Session,
    cores: &'a Cores,
    index: usize,
    seats: usize,
    driver: Driver,
    numbers: &'a AtomicU32,
    finished: Sender<PlayedGame>,
}

impl Player<'_> {
    fn play(mut self, inferences: &Inferences, site: InferenceSite) -> Result<()> {
        thread::scope(|scope| {
            // Halting first ends the shifts' retries, so that the scope can end.
            let _halt = self.session.halt.on_drop();
            if site == InferenceSite::Local {
                let mut inference = inferences.for_thread();
                return self.rounds(self.seats, |driver, games| {
                    Ok((driver.round(games, &mut *inference)?, Duration::ZERO))
                });
            }
            loop {
                let mut shifts = Shifts::start(scope, self.seats, || inferences.for_thread())?;
                match self.rounds(0, |driver, games| shifts.turn(driver, games)) {
                    // After a long silence the model may have been pruned, which can happen again and again. Joining
                    // afresh would serve too, but would leave this thread's trees and games in a dead thread's arena.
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

    /// `round` advances the games, and says how long it waited for the server. Its batch here, if it has one,
    /// could hold `batch_room` positions.
    fn rounds(
        &mut self,
        batch_room: usize,
        mut round: impl FnMut(&mut Driver, &mut TrainingGames<'_>) -> Result<(Answered, Duration)>,
    ) -> Result<()> {
        let Session { config, game, halt, worker, .. } = self.session;
        let mut config = config.clone();
        config.selfplay.games_per_thread = self.seats;
        let mut games = None;
        while !halt.is_set() {
            let directive = self.session.directive();
            let Some(model) = directive.selfplay.filter(|_| self.cores.is_free(self.index)) else {
                halt.sleep(Duration::from_millis(3));
                continue;
            };
            let games = games.get_or_insert_with(|| {
                TrainingGames::new(&config, game.rules, *worker, self.numbers, model).within(self.session)
            });
            (games.model, games.run_positions) = (model, directive.positions);
            let start = Instant::now();
            let (answered, waited) = round(&mut self.driver, games)?;
            self.session.count(|work| {
                answered.add_to(work, batch_room);
                work.waiting_seconds += waited.as_secs_f64();
                work.games += games.finished.len() as u64;
                work.busy_seconds += start.elapsed().saturating_sub(waited).as_secs_f64();
            });
            if games.finished.drain(..).any(|game| self.finished.send(game).is_err()) {
                break;
            }
        }
        Ok(())
    }
}
