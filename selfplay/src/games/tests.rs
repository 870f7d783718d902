//! Whole training games, played without a network.

use std::collections::HashSet;

use spar_api::Generation;
use spar_engine::Driver;
use spar_games::{
    GeneralGame, Geometry, Goal, Observation, Options, Outcome, Patience, Player, Position, Reversi6, Rules,
    Setup, SetupError, Turn,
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
    assert_eq!(play(&config, 1).iter().map(unsearched).collect::<HashSet<_>>(), HashSet::from([0, 1, 2, 3]));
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
        assert!(games[..index].iter().any(|earlier| line(earlier, shared) == line(&games[index], shared)));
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
            earlier.moves.iter().zip(&game.moves).take(unsearched(game)).all(|(a, b)| a.action == b.action)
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
            assert!(step.search.is_some());
            sides.extend(step.is_off_policy().then(|| position.to_move().seat()));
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
