//! Self-play in a deterministic run: one thread plays a burst of games, and waits until they have been trained on.

use std::{sync::atomic::AtomicU32, time::Duration};

use anyhow::{Result, ensure};
use spar_api::{
    ProtocolVersion, Role, WorkerId,
    frames::{MAX_UPLOAD_BYTES, PlayedGame},
};
use spar_config::{Config, InferenceSite};
use spar_engine::Driver;
use spar_worker::{Inferences, Session, ThreadTime};

use crate::{TrainingGames, metrics, uploader};

/// With fewer, all of the first burst might be held out for validation, and nothing could be trained.
const MIN_GAMES: usize = 20;
/// The optimizer must get a whole burst in one request for games.
const MAX_GAMES: usize = 1000;

/// The size of the next upload. It takes the oldest finished games, until they have enough positions to pay for the
/// training steps between two checkpoints, or until one upload can hold no more.
#[derive(Default)]
struct Burst {
    games: usize,
    bytes: usize,
    positions: f64,
}

impl Burst {
    /// Looks at the games that have finished since the last call, and says whether there are enough.
    fn fill(&mut self, finished: &[PlayedGame], config: &Config, run_positions: u64) -> Result<bool> {
        let positions_per_step = config.training.batch_size as f64 / config.replay.reuse;
        let wanted = (config.checkpoint.min_steps as f64 * positions_per_step)
            .max(config.checkpoint.growth * run_positions as f64);
        for game in &finished[self.games..] {
            self.bytes += ProtocolVersion::CURRENT.encode_games(std::slice::from_ref(game)).len();
            // The first game is taken whatever its size, since it is thinned to fit.
            let is_full = self.games == MAX_GAMES || (self.games > 0 && self.bytes > MAX_UPLOAD_BYTES);
            if is_full || (self.games >= MIN_GAMES && self.positions > wanted) {
                ensure!(
                    self.positions > positions_per_step,
                    "a step needs more games than one upload holds; lower training.batch_size or raise replay.reuse"
                );
                return Ok(true);
            }
            self.games += 1;
            self.positions += game.record.positions() as f64;
        }
        Ok(false)
    }
}

pub(crate) fn play(session: &Session) -> Result<()> {
    let Session { config, game, halt, .. } = session;
    tracing::info!(
        "the run is deterministic, so self-play uses one thread and this host's CPU, whatever its flags"
    );
    let numbers = AtomicU32::new(0);
    let mut games = None;
    let mut inference = Inferences::new(session, InferenceSite::Local, Role::SelfPlay).for_thread();
    let mut driver = Driver::with_cache(game, config.selfplay.games_per_thread, config.selfplay.cache);
    while !halt.is_set() {
        // The directive of the last heartbeat may be from before the last upload.
        let directive = session.refresh()?;
        let Some(model) = directive.selfplay else {
            halt.sleep(Duration::from_millis(20));
            continue;
        };
        // Which id a worker gets is a race, so the games stored so far take its place in the seeds.
        let games = games.get_or_insert_with(|| {
            TrainingGames::new(config, game, WorkerId(directive.games as u32), &numbers, model)
                .for_session(session)
        });
        games.model = model;
        games.run_positions = directive.positions;
        let mut burst = Burst::default();
        while !burst.fill(&games.finished, config, directive.positions)? {
            let start = ThreadTime::now();
            let counts = driver.round(games, &mut *inference)?;
            // The solver may have given up in this round, so its games are not those that the seed gives.
            if halt.is_set() {
                return Ok(());
            }
            session.count(|work| metrics::add_round(work, counts, config.selfplay.games_per_thread));
            session.count_time(start.elapsed());
        }
        uploader::send(session, games.finished.drain(..burst.games).as_slice())?;
        session.count(|work| work.games += burst.games as u64);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use spar_api::Generation;
    use spar_games::{Action, GameRecord, MoveRecord, SearchRecord};

    use super::*;

    #[test]
    fn a_game_that_overflows_an_upload_is_a_burst_by_itself() {
        let policy = Vec::from_iter((0..550).map(|action| (Action(action), 1.0 / 550.0)));
        let step = MoveRecord { action: Action(0), search: Some(SearchRecord::new(0.0, &policy)) };
        let record = GameRecord::from(vec![step; 2000]);
        let game = PlayedGame { number: 0, generation: Generation(0), record };
        let mut burst = Burst::default();
        assert!(burst.fill(&[game.clone(), game], &Config::default(), 0).unwrap());
        assert_eq!(burst.games, 1);
    }
}
