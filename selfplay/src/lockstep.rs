//! Self-play in a deterministic run: one thread plays a burst of games, and waits until they have been trained on.

use std::{
    sync::atomic::AtomicU32,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use spar_protocol::{
    Config, InferenceSite, Inferences, Session,
    api::{Role, Stored, WorkerId},
    frames::{self, MAX_UPLOAD_BYTES, PlayedGame},
};

use crate::{Driver, TrainingGames};

/// With fewer, all of the first burst might be held out for validation, and nothing could be trained.
const LEAST_GAMES: usize = 20;
/// The optimizer must get a burst in one page.
const MOST_GAMES: usize = 1000;

/// How many of the finished games make a burst, if there are enough. It is worth one of the usual gaps between
/// checkpoints, or as much of that as one upload holds.
fn burst(finished: &[PlayedGame], config: &Config, run_positions: u64) -> Result<Option<usize>> {
    let step = config.training.batch_size as f64 / config.replay.reuse;
    let wanted =
        (config.checkpoint.min_steps as f64 * step).max(config.checkpoint.growth * run_positions as f64);
    let (mut bytes, mut held) = (0, 0.0);
    for (count, game) in finished.iter().enumerate() {
        bytes += frames::encode_games(&[game][..]).len();
        let is_full = count == MOST_GAMES || bytes > MAX_UPLOAD_BYTES;
        if is_full || (count >= LEAST_GAMES && held > wanted) {
            ensure!(
                held > step,
                "a step needs more games than one upload holds; lower training.batch_size or raise replay.reuse"
            );
            return Ok(Some(count));
        }
        held += game.record.positions() as f64;
    }
    Ok(None)
}

pub(crate) fn play(session: &Session) -> Result<()> {
    let Session { config, game, halt, .. } = session;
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
        });
        (games.model, games.run_positions) = (model, directive.positions);
        let count = loop {
            match burst(&games.finished, config, directive.positions)? {
                _ if halt.is_set() => return Ok(()),
                Some(count) => break count,
                None => {}
            }
            let (start, before) = (Instant::now(), games.finished.len());
            while games.finished.len() == before && !halt.is_set() {
                let answered = driver.round(games, &mut *inference)?;
                session.count(|work| work.evaluations += answered.evaluated as u64);
            }
            session.count(|work| work.busy_seconds += start.elapsed().as_secs_f64());
        };
        let sent: Vec<PlayedGame> = games.finished.drain(..count).collect();
        session.client.post_frame::<Stored>(
            &format!("workers/{}/games", session.worker),
            frames::encode_games(&sent),
        )?;
        session.count(|work| work.games += count as u64);
    }
    Ok(())
}
