//! Simulated runs that improve, stall and fall, rated as the ladder rates them: the intervals cover the truth about 95%
//! of the time, and the trend is right in at least 90% of runs.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use spar_rating::*;

/// The baselines' true ratings. The first is the anchor.
const BASELINES: [f64; 5] = [0.0, 250.0, 600.0, 850.0, 1100.0];
/// Each champion has trained this many times as long as the one before.
const SPACING: f64 = 1.26;
const CHAMPIONS: usize = 22;
/// About what an hour of Reversi on two cores affords.
const PAIRS_IN_ALL: f64 = 2400.0;
const PAIRS_IN_A_SLICE: u32 = 32;
const WORTHWHILE_ELO: f64 = 15.0;

type Rng = Xoshiro256PlusPlus;

fn checkpoint(champion: usize) -> Checkpoint {
    let seconds = 3600.0 * SPACING.powi(champion as i32 + 1 - CHAMPIONS as i32);
    Checkpoint { step: (30.0 * seconds) as u64, seconds }
}

/// Each champion's true rating. The gains shrink as in real runs, and champions stray a little from the curve.
fn true_curve(rng: &mut Rng, trend: Trend) -> Vec<f64> {
    let last_gain = rng.random_range(40.0..150.0);
    let turn = match trend {
        Trend::Stalled => rng.random_range(-3.0..-2.0),
        Trend::Falling => rng.random_range(-2.0..-1.0),
        _ => 0.0,
    };
    let loss = if trend == Trend::Falling { rng.random_range(100.0..300.0) / -turn } else { 0.0 };
    let rating = |champion| {
        let doublings = (checkpoint(champion).seconds / 3600.0).log2();
        let rising: f64 = doublings.min(turn);
        let smooth = 1300.0 + last_gain * rising - 10.0 * rising.powi(2) - loss * (doublings - rising);
        smooth + rng.random_range(-10.0..10.0)
    };
    (0..CHAMPIONS).map(rating).collect()
}

fn play(rng: &mut Rng, league: &mut League, truth: &[f64], players: [usize; 2], pairs: u32) {
    let win = expected_score(truth[players[0]] - truth[players[1]]);
    let mut tally = Tally::default();
    for _ in 0..pairs {
        tally.add_pair((0..2).map(|_| 2 * usize::from(rng.random_bool(win))).sum());
    }
    league.pairings.push(Pairing { players, tally });
}

/// How many slices a champion's round has. Like the ladder's time, they are in proportion to the run's.
fn slices(champion: usize) -> u32 {
    let share = checkpoint(champion).seconds / 3600.0 * (1.0 - 1.0 / SPACING);
    (share * PAIRS_IN_ALL / f64::from(PAIRS_IN_A_SLICE)).ceil() as u32
}

/// Rates a run, always with the pairing that has the most value. `truth` has the baselines, and then the champions.
fn rate(rng: &mut Rng, truth: &[f64]) -> League {
    let mut league =
        League { players: vec![Player::Baseline; BASELINES.len()], anchor: 0, pairings: Vec::new() };
    for upper in 1..BASELINES.len() {
        play(rng, &mut league, truth, [upper, upper - 1], CALIBRATION_PAIRS);
    }
    for champion in 0..CHAMPIONS {
        league.players.push(Player::Champion(checkpoint(champion)));
        let latest = league.players.len() - 1;
        for _ in 0..slices(champion) {
            let fit = league.fit();
            let value = |players: &[usize; 2]| fit.value_of(*players, PAIRS_IN_A_SLICE).unwrap_or(0.0);
            let pairings = (BASELINES.len()..=latest).flat_map(|a| (0..a).rev().map(move |b| [a, b]));
            let best = pairings.max_by(|a, b| value(a).total_cmp(&value(b))).unwrap();
            play(rng, &mut league, truth, best, PAIRS_IN_A_SLICE);
        }
    }
    league
}

fn covers(found: Estimate, truth: f64) -> f64 {
    f64::from((found.low..=found.high).contains(&truth))
}

/// The shares of runs in which the gain and the rating are covered and the trend is right, and the gain's RMS error.
fn simulate(trend: Trend, runs: usize) -> [f64; 4] {
    let mut rng = Rng::seed_from_u64(trend as u64);
    let mut sums = [0.0; 4];
    for _ in 0..runs {
        let champions = true_curve(&mut rng, trend);
        let fit = rate(&mut rng, &[&BASELINES[..], &champions].concat()).fit();
        let last = CHAMPIONS - 1;
        let curve = fit.curve().unwrap();
        let gain = curve.gain(last).unwrap();
        let true_gain = champions[last] - champions[gain.since];
        sums[0] += covers(gain.total, true_gain);
        sums[1] += covers(fit.ratings.difference(BASELINES.len() + last, 0).unwrap(), champions[last]);
        sums[2] += f64::from(curve.assess(last, WORTHWHILE_ELO).unwrap().trend == trend);
        sums[3] += (gain.total.value - true_gain).powi(2);
    }
    let [gain, rating, right, squared_error] = sums.map(|sum| sum / runs as f64);
    println!(
        "{trend:?}: gain covered {gain}, rating covered {rating}, right {right}, error {:.1}",
        squared_error.sqrt()
    );
    [gain, rating, right, squared_error.sqrt()]
}

fn assert_truthful(runs: usize, least_covered: f64, least_right: f64) {
    for trend in [Trend::Improving, Trend::Stalled, Trend::Falling] {
        let [gain, rating, right, error] = simulate(trend, runs);
        assert!(gain >= least_covered && rating >= least_covered, "{trend:?}");
        assert!(right >= least_right && error < 20.0, "{trend:?}");
    }
}

#[test]
fn a_few_simulated_runs_are_rated_truthfully() {
    assert_truthful(15, 0.8, 0.8);
}

#[test]
#[ignore = "takes minutes"]
fn many_simulated_runs_are_rated_truthfully() {
    assert_truthful(400, 0.92, 0.9);
}

#[test]
fn most_games_are_against_the_runs_own_past() {
    let mut rng = Rng::seed_from_u64(1);
    let truth = [&BASELINES[..], &true_curve(&mut rng, Trend::Improving)].concat();
    let pairings = rate(&mut rng, &truth).pairings;
    let own = pairings.iter().filter(|pairing| pairing.players[1] >= BASELINES.len()).count();
    assert!(2 * own > pairings.len(), "{own} of {}", pairings.len());
}

#[test]
fn a_runs_games_do_not_move_the_calibrated_baselines() {
    let calibration = Pairing { players: [1, 0], tally: Tally([2, 0, 18, 0, 30]) };
    let baseline_after = |tallies: [[u32; 5]; 2]| {
        let own = [0, 1].map(|baseline| Pairing { players: [2, baseline], tally: Tally(tallies[baseline]) });
        let players = vec![Player::Baseline, Player::Baseline, Player::Champion(checkpoint(0))];
        let fit = League { players, anchor: 0, pairings: [&own[..], &[calibration]].concat() }.fit();
        assert!(
            fit.rating_given_baselines(2).unwrap().margin() < fit.ratings.difference(2, 0).unwrap().margin()
        );
        fit.ratings.difference(1, 0).unwrap().value
    };
    assert_eq!(baseline_after([[0, 0, 1, 0, 40], [20, 0, 9, 0, 1]]), baseline_after([[9, 0, 9, 0, 9]; 2]));
}

#[test]
fn champions_without_a_game_against_a_rated_opponent_are_unrated() {
    let players = vec![Player::Baseline, Player::Champion(checkpoint(0)), Player::Champion(checkpoint(1))];
    let fit =
        League { players, anchor: 0, pairings: vec![Pairing { players: [1, 2], tally: Tally([1; 5]) }] }
            .fit();
    assert!(fit.ratings.difference(1, 0).is_none() && fit.curve().is_none());
}

#[test]
fn mean_returns_are_covered_and_their_trend_is_found() {
    const RUNS: usize = 200;
    const POINTS_PER_ELO: f64 = 40.0;
    for trend in [Trend::Improving, Trend::Stalled, Trend::Falling] {
        let mut rng = Rng::seed_from_u64(trend as u64);
        let mut sums = [0.0; 3];
        for _ in 0..RUNS {
            let truth: Vec<f64> =
                true_curve(&mut rng, trend).iter().map(|elo| elo * POINTS_PER_ELO).collect();
            let mut played = |champion: usize| {
                let games = 2 + slices(champion) * PAIRS_IN_A_SLICE;
                let returns = (0..games).map(|_| truth[champion] * rng.random_range(0.8..1.2));
                (checkpoint(champion), returns.collect())
            };
            let fit = ReturnsFit::new(&Vec::from_iter((0..CHAMPIONS).map(&mut played)), None).unwrap();
            let last = CHAMPIONS - 1;
            let gain = fit.curve().gain(last).unwrap();
            sums[0] += covers(gain.total, truth[last] - truth[gain.since]);
            sums[1] += covers(fit.mean_return(last), truth[last]);
            sums[2] +=
                f64::from(fit.curve().assess(last, WORTHWHILE_ELO * POINTS_PER_ELO).unwrap().trend == trend);
        }
        let shares = sums.map(|sum| sum / RUNS as f64);
        println!("{trend:?}: {shares:?}");
        assert!(shares.iter().all(|&share| share >= 0.9), "{trend:?}: {shares:?}");
    }
}
