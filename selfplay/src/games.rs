//! Training games: their seeds, their openings, how each move is searched, and their records.

use std::sync::{
    Once,
    atomic::{AtomicU32, Ordering},
};

use rand::RngExt;
use spar_api::{ModelRef, WorkerId, frames::PlayedGame};
use spar_config::{Adjudicator, Config, SearchKind};
use spar_engine::{GameSlots, Task};
use spar_games::{GameRecord, MoveRecord, Outcome, Position, Rules, SearchRecord, Turn};
use spar_search::{Algorithm, GameKind, Puct, Rng, SearchResult, Settings};
use spar_worker::Session;

use crate::{
    adjudication::VerdictChecks,
    endgame::EndgameSolver,
    recent_games::{Prefix, RecentGame, RecentGames},
    weak_opponent::WeakOpponent,
};

/// Where there is only one move, a search is needed just for the value.
const FORCED_SIMULATIONS: u32 = 2;
/// Keeps the choice of a game's start apart from its other random numbers.
const START_STREAM: u64 = u64::MAX;

struct GameInPlay {
    position: Position,
    rng: Rng,
    played: PlayedGame,
    adjudicator: Adjudicator,
    phase: Phase,
    weak_opponent: Option<WeakOpponent>,
    /// As in [`RecentGame`].
    surprises: Vec<(usize, f32)>,
}

/// How a game's next moves are made.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// By search, until the game counts as decided.
    Open,
    /// By search, to the end. It shows whether an adjudication would have been false.
    Checked,
    /// By the network's policy alone, since the game counts as decided.
    PlayedOut,
}

/// One thread's games. A finished game's slot gets a new one at once.
pub struct TrainingGames<'a> {
    config: &'a Config,
    kind: GameKind,
    rules: Rules,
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
        let rules = kind.rules;
        let endgame = EndgameSolver::new(&rules, config);
        Self {
            config,
            kind: *kind,
            rules,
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
            position: self.rules.start(),
            rng: spar_search::seeded(&[self.config.seed, self.worker.0.into(), number.into()]),
            played: PlayedGame { number, generation: self.model.generation, record: GameRecord::default() },
            adjudicator: Adjudicator::default(),
            phase: Phase::Open,
            weak_opponent: None,
            surprises: Vec::new(),
        };
        let mut random_moves = game.rng.random_range(0..=settings.opening_moves);
        let weak_share = if self.rules.is_minimax() { settings.weak_share } else { 0.0 };
        if let Some(recent) = self.recent.sometimes(weak_share, &mut game.rng) {
            game.weak_opponent = Some(WeakOpponent::draw(recent.early_length(&mut game.rng), &mut game.rng));
        } else if let Some(parent) = self.recent.sometimes(settings.branch_share, &mut game.rng) {
            let length = parent.early_length(&mut game.rng);
            game.follow(&parent.prefix(length), &self.rules);
            random_moves = 1;
        } else if let Some(parent) = self.recent.sometimes(settings.surprise_share, &mut game.rng)
            && let Some(prefix) = parent.surprising_prefix(&mut game.rng)
        {
            game.follow(&prefix, &self.rules);
            random_moves = 0;
        } else {
            let seed =
                spar_search::seeded(&[self.config.seed, self.worker.0.into(), number.into(), START_STREAM])
                    .random();
            game.start_from(self.rules.training_start(seed), &self.rules);
        }
        let random = game.position.play_opening(random_moves, &mut game.rng).into_iter();
        game.played.record.moves.extend(random.map(|action| MoveRecord { action, search: None }));
        if self.rules.has_chance && random_moves > 0 {
            game.play_chance();
            if !game.has_useful_opening(&self.rules) {
                game.position = game.first_position(&self.rules);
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

impl GameInPlay {
    fn first_position(&self, rules: &Rules) -> Position {
        let position = self.played.record.start_position(rules);
        position.unwrap_or_else(|why| {
            panic!("{}: training_start gives a text that it cannot read: {why}", rules.name)
        })
    }

    /// Begins at the position with this text, if there is one.
    fn start_from(&mut self, text: Option<String>, rules: &Rules) {
        if text.is_some() {
            self.played.record.start = text;
            self.position = self.first_position(rules);
        }
    }

    fn follow(&mut self, prefix: &Prefix<'_>, rules: &Rules) {
        self.start_from(prefix.start.clone(), rules);
        for &action in prefix.moves {
            self.play(MoveRecord { action, search: None });
        }
    }

    fn as_recent(&self) -> RecentGame {
        let GameRecord { start, moves, .. } = &self.played.record;
        let is_played_out = |step: &&MoveRecord| self.phase == Phase::PlayedOut && step.search.is_none();
        let length = moves.len() - moves.iter().rev().take_while(is_played_out).count();
        let moves = moves[..length].iter().map(|step| step.action).collect();
        RecentGame { start: start.clone(), moves, surprises: self.surprises.clone() }
    }

    /// Acts on a verdict to resign or draw. The first one decides whether the game is searched to its end regardless.
    fn adjudicate(&mut self, verdict: Outcome, config: &Config, checks: &VerdictChecks) {
        if self.phase != Phase::Open {
            return;
        }
        let settings = &config.adjudication;
        if !checks.allow(verdict, settings.max_false_rate) || self.rng.random_bool(settings.checked_share) {
            self.phase = Phase::Checked;
        } else if settings.play_out {
            self.phase = Phase::PlayedOut;
        } else if self.position.outcome().is_none() {
            self.played.record.adjudication = Some(verdict);
        }
    }

    fn play(&mut self, step: MoveRecord) {
        assert!(self.position.play(step.action), "searches and solvers choose among the legal actions");
        self.played.record.moves.push(step);
    }

    /// Draws outcomes for as long as it is chance's turn.
    fn play_chance(&mut self) {
        while let Some(action) = self.position.play_chance(&mut self.rng) {
            self.played.record.moves.push(MoveRecord { action, search: None });
        }
    }

    /// An opening that chance has ended leaves nothing to train on. One without a move of a seat's would pass for a game
    /// from the start, although its luck is not a fair draw: an opening avoids the outcomes that end the game.
    fn has_useful_opening(&self, rules: &Rules) -> bool {
        let mut position = self.first_position(rules);
        let mut moves = self.played.record.moves.iter();
        while position.turn() == Turn::Chance && moves.next().is_some_and(|step| position.play(step.action)) {
        }
        moves.next().is_some() && self.position.turn() != Turn::Over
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
            stored_value.filter(|_| weak_opponent.is_none() && adjudication.applies_to(&self.rules))
            && let Some(verdict) = game.adjudicator.observe(adjudication, mover, value)
        {
            game.adjudicate(verdict, self.config, &self.checks);
        }
        self.play_unsearched_moves(slot);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use spar_api::Generation;
    use spar_engine::Driver;
    use spar_games::{
        GeneralGame, Geometry, Goal, Observation, Options, Patience, Player, Reversi6, Setup, SetupError,
    };
    use spar_model::{Backend, FileHash, NullBackend};
    use spar_search::Registry;

    use super::*;

    fn reversi6() -> Config {
        Config { game: "reversi6".into(), ..Config::default() }
    }

    fn play(config: &Config, worker: u32) -> Vec<GameRecord> {
        play_game(&Registry::builtin().get(&config.game).unwrap(), config, worker, 100)
    }

    fn play_game(game: &GameKind, config: &Config, worker: u32, count: usize) -> Vec<GameRecord> {
        let numbers = AtomicU32::new(0);
        let model = ModelRef { generation: Generation(0), hash: FileHash::of(b"") };
        let mut games = TrainingGames::new(config, game, WorkerId(worker), &numbers, model);
        let mut driver = Driver::with_cache(game, config.selfplay.games_per_thread, config.selfplay.cache);
        let mut backend: Box<dyn Backend> = Box::new(NullBackend);
        while games.finished.len() < count {
            assert!(
                driver.round(&mut games, &mut backend).unwrap().evaluated <= config.selfplay.games_per_thread
            );
        }
        let records: Vec<_> = games.finished.into_iter().take(count).map(|game| game.record).collect();
        for record in &records {
            record.replay(&game.rules, |_, _| ()).unwrap();
        }
        records
    }

    #[test]
    fn games_are_legal_repeat_for_one_seed_and_differ_across_workers_and_seeds() {
        for search in [SearchKind::Gumbel, SearchKind::Puct] {
            let mut config = reversi6();
            config.selfplay.search = search;
            config.selfplay.opening_moves = 0;
            config.selfplay.branch_share = 0.0;
            assert_eq!(play(&config, 1), play(&config, 1));
            let all = [play(&config, 1), play(&config, 2), play(&Config { seed: 1, ..config }, 1)].concat();
            let lines: HashSet<Vec<_>> =
                all.iter().map(|game| game.moves.iter().map(|m| m.action).collect()).collect();
            assert_eq!(lines.len(), 300);
        }
    }

    /// How many moves come before the first searched one, after which all must be searched.
    fn unsearched(game: &GameRecord) -> usize {
        let count = game.moves.iter().take_while(|step| step.search.is_none()).count();
        assert_eq!(count + game.positions(), game.moves.len());
        count
    }

    #[test]
    fn an_opening_has_any_number_of_random_moves_up_to_the_limit() {
        let mut config = reversi6();
        config.selfplay.opening_moves = 3;
        config.selfplay.branch_share = 0.0;
        assert_eq!(
            play(&config, 1).iter().map(unsearched).collect::<HashSet<_>>(),
            HashSet::from([0, 1, 2, 3])
        );
    }

    #[test]
    fn a_branch_follows_an_earlier_game_up_to_its_one_random_move() {
        let mut config = reversi6();
        config.selfplay.opening_moves = 0;
        config.selfplay.branch_share = 0.5;
        config.selfplay.games_per_thread = 1;
        let games = play(&config, 1);
        let line = |game: &GameRecord, length| {
            game.moves.iter().take(length).map(|step| step.action).collect::<Vec<_>>()
        };
        let branches: Vec<_> =
            (0..100).filter_map(|index| Some((index, unsearched(&games[index]).checked_sub(1)?))).collect();
        assert!((35..65).contains(&branches.len()) && branches.iter().any(|&(_, shared)| shared > 15));
        for (index, shared) in branches {
            assert!(
                games[..index].iter().any(|earlier| line(earlier, shared) == line(&games[index], shared))
            );
        }
    }

    #[test]
    fn the_last_moves_carry_the_exact_result_and_every_move_that_keeps_it() {
        let rules = Rules::of::<Reversi6>();
        let mut checked = 0;
        let mut solver = spar_games::ExhaustiveSolver::<Reversi6>::default();
        for game in play(&reversi6(), 1) {
            let check = |position: &Position, step: &MoveRecord| {
                if (0..36).filter(|&square| position.owner(square).is_none()).count() <= 6 {
                    let scores = spar_games::Solver::score_actions(
                        &mut solver,
                        position,
                        Goal::Result,
                        &mut Patience::endless(),
                    )
                    .unwrap();
                    let search = step.search.as_ref().unwrap();
                    let best = scores.iter().map(|s| s.1).max().unwrap();
                    let keeping: Vec<_> = scores.iter().filter(|s| s.1 == best).map(|s| s.0).collect();
                    assert_eq!(search.value(), best as f32);
                    assert_eq!(search.weights().iter().map(|w| w.0).collect::<Vec<_>>(), keeping);
                    assert!(keeping.contains(&step.action));
                    checked += 1;
                }
            };
            game.replay(&rules, check).unwrap();
        }
        assert!(checked > 400);
    }

    #[test]
    fn with_graded_values_the_last_moves_keep_the_best_margin_and_carry_its_value() {
        let rules = Rules::of::<Reversi6>();
        let mut config = reversi6();
        config.replay.margin_share = 0.5;
        for game in play(&config, 1) {
            let mut values = Vec::new();
            let note_value = |position: &Position, step: &MoveRecord| {
                let sign = Outcome::Win(Player::First).value_for(position.to_move());
                values.extend(step.search.as_ref().map(|search| sign * search.value()));
            };
            let (end, _) = game.replay(&rules, note_value).unwrap();
            let margin = rules.final_margin(&end).unwrap();
            let expected = if margin == 0.0 { 0.0 } else { (margin.signum() + (margin / 16.0).tanh()) / 2.0 };
            if game.moves.len() == 32 {
                assert!(
                    values.iter().rev().take(8).all(|value| (value - expected).abs() < 1e-3),
                    "{values:?} {margin}"
                );
            }
        }
    }

    #[test]
    fn a_restart_after_a_surprise_follows_an_earlier_game_with_no_random_move() {
        let mut config = reversi6();
        config.selfplay.opening_moves = 0;
        config.selfplay.branch_share = 0.0;
        config.selfplay.surprise_share = 0.5;
        config.selfplay.games_per_thread = 1;
        // Without a network, only the ends of games can surprise the search.
        config.selfplay.solver_nodes = 0;
        let games = play(&config, 1);
        let mut restarts = 0;
        for (index, game) in games.iter().enumerate().filter(|(_, game)| unsearched(game) > 0) {
            let shares_prefix = |earlier: &GameRecord| {
                earlier
                    .moves
                    .iter()
                    .zip(&game.moves)
                    .take(unsearched(game))
                    .all(|(a, b)| a.action == b.action)
            };
            assert!(games[..index].iter().any(shares_prefix) && game.positions() > 0);
            restarts += usize::from(unsearched(game) > 20);
        }
        assert!((30..65).contains(&restarts), "{restarts}");
    }

    #[test]
    fn a_weak_opponent_plays_one_side_and_its_positions_are_still_searched() {
        let rules = Rules::of::<Reversi6>();
        let mut config = reversi6();
        config.selfplay.opening_moves = 0;
        config.selfplay.branch_share = 0.0;
        config.selfplay.games_per_thread = 1;
        // One simulation of PUCT gives all the weight to one move.
        config.selfplay.search = SearchKind::Puct;
        config.selfplay.simulations = 1;
        let sides_off_policy = |game: &GameRecord| {
            let mut sides = HashSet::new();
            let note_side = |position: &Position, step: &MoveRecord| {
                let weights = step.search.as_ref().unwrap().weights();
                sides.extend(
                    weights.iter().all(|weight| weight.0 != step.action).then(|| position.to_move().seat()),
                );
            };
            game.replay(&rules, note_side).unwrap();
            sides.len()
        };
        assert!(play(&config, 1).iter().all(|game| sides_off_policy(game) == 0));
        config.selfplay.weak_share = 1.0;
        let counts: Vec<usize> = play(&config, 1).iter().map(sides_off_policy).collect();
        assert!(counts.iter().all(|&count| count <= 1) && counts.iter().sum::<usize>() > 70, "{counts:?}");
    }

    #[test]
    fn rounds_end_even_if_the_solver_or_the_cache_knows_the_whole_game() {
        for solver_nodes in [0, 1_000_000] {
            let mut config = Config { game: "tictactoe".into(), ..Config::default() };
            config.selfplay.solver_nodes = solver_nodes;
            config.selfplay.games_per_thread = 1;
            assert!(play(&config, 1).iter().all(|game| game.positions() > 0));
        }
    }

    /// Values are 0 without a network, so every search calls for a draw.
    fn hasty_draws(game: &str, max_false_rate: f64) -> Config {
        let mut config = Config { game: game.into(), ..Config::default() };
        config.selfplay.games_per_thread = 1;
        config.selfplay.simulations = 2;
        config.selfplay.branch_share = 0.0;
        config.adjudication.draw_value = 0.5;
        config.adjudication.draw_moves = 3;
        config.adjudication.max_false_rate = max_false_rate;
        config
    }

    #[test]
    fn games_are_adjudicated_only_after_checks_and_while_those_bear_it_out() {
        let is_adjudicated = |game: &GameRecord| game.adjudication.is_some();
        let games = play(&hasty_draws("go7", 1.0), 0);
        assert!(!games[..20].iter().any(is_adjudicated));
        assert!((60..80).contains(&games.iter().filter(|game| is_adjudicated(game)).count()));
        assert!(games.iter().all(|game| !is_adjudicated(game) || game.positions() == 3));
        // With a komi of 7.5 there are no draws.
        assert!(!play(&hasty_draws("go7", 0.5), 0).iter().any(is_adjudicated));
    }

    #[test]
    fn a_game_that_is_played_out_ends_by_the_rules_and_has_no_targets_after_its_verdict() {
        let mut config = hasty_draws("go7", 1.0);
        config.adjudication.play_out = true;
        let games = play(&config, 0);
        assert!(games.iter().all(|game| game.adjudication.is_none()));
        assert!(games.iter().filter(|game| game.positions() == 3 && game.moves.len() > 30).count() > 50);
    }

    #[test]
    fn the_temperature_falls_and_then_holds() {
        let mut config = Config::default();
        config.selfplay.search = SearchKind::Puct;
        let temperature = |moves| match algorithm(&config, moves) {
            Algorithm::Puct(puct) => puct.temperature,
            other => panic!("{other:?}"),
        };
        assert_eq!([0, 10, 20, 50].map(temperature), [1.0, 0.55, 0.1, 0.1]);
    }

    #[test]
    fn chance_never_ends_a_branch_or_an_opening_before_its_first_search() {
        for (opening_moves, branch_share) in [(0, 0.9), (6, 0.0)] {
            let mut config = Config { game: "pig,goal=8".into(), ..Config::default() };
            config.selfplay.games_per_thread = 4;
            config.selfplay.opening_moves = opening_moves;
            config.selfplay.branch_share = branch_share;
            let games = play(&config, 1);
            assert!(games.iter().all(|game| game.positions() > 0));
            assert!(games.iter().filter(|game| game.moves[0].search.is_none()).count() > 30);
        }
    }

    /// Chance ends this game at once with some probability. Otherwise one move does.
    #[derive(Clone, Debug, PartialEq, Eq, Hash)]
    struct Lottery {
        percent_ending: u8,
        turn: u8,
    }

    impl std::fmt::Display for Lottery {
        fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            write!(formatter, "{self:?}")
        }
    }

    impl GeneralGame for Lottery {
        const NAME: &'static str = "lottery";

        fn setup(options: &mut Options) -> Result<Setup<Self>, SetupError> {
            let start = Self { percent_ending: options.get("percent_ending", 50)?, turn: 0 };
            Ok(Setup::new(start, 1, Geometry::flat(2).with_flags(1)).with_chance().with_returns(0.0, 1.0))
        }

        fn turn(&self) -> Turn {
            [Turn::Chance, Turn::Seat(0), Turn::Over][usize::from(self.turn)]
        }

        fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
            0..2
        }

        fn chance_outcomes(&self) -> impl IntoIterator<Item = (usize, f32)> {
            let ending = f32::from(self.percent_ending) / 100.0;
            [(1, 1.0 - ending), (2, ending)]
        }

        fn play(&mut self, action: usize) {
            self.turn = if self.turn == 0 { action as u8 } else { 2 };
        }

        fn returns(&self) -> Vec<f32> {
            vec![0.0]
        }

        fn observe(&self, _: &mut Observation<'_>) {}
    }

    #[test]
    fn games_that_chance_ends_before_any_decision_keep_their_share_and_every_round_ends() {
        for (percent, expected) in [(50, 450..=550), (100, 1000..=1000)] {
            let mut config = Config::default();
            config.selfplay.games_per_thread = 1;
            config.selfplay.branch_share = 0.9;
            let game = GameKind::general::<Lottery>(&format!("percent_ending={percent}")).unwrap();
            let games = play_game(&game, &config, 1, 1000);
            let ended = games.iter().filter(|game| game.positions() == 0).count();
            assert!(expected.contains(&ended), "{ended}");
        }
    }
}
