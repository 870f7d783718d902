//! The training loop: fetch games, take steps, publish, and say when the run's limit is reached.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use spar_api::{
    Directive, Generation, Job, ProtocolVersion, Tenure, TrainingJob,
    frames::{PublicationHeader, StoredGame},
};
use spar_device::Target;
use spar_model::{Checkpoint, Model};

use spar_games::GameRecord;
use spar_worker::{Cores, Lease, Session, ThreadTime};

use crate::{
    data::replay_window::ReplayWindow,
    divergence::RateBackoff,
    libtorch::{self, ProcessGroup},
    publisher::Publisher,
    replay_ratio::ReplayBudget,
    schedule,
    step::interruption::Interrupted,
    trainer::Trainer,
};

/// How many games of a batched game are replayed side by side.
const GAMES_REPLAYED_TOGETHER: usize = 256;
/// Training takes one core from self-play for every this many steps of backlog.
const STEPS_BEHIND_PER_CORE: u64 = 48;
/// The final weights are validated on this many batches. Earlier ones get as many as cost a few percent of training.
const FULL_VALIDATION_BATCHES: u64 = 32;
/// On a GPU, self-play pauses once training lags by this many heartbeats, which is about a second unless there are
/// very many workers. The lag must last until self-play has heard that it may go on, and has finished some games.
const MAX_LAG_HEARTBEATS: f64 = 10.0;
/// In a long run it may instead lag by this share of all its steps, so that both roles work more of the time.
const MAX_LAG_SHARE: f64 = 0.01;

pub(crate) struct TrainingLoop<'a> {
    session: &'a Session,
    lease: Lease<'a>,
    cores: &'a Cores,
    on_cpu: bool,
    trainer: Trainer<'a>,
    window: ReplayWindow,
    publisher: Publisher,
    /// The newest generation, its step, and when it was saved. It may still be on its way to the server.
    head: Generation,
    saved_step: u64,
    saved_at: Instant,
    /// An exponential moving average of a step's duration.
    step_seconds: f64,
}

impl<'a> TrainingLoop<'a> {
    pub fn resume(
        session: &'a Session,
        job: TrainingJob,
        backoff: &RateBackoff,
        cores: &'a Cores,
        group: Option<&'a ProcessGroup>,
        target: Target,
    ) -> Result<Self> {
        let Session { config, game, client, .. } = session;
        let checkpoint = match job.checkpoint {
            Some(hash) => Checkpoint::from_bytes(&client.get_file("checkpoints", hash)?),
            None => {
                Model::from_bytes(&client.get_file("models", job.head.hash)?).map(Checkpoint::starting_from)
            }
        };
        let checkpoint =
            checkpoint.with_context(|| format!("cannot train on from generation {}", job.head.generation))?;
        tracing::debug!("training from generation {} under epoch {}", job.head.generation, job.epoch);
        let checkpoint = backoff.resume_from(job.head.generation, checkpoint);
        let mut trainer =
            Trainer::restore(config, &game.rules, session.directive().allowance, &checkpoint, target, group)?;
        trainer.peak_rate = backoff.rate;
        Ok(Self {
            session,
            lease: session.lease(Job::Training, job.epoch),
            cores,
            on_cpu: !target.device.is_cuda(),
            trainer,
            window: ReplayWindow::new(game.rules, &config.replay, session.directive().positions),
            publisher: Publisher::new(client),
            head: job.head.generation,
            saved_step: checkpoint.progress().step,
            saved_at: Instant::now(),
            step_seconds: 0.0,
        })
    }

    pub fn run(mut self) -> Result<()> {
        let Session { config, halt, .. } = self.session;
        let mut threads = 0;
        let mut loan = self.cores.borrow(0);
        self.trainer.halt = halt.clone();
        while !halt.is_set() {
            if self.is_over(&self.session.directive()) {
                self.publish(true)?;
                self.wait_for_publisher()?;
                // Publishing may have waited out a restart of the server, which brings new limits.
                if self.is_over(&self.session.refresh()?) && !halt.is_set() {
                    return Ok(self.session.client.post("finish", &Tenure { epoch: self.lease.epoch })?);
                }
                // After a halt, a further step would be beyond the limit.
                continue;
            }
            let directive = self.session.directive();
            self.lease.keep()?;
            self.limit_self_play(&directive);
            self.trainer.max_weights = directive.max_weights;
            if self.window.end() < directive.positions {
                self.fetch(directive.positions)?;
                continue;
            }
            let allowed = if directive.paused { 0 } else { self.budget().steps_allowed() };
            let is_saved = self.trainer.progress().step == self.saved_step;
            let is_waiting = allowed == 0 && is_saved && !directive.paused;
            self.session.count(|work| work.waiting_at_position = is_waiting.then_some(self.window.end()));
            let wanted = self.trainer.usable_threads(self.threads_for(allowed));
            if wanted != threads {
                threads = wanted;
                loan = self.cores.borrow(wanted);
                self.trainer.set_threads(threads);
            }
            if allowed > 0 {
                match self.step(&directive) {
                    // The steps before this one are sound, and are saved below.
                    Err(error) if libtorch::is_rank_lost(&error) || error.is::<Interrupted>() => break,
                    stepped => stepped?,
                }
            } else {
                let start = Instant::now();
                halt.sleep(Duration::from_millis(10));
                self.session.count(|work| work.waiting_seconds += start.elapsed().as_secs_f64());
                // In a deterministic run the roles alternate, and each would otherwise start a heartbeat late.
                if config.deterministic && is_waiting {
                    self.session.refresh()?;
                }
            }
            // While a generation is on its way, training goes on and the next checkpoint is put off.
            if self.publisher.is_busy() {
                continue;
            }
            self.wait_for_publisher()?;
            if self.checkpoint_is_due(&directive) {
                let is_last = self.head.0 + 1 == config.stop.generations
                    || self.trainer.progress().step == config.stop.steps;
                self.publish(is_last)?;
            }
        }
        drop(loan);
        self.publish(false)?;
        self.wait_for_publisher()
    }

    /// Takes one step, and counts it for the next heartbeat.
    fn step(&mut self, directive: &Directive) -> Result<()> {
        let start = Instant::now();
        let done = self.share_done(directive);
        self.timed(|trainer, window| trainer.step(window, done))?;
        self.step_seconds += 0.1 * (start.elapsed().as_secs_f64() - self.step_seconds);
        let skips = self.trainer.take_skips();
        self.session.count(|work| {
            work.not_finite += skips;
            work.samples += self.session.config.training.batch_size as u64;
            // A validation batch costs under half of a step.
            work.closing_seconds = self.step_seconds * (2 + FULL_VALIDATION_BATCHES / 2) as f64;
        });
        Ok(())
    }

    /// Uses the trainer, and counts the time on its device: the CPU time of all its threads, or the time that a GPU took.
    fn timed<T>(&mut self, work: impl FnOnce(&mut Trainer<'a>, &ReplayWindow) -> T) -> T {
        let wall_start = Instant::now();
        let thread_start = ThreadTime::now();
        let outcome = work(&mut self.trainer, &self.window);
        if self.on_cpu {
            self.session.count_time(self.trainer.time_since(thread_start));
        } else {
            self.session.count(|work| work.busy_seconds += wall_start.elapsed().as_secs_f64());
        }
        outcome
    }

    /// Counts work that is done on the CPU, unless the optimizer's figures are those of a GPU.
    fn count_cpu_work(&self, time: ThreadTime) {
        if self.on_cpu {
            self.session.count_time(time);
        }
    }

    /// Backpressure: tells the server how far self-play may get ahead. On a CPU, borrowing cores does that instead.
    fn limit_self_play(&self, directive: &Directive) {
        if self.on_cpu {
            return;
        }
        let by_time = MAX_LAG_HEARTBEATS * (directive.next_heartbeat_ms as f64 / 1000.0) / self.step_seconds;
        let by_share = MAX_LAG_SHARE * self.trainer.progress().step as f64;
        let limit = self.budget().pause_threshold(by_time.max(by_share) as u64);
        self.session.count(|work| work.pause_threshold = limit);
    }

    fn budget(&self) -> ReplayBudget {
        self.trainer.budget(&self.window)
    }

    fn share_done(&self, directive: &Directive) -> f64 {
        schedule::share_done(&self.session.config, self.trainer.progress(), self.head, directive)
    }

    fn is_over(&self, directive: &Directive) -> bool {
        let max_games = self.session.config.stop.games;
        let has_all_games =
            max_games > 0 && directive.games >= max_games && self.window.end() >= directive.positions;
        directive.end_training
            || self.share_done(directive) >= 1.0
            || (has_all_games && self.budget().steps_allowed() == 0)
    }

    /// Small batches spread badly over threads, so training takes at most half of the cores. Only when more games
    /// would just be wasted does it take them all. This depends on the backlog alone, so that the same games give
    /// the same arithmetic.
    fn threads_for(&self, steps_allowed: u64) -> usize {
        let wanted = steps_allowed.div_ceil(STEPS_BEHIND_PER_CORE) as usize;
        match self.cores.total() {
            _ if !self.on_cpu || self.session.config.deterministic => wanted.min(1),
            all if steps_allowed > 0 && self.budget().is_backlogged() => all,
            all => wanted.min(all.div_ceil(2)),
        }
    }

    /// Adds one page of games to the window. The run is known to have `run_positions` positions.
    fn fetch(&mut self, run_positions: u64) -> Result<()> {
        let page =
            self.session.client.get_bytes(&format!("game-records?after_position={}", self.window.end()))?;
        let start = ThreadTime::now();
        let games: Vec<StoredGame> = ProtocolVersion::CURRENT.decode_games(&page)?;
        for games in games.chunks(GAMES_REPLAYED_TOGETHER) {
            let _positions =
                GameRecord::prefetch(&self.session.game.rules, games.iter().map(|game| &game.record));
            for game in games {
                self.window.push(game).with_context(|| format!("stored game {} is damaged", game.index))?;
            }
        }
        self.count_cpu_work(start.elapsed());
        // The server has no readable games up to that position, so they were lost to damage.
        if games.is_empty() {
            self.window.skip_to(run_positions);
        }
        // The page may have ended within a burst that is newer than the directive, and no step may see half of one.
        if self.session.config.deterministic {
            self.session.refresh()?;
        }
        Ok(())
    }

    fn checkpoint_is_due(&self, directive: &Directive) -> bool {
        let config = &self.session.config;
        let is_asked = directive.paused || directive.checkpoint_after == Some(self.head);
        // In a deterministic run self-play waits for the next generation, so publish only once the budget is spent.
        if config.deterministic {
            return is_asked || self.budget().steps_allowed() == 0;
        }
        is_asked
            || self.trainer.progress().step >= schedule::next_checkpoint(config, self.saved_step)
            || self.saved_at.elapsed().as_secs_f64() >= config.checkpoint.max_seconds
    }

    /// Starts to publish the steps since the last checkpoint, if there are any.
    fn publish(&mut self, is_last: bool) -> Result<()> {
        let steps = self.trainer.progress().step - self.saved_step;
        if steps == 0 {
            return Ok(());
        }
        let batches =
            if is_last { FULL_VALIDATION_BATCHES } else { (steps / 8).clamp(1, FULL_VALIDATION_BATCHES) };
        let (checkpoint, report) = self.timed(|trainer, window| trainer.checkpoint(window, batches))?;
        self.wait_for_publisher()?;
        let header = PublicationHeader { epoch: self.lease.epoch, parent: self.head, report };
        self.head = Generation(self.head.0 + 1);
        self.saved_step = checkpoint.progress().step;
        self.publisher.start(header, checkpoint, steps)?;
        // On a CPU the wait is no loss, and it keeps the checkpoints at the same steps in every run.
        if self.on_cpu {
            self.wait_for_publisher()?;
        }
        self.saved_at = Instant::now();
        Ok(())
    }

    fn wait_for_publisher(&mut self) -> Result<()> {
        let encoding_time = self.publisher.wait()?;
        self.count_cpu_work(encoding_time);
        Ok(())
    }
}
