//! Training games: their seeds, their openings, how each move is searched, and their records.

use std::sync::{
    Once,
    atomic::{AtomicU32, Ordering},
};

use rand::RngExt;
use spar_api::{ModelRef, WorkerId, frames::PlayedGame};
use spar_config::{Adjudicator, Config, SearchKind};
use spar_engine::{GameSlots, Task};
use spar_games::{GameRecord, MoveRecord, SearchRecord};
use spar_search::{Algorithm, GameKind, Puct, SearchResult, Settings};
use spar_worker::Session;

use crate::{
    adjudication::VerdictChecks,
    endgame::EndgameSolver,
    game_in_play::{GameInPlay, Phase},
    recent_games::RecentGames,
    weak_opponent::WeakOpponent,
};

/// Where there is only one move, a search is needed just for the value.
const FORCED_SIMULATIONS: u32 = 2;
/// Keeps the choice of a game's start apart from its other random numbers.
const START_STREAM: u64 = u64::MAX;

/// One thread's games. A finished game's slot gets a new one at once.
pub struct TrainingGames<'a> {
    config: &'a Config,
    kind: GameKind,
    worker: WorkerId,
    /// The next game's number, shared by the worker's threads.
    numbers: &'a AtomicU32,
    slots: Vec<Option<GameInPlay>>,
    endgame: EndgameSolver,
    checks: VerdictChecks,
    recent: RecentGames,
    /// How many positions the run has stored. The simulations for each move grow with it.
    pub(crate) run_positions: u64,
    /// The most simulations whose trees fit in memory.
    max_simulations: u32,
    /// The model for moves that start from now on.
    pub(crate) model: ModelRef,
    /// Finished games, oldest first. The caller drains them.
    pub finished: Vec<PlayedGame>,
}

impl<'a> TrainingGames<'a> {
    /// Makes `selfplay.games_per_thread` empty slots. A game's seed comes from the run's, `worker` and its number.
    pub fn new(
        config: &'a Config,
        kind: &GameKind,
        worker: WorkerId,
        numbers: &'a AtomicU32,
        model: ModelRef,
    ) -> Self {
        let slots = (0..config.selfplay.games_per_thread).map(|_| None).collect();
        let endgame = EndgameSolver::new(&kind.rules, config);
        Self {
            config,
            kind: *kind,
            worker,
            numbers,
            slots,
            endgame,
            checks: VerdictChecks::default(),
            recent: RecentGames::default(),
            run_positions: 0,
            max_simulations: u32::MAX,
            model,
            finished: Vec::new(),
        }
    }

    /// Applies a session's memory limit, and makes the endgame solver give up when the session halts.
    pub(crate) fn for_session(mut self, session: &Session) -> Self {
        self.endgame.halt = session.halt.clone();
        self.max_simulations = session.caps.map_or(u32::MAX, |caps| caps.simulations);
        self
    }

    /// Empties every slot. The driver must have abandoned its searches.
    pub(crate) fn drop_unfinished(&mut self) {
        self.slots.fill_with(|| None);
    }

    fn simulations(&self) -> u32 {
        static WARNING: Once = Once::new();
        let wanted = self.config.simulations(self.run_positions);
        if wanted > self.max_simulations {
            WARNING.call_once(|| {
                tracing::warn!(
                    "simulations stop growing at {}, since larger trees would not fit in memory; a lower selfplay.games_per_thread leaves room for more",
                    self.max_simulations
                );
            });
        }
        wanted.min(self.max_simulations)
    }

    /// A game after its opening, which is not searched: random moves, a prefix of a recent game and one random move,
    /// or a prefix that ends in a surprise. It is unfinished. An opening that proves useless is not tried again, since every one might: the game has none.
    fn new_game(&self) -> GameInPlay {
        let settings = &self.config.selfplay;
        let number = self.numbers.fetch_add(1, Ordering::Relaxed);
        let mut game = GameInPlay {
            position: self.kind.rules.start(),
            rng: spar_search::seeded(&[self.config.seed, self.worker.0.into(), number.into()]),
            played: PlayedGame { number, generation: self.model.generation, record: GameRecord::default() },
            adjudicator: Adjudicator::default(),
            phase: Phase::Open,
            weak_opponent: None,
            surprises: Vec::new(),
        };
        let mut random_moves = game.rng.random_range(0..=settings.opening_moves);
        let weak_share = if self.kind.rules.is_minimax() { settings.weak_share } else { 0.0 };
        if let Some(recent) = self.recent.sometimes(weak_share, &mut game.rng) {
            game.weak_opponent = Some(WeakOpponent::draw(recent.early_length(&mut game.rng), &mut game.rng));
        } else if let Some(parent) = self.recent.sometimes(settings.branch_share, &mut game.rng) {
            let length = parent.early_length(&mut game.rng);
            game.follow(&parent.prefix(length), &self.kind.rules);
            random_moves = 1;
        } else if let Some(parent) = self.recent.sometimes(settings.surprise_share, &mut game.rng)
            && let Some(prefix) = parent.surprising_prefix(&mut game.rng)
        {
            game.follow(&prefix, &self.kind.rules);
            random_moves = 0;
        } else {
            let seed =
                spar_search::seeded(&[self.config.seed, self.worker.0.into(), number.into(), START_STREAM])
                    .random();
            game.start_from(self.kind.rules.training_start(seed), &self.kind.rules);
        }
        let random = game.position.play_opening(random_moves, &mut game.rng).into_iter();
        game.played.record.moves.extend(random.map(|action| MoveRecord { action, search: None }));
        if self.kind.rules.has_chance && random_moves > 0 {
            game.play_chance();
            if !game.has_useful_opening(&self.kind.rules) {
                game.position = game.first_position(&self.kind.rules);
                game.played.record.moves.clear();
            }
        }
        game
    }

    /// Plays the moves that need no search: chance's, and those of the endgame solver. If the game is then over, moves
    /// it from its slot to `finished`.
    fn play_unsearched_moves(&mut self, slot: usize) {
        let Some(game) = &mut self.slots[slot] else { return };
        game.play_chance();
        while game.position.outcome().is_none() && game.played.record.adjudication.is_none() {
            let Some(step) = self.endgame.solve(&game.position, &mut game.rng) else { return };
            game.play(step);
        }
        if let Some(result) = game.position.outcome().filter(|_| game.phase == Phase::Checked) {
            self.checks.add(&game.adjudicator, result);
        }
        self.recent.push(game.as_recent());
        let game = self.slots[slot].take().expect("the slot has a game");
        self.finished.push(game.played);
    }
}

/// Self-play's search, with exploration noise. PUCT's move temperature falls linearly from `puct.temperature` to
/// `puct.final_temperature` over the first `puct.temperature_moves` moves.
fn algorithm(config: &Config, moves_made: usize) -> Algorithm {
    match config.selfplay.search {
        SearchKind::Gumbel => Algorithm::Gumbel(config.gumbel_search(1.0)),
        SearchKind::Puct => {
            let puct = &config.puct;
            let progress = (moves_made as f64 / puct.temperature_moves as f64).min(1.0);
            Algorithm::Puct(Puct {
                exploration: puct.exploration as f32,
                first_play_reduction: puct.first_play_reduction as f32,
                prior_temperature: 1.0,
                lcb: 0.0,
                noise_share: puct.noise_share as f32,
                noise_concentration: puct.noise_concentration as f32,
                temperature: (puct.temperature + progress * (puct.final_temperature - puct.temperature))
                    as f32,
            })
        }
    }
}

impl GameSlots for TrainingGames<'_> {
    fn next_task(&mut self, slot: usize) -> Option<Task<'_>> {
        if self.slots[slot].is_none() {
            self.slots[slot] = Some(self.new_game());
            self.play_unsearched_moves(slot);
        }
        let simulations = self.simulations();
        let game = self.slots[slot].as_mut()?;
        game.played.generation = self.model.generation;
        let settings = if game.phase == Phase::PlayedOut {
            Settings { simulations: 0, algorithm: Algorithm::Gumbel(self.config.gumbel_search(0.0)) }
        } else {
            let is_forced = game.position.candidate_actions().nth(1).is_none();
            Settings {
                simulations: if is_forced { FORCED_SIMULATIONS } else { simulations },
                algorithm: algorithm(self.config, game.played.record.moves.len()),
            }
        };
        Some(Task { position: &game.position, settings, seed: game.rng.random(), model: self.model.hash })
    }

    fn finish_task(
        &mut self,
        slot: usize,
        SearchResult { action, value, policy, surprise, .. }: SearchResult<'_>,
    ) {
        let game = self.slots[slot].as_mut().expect("a slot with a task has a game");
        let mover = game.position.to_move();
        let moves_made = game.played.record.moves.len();
        let weak_opponent = game.weak_opponent.filter(|opponent| moves_made < opponent.moves);
        let action = match weak_opponent {
            Some(WeakOpponent { side, baseline, .. }) if side == mover => {
                self.kind
                    .baseline_move(baseline, &game.position, &mut game.rng, &|| self.endgame.halt.is_set())
            }
            _ => action,
        };
        let search = (game.phase != Phase::PlayedOut).then(|| SearchRecord::new(value, policy));
        let stored_value = search.as_ref().map(SearchRecord::value);
        if search.is_some() {
            game.surprises.push((moves_made, surprise));
        }
        game.play(MoveRecord { action, search });
        let adjudication = &self.config.adjudication;
        if let Some(value) =
            stored_value.filter(|_| weak_opponent.is_none() && adjudication.applies_to(&self.kind.rules))
            && let Some(verdict) = game.adjudicator.observe(adjudication, mover, value)
        {
            game.adjudicate(verdict, self.config, &self.checks);
        }
        self.play_unsearched_moves(slot);
    }
}

#[cfg(test)]
mod tests;
