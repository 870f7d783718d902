//! Training games: their seeds, their openings, how each move is searched, and their records.

use std::sync::atomic::{AtomicU32, Ordering};

use rand::RngExt;
use spar_games::{GameRecord, MoveRecord, Position, Rules, SearchRecord};
use spar_protocol::{
    Config,
    api::{ModelRef, WorkerId},
    config::{self, SearchKind},
    frames::PlayedGame,
};
use spar_search::{Algorithm, Conclusion, Puct, Rng, Settings};

use crate::{Seats, Task};

struct GameInPlay {
    position: Position,
    rng: Rng,
    played: PlayedGame,
}

/// One thread's games. A finished game's seat gets a new one at once.
pub struct TrainingGames<'a> {
    config: &'a Config,
    rules: Rules,
    worker: WorkerId,
    /// The next game's number, shared by the worker's threads.
    numbers: &'a AtomicU32,
    seats: Vec<Option<GameInPlay>>,
    /// The model for moves that start from now on.
    pub model: ModelRef,
    /// Finished games, to be taken away.
    pub finished: Vec<PlayedGame>,
}

impl<'a> TrainingGames<'a> {
    /// Seats for `selfplay.games_per_thread` games.
    pub fn new(
        config: &'a Config,
        rules: Rules,
        worker: WorkerId,
        numbers: &'a AtomicU32,
        model: ModelRef,
    ) -> Self {
        let seats = (0..config.selfplay.games_per_thread).map(|_| None).collect();
        Self { config, rules, worker, numbers, seats, model, finished: Vec::new() }
    }

    fn new_game(&self) -> GameInPlay {
        let number = self.numbers.fetch_add(1, Ordering::Relaxed);
        GameInPlay {
            position: self.rules.start(),
            rng: spar_search::seeded(&[self.config.seed, self.worker.0.into(), number.into()]),
            played: PlayedGame { number, generation: self.model.generation, record: GameRecord::default() },
        }
    }
}

impl GameInPlay {
    /// Plays the opening's random moves up to the next searched one. A game always ends on a searched move.
    fn vary_opening(&mut self, settings: &config::SelfPlay) {
        let moves = &mut self.played.record.moves;
        while moves.len() < settings.opening_moves && self.rng.random_bool(settings.opening_randomness) {
            let Some(action) = self.position.play_random_unless_final(&mut self.rng) else { return };
            moves.push(MoveRecord { action, search: None });
        }
    }
}

fn search_settings(config: &Config, moves_made: usize) -> Settings {
    let algorithm = match config.selfplay.search {
        SearchKind::Gumbel => Algorithm::Gumbel(config.gumbel_search(1.0)),
        SearchKind::Puct => {
            let puct = &config.puct;
            let cooled = (moves_made as f64 / puct.temperature_moves as f64).min(1.0);
            Algorithm::Puct(Puct {
                exploration: puct.exploration as f32,
                first_play_reduction: puct.first_play_reduction as f32,
                prior_temperature: 1.0,
                noise_share: puct.noise_share as f32,
                noise_concentration: puct.noise_concentration as f32,
                temperature: (puct.temperature + cooled * (puct.final_temperature - puct.temperature)) as f32,
            })
        }
    };
    Settings { simulations: config.selfplay.simulations, algorithm }
}

impl Seats for TrainingGames<'_> {
    fn next_task(&mut self, seat: usize) -> Option<Task<'_>> {
        if self.seats[seat].is_none() {
            self.seats[seat] = Some(self.new_game());
        }
        let game = self.seats[seat].as_mut()?;
        game.vary_opening(&self.config.selfplay);
        game.played.generation = self.model.generation;
        let settings = search_settings(self.config, game.played.record.moves.len());
        Some(Task { position: &game.position, settings, seed: game.rng.random(), model: self.model.hash })
    }

    fn conclude(&mut self, seat: usize, Conclusion { action, value, policy }: Conclusion<'_>) {
        let game = self.seats[seat].as_mut().expect("a seat with a task has a game");
        game.played.record.moves.push(MoveRecord { action, search: Some(SearchRecord::new(value, policy)) });
        assert!(game.position.play(action), "a search chooses among the legal actions");
        if game.position.outcome().is_some() {
            self.finished.extend(self.seats[seat].take().map(|game| game.played));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use spar_model::{Backend, FileHash, NullBackend};
    use spar_protocol::api::Generation;
    use spar_search::Registry;

    use super::*;
    use crate::Driver;

    fn play(config: &Config, worker: u32) -> Vec<GameRecord> {
        let game = Registry::builtin().get("reversi6").unwrap();
        let (numbers, model) =
            (AtomicU32::new(0), ModelRef { generation: Generation(0), hash: FileHash::of(b"") });
        let mut games = TrainingGames::new(config, game.rules, WorkerId(worker), &numbers, model);
        let mut driver = Driver::new(&game, config.selfplay.games_per_thread);
        let mut backend: Box<dyn Backend> = Box::new(NullBackend);
        while games.finished.len() < 100 {
            assert_eq!(driver.round(&mut games, &mut backend).unwrap(), config.selfplay.games_per_thread);
        }
        let records: Vec<_> = games.finished.into_iter().take(100).map(|game| game.record).collect();
        records.iter().for_each(|record| drop(record.replay(&game.rules, |_, _| ()).unwrap()));
        records
    }

    #[test]
    fn games_are_legal_repeat_for_one_seed_and_differ_across_workers_and_seeds() {
        for search in [SearchKind::Gumbel, SearchKind::Puct] {
            let mut config = Config::default();
            (config.selfplay.search, config.selfplay.opening_moves) = (search, 0);
            assert_eq!(play(&config, 1), play(&config, 1));
            let all = [play(&config, 1), play(&config, 2), play(&Config { seed: 1, ..config }, 1)].concat();
            let lines: HashSet<Vec<_>> =
                all.iter().map(|game| game.moves.iter().map(|m| m.action).collect()).collect();
            assert_eq!(lines.len(), 300);
        }
    }

    #[test]
    fn only_opening_moves_are_random_and_they_carry_no_target() {
        let games = play(&Config::default(), 1);
        let random = |from: usize| {
            games.iter().flat_map(|game| &game.moves[from..]).filter(|m| m.search.is_none()).count()
        };
        assert!((200..300).contains(&random(0)), "{}", random(0));
        assert_eq!(random(5), 0);
    }

    #[test]
    fn the_temperature_falls_and_then_holds() {
        let mut config = Config::default();
        config.selfplay.search = SearchKind::Puct;
        let temperature = |moves| match search_settings(&config, moves).algorithm {
            Algorithm::Puct(puct) => puct.temperature,
            other => panic!("{other:?}"),
        };
        assert_eq!([0, 10, 20, 50].map(temperature), [1.0, 0.55, 0.1, 0.1]);
    }
}
