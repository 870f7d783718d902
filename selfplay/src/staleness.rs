//! Discards the work in progress that has gone stale while a thread stood still and the run went on.

use spar_api::{Generation, ModelRef};
use spar_config::Replay;
use spar_engine::Driver;

use crate::TrainingGames;

/// Early in a run, this many generations may be published between two heartbeats.
const MAX_MISSED_GENERATIONS: u32 = 4;

/// Where the run stood when a thread began a round.
#[derive(Clone, Copy)]
pub(crate) struct RunProgress {
    /// The model for self-play.
    pub model: ModelRef,
    pub newest: Generation,
    pub positions: u64,
}

/// Moves a thread's games from the run's progress at its last round to that of `now`.
///
/// If the thread has missed many generations, its searches begin again with the current model, which costs less than a
/// move in each game. The moves before them are as good as any in the replay window, so the games are dropped only if
/// the run has also stored a whole window of newer positions.
pub(crate) fn catch_up(
    driver: &mut Driver,
    games: &mut TrainingGames<'_>,
    replay: &Replay,
    before: RunProgress,
    now: RunProgress,
) {
    let missed_generations = now.newest.0.saturating_sub(before.newest.0);
    let missed_positions = now.positions.saturating_sub(before.positions);
    if now.model != before.model && missed_generations > MAX_MISSED_GENERATIONS {
        driver.abandon();
        if missed_positions > replay.window(now.positions) {
            games.drop_unfinished();
        }
    }
    games.model = now.model;
    games.run_positions = now.positions;
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use spar_api::WorkerId;
    use spar_config::Config;
    use spar_model::{Backend, FileHash, NullBackend};
    use spar_search::Registry;

    use super::*;

    const SLOTS: usize = 64;

    fn progress(generation: u32, positions: u64) -> RunProgress {
        let newest = Generation(generation);
        let model = ModelRef { generation: newest, hash: FileHash::of(&generation.to_le_bytes()) };
        RunProgress { model, newest, positions }
    }

    /// Plays with generation 20, and goes on at `now`. Of the games that then finish, counts those that had begun
    /// before, and those that are labelled with generation 20.
    fn old_games_and_labels(now: RunProgress) -> (usize, usize) {
        let before = progress(20, 10_000);
        let mut config = Config::default();
        config.selfplay.games_per_thread = SLOTS;
        config.selfplay.solver_nodes = 0;
        let game = Registry::builtin().get("tictactoe").unwrap();
        let numbers = AtomicU32::new(0);
        let mut games = TrainingGames::new(&config, &game, WorkerId(0), &numbers, before.model);
        let mut driver = Driver::new(&game, SLOTS);
        let mut backend: Box<dyn Backend> = Box::new(NullBackend);
        let mut finish_many = |driver: &mut Driver, games: &mut TrainingGames<'_>| {
            while games.finished.len() < 5 * SLOTS {
                driver.round(games, &mut backend).unwrap();
            }
            std::mem::take(&mut games.finished)
        };
        finish_many(&mut driver, &mut games);
        let begun = numbers.load(Ordering::Relaxed);
        catch_up(&mut driver, &mut games, &config.replay, before, now);
        let later = finish_many(&mut driver, &mut games);
        for played in &later {
            played.record.replay(&game.rules, |_, _| ()).unwrap();
        }
        let old_games = later.iter().filter(|played| played.number < begun).count();
        let old_labels = later.iter().filter(|played| played.generation == before.newest).count();
        (old_games, old_labels)
    }

    #[test]
    fn the_next_generation_wastes_no_search() {
        let (old_games, old_labels) = old_games_and_labels(progress(21, 10_100));
        assert!(old_games == SLOTS && old_labels > 0);
    }

    #[test]
    fn after_a_pause_for_training_the_games_go_on_with_the_new_model_alone() {
        assert_eq!(old_games_and_labels(progress(60, 10_000)), (SLOTS, 0));
    }

    #[test]
    fn games_that_the_replay_window_has_passed_are_dropped() {
        assert_eq!(old_games_and_labels(progress(346, 5_000_000)), (0, 0));
    }
}
