//! Self-play in a deterministic run: one thread plays a burst of games, and waits until they have been trained on.

use std::{
    sync::atomic::AtomicU32,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use spar_protocol::{
    Config, InferenceSite, Inferences, Session,
    api::{Role, WorkerId},
    frames::{self, MAX_UPLOAD_BYTES, PlayedGame},
};

use crate::{Driver, TrainingGames, uploader};

/// With fewer, all of the first burst might be held out for validation, and nothing could be trained.
const LEAST_GAMES: usize = 20;
/// The optimizer must get a burst in one page.
const MOST_GAMES: usize = 1000;

/// The oldest finished games, gathered until they are worth one of the usual gaps between checkpoints, or as much of
/// that as one upload holds.
#[derive(Default)]
struct Burst {
    games: usize,
    bytes: usize,
    positions: f64,
}

impl Burst {
    /// Looks at the games that have finished since the last call, and says whether there are enough.
    fn fill(&mut self, finished: &[PlayedGame], config: &Config, run_positions: u64) -> Result<bool> {
        let step = config.training.batch_size as f64 / config.replay.reuse;
        let wanted =
            (config.checkpoint.min_steps as f64 * step).max(config.checkpoint.growth * run_positions as f64);
        for game in &finished[self.games..] {
            self.bytes += frames::encode_games(&[game][..]).len();
            let is_full = self.games == MOST_GAMES || self.bytes > MAX_UPLOAD_BYTES;
            if is_full || (self.games >= LEAST_GAMES && self.positions > wanted) {
                ensure!(
                    self.positions > step,
                    "a step needs more games than one upload holds; lower training.batch_size or raise replay.reuse"
                );
                return Ok(true);
            }
            (self.games, self.positions) = (self.games + 1, self.positions + game.record.positions() as f64);
        }
        Ok(false)
    }
}

pub(crate) fn play(session: &Session) -> Result<()> {
    let Session { config, game, halt, .. } = session;
    tracing::info!(
        "the run is deterministic, so self-play uses one thread and this host's CPU, whatever its flags"
    );
    let (numbers, mut games) = (AtomicU32::new(0), None);
    let mut inference = Inferences::new(session, InferenceSite::Local, Role::SelfPlay).for_thread();
    let mut driver = Driver::with_cache(game, config.selfplay.games_per_thread, config.selfplay.cache);
    while !halt.is_set() {
        // The heartbeat's own answer may be from before the last upload.
        let directive = session.refresh()?;
        let Some(model) = directive.selfplay else {
            halt.sleep(Duration::from_millis(20));
            continue;
        };
        // Which id a worker gets is a race, so the games stored so far take its place in the seeds.
        let games = games.get_or_insert_with(|| {
            TrainingGames::new(config, game.rules, WorkerId(directive.games as u32), &numbers, model)
                .within(session)
        });
        (games.model, games.run_positions) = (model, directive.positions);
        let mut burst = Burst::default();
        while !burst.fill(&games.finished, config, directive.positions)? {
            let start = Instant::now();
            let answered = driver.round(games, &mut *inference)?;
            // The solver may have given up in this round, so its games are not those that the seed gives.
            if halt.is_set() {
                return Ok(());
            }
            session.count(|work| {
                answered.add_to(work, config.selfplay.games_per_thread);
                work.busy_seconds += start.elapsed().as_secs_f64();
            });
        }
        uploader::send(session, games.finished.drain(..burst.games).as_slice())?;
        session.count(|work| work.games += burst.games as u64);
    }
    Ok(())
}
