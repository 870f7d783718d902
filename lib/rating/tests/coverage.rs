//! On simulated players of known strength, the 95% intervals hold the truth about 95% of the time.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use spar_rating::*;

const TRIALS: usize = 2000;

/// In a `lopsided` share of pairs the opening decides both games, and a `drawn` share of other games is drawn.
/// Either way the mean score is that of the Elo difference.
fn play(rng: &mut Xoshiro256PlusPlus, elo: f64, pairs: u32, (lopsided, drawn): (f64, f64)) -> Tally {
    let win = 0.5 + (expected_score(elo) - 0.5) / (1.0 - lopsided) / (1.0 - drawn);
    let mut tally = Tally::default();
    for _ in 0..pairs {
        let decided = rng.random_bool(lopsided);
        let mut game = || if rng.random_bool(drawn) { 1 } else { 2 * usize::from(rng.random_bool(win)) };
        tally.add_pair(if decided { 2 } else { game() + game() });
    }
    tally
}

fn assert_covers(case: &str, mut trial: impl FnMut(&mut Xoshiro256PlusPlus) -> (Estimate, f64)) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let covered = (0..TRIALS)
        .map(|_| trial(&mut rng))
        .filter(|(found, truth)| (found.low..=found.high).contains(truth))
        .count();
    let share = covered as f64 / TRIALS as f64;
    println!("{case}: {share}");
    assert!((0.93..=0.975).contains(&share), "{case}: {share}");
}

#[test]
fn match_intervals_cover_the_truth() {
    for (elo, pairs, style) in
        [(0.0, 50, (0.0, 0.0)), (100.0, 200, (0.3, 0.2)), (300.0, 50, (0.0, 0.05)), (-60.0, 30, (0.1, 0.1))]
    {
        assert_covers(&format!("score at {elo}"), |rng| {
            (play(rng, elo, pairs, style).score(), expected_score(elo))
        });
        assert_covers(&format!("Elo at {elo}"), |rng| {
            let pairing = Pairing { players: [0, 1], tally: play(rng, elo, pairs, style) };
            (Ratings::fit(2, 1, &[pairing]).difference(0, 1).unwrap(), elo)
        });
    }
}

#[test]
fn league_intervals_cover_the_truth() {
    let truth = [0.0, 150.0, 250.0, 480.0, 600.0, 650.0, 900.0, 1000.0];
    for (case, reach, pairs) in [("round robin", 8, 20), ("ladder", 2, 16)] {
        for (player, other) in [(7, 0), (3, 0), (5, 4)] {
            assert_covers(&format!("{case}, {player} against {other}"), |rng| {
                let links = (0..8).flat_map(|a| (a + 1..8).take(reach).map(move |b| [a, b]));
                let pairing = |players @ [a, b]: [usize; 2]| Pairing {
                    players,
                    tally: play(rng, truth[a] - truth[b], pairs, (0.0, 0.0)),
                };
                let ratings = Ratings::fit(8, 0, &links.map(pairing).collect::<Vec<_>>());
                (ratings.difference(player, other).unwrap(), truth[player] - truth[other])
            });
        }
    }
}

#[test]
fn sweeps_and_draws_are_finite_and_uncertain_and_unconnected_players_are_unrated() {
    let pairings = [([1, 0], [0, 0, 0, 0, 20]), ([2, 0], [0, 0, 20, 0, 0]), ([3, 4], [1, 2, 3, 4, 5])];
    let ratings =
        Ratings::fit(5, 0, &pairings.map(|(players, pairs)| Pairing { players, tally: Tally(pairs) }));
    let sweep = ratings.difference(1, 0).unwrap();
    let drawn = ratings.difference(2, 0).unwrap();
    assert!(sweep.low > 0.0 && sweep.high < 2000.0 && sweep.high - sweep.low > 500.0, "{sweep:?}");
    assert!(drawn.value.abs() < 1e-6 && drawn.high > 10.0, "{drawn:?}");
    assert_eq!(ratings.difference(3, 0), None);
    assert!(Tally([0, 0, 0, 0, 5]).score().low < 0.7);
}

#[test]
fn a_league_without_games_rates_only_its_anchor() {
    let ratings = Ratings::fit(2, 0, &[]);
    assert_eq!(ratings.difference(0, 0), Some(Estimate::default()));
    assert_eq!(ratings.difference(1, 0), None);
}

#[test]
fn a_mean_return_is_covered_however_few_the_games() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    for games in [2, 4, 6, 16, 100] {
        let mut is_covered = || {
            let mut nearly_normal =
                || 20_000.0 + (0..12).map(|_| rng.random_range(-500.0..500.0)).sum::<f64>();
            let mean = Moments::from_iter((0..games).map(|_| nearly_normal())).estimate(None).unwrap();
            (mean.low..=mean.high).contains(&20_000.0)
        };
        let share = (0..TRIALS).filter(|_| is_covered()).count() as f64 / TRIALS as f64;
        assert!((0.93..0.97).contains(&share), "{games} games: {share}");
    }
    assert_eq!(Moments::default().estimate(None), None);
}

#[test]
fn the_interval_of_a_mean_return_has_some_width_and_stays_in_the_range() {
    for returns in [&[1.0][..], &[1.0; 3], &[0.1; 7], &[3.0, 3.0, 3.0, 2.0], &[-3.0, 3.0], &[0.0; 2]] {
        let moments = Moments::from_iter(returns.iter().copied());
        let mean = moments.estimate(Some((-3.0, 3.0))).unwrap();
        assert!(-3.0 <= mean.low && mean.low < mean.value - 0.5, "{returns:?}: {mean:?}");
        assert!(mean.value < mean.high && mean.high <= 3.0, "{returns:?}: {mean:?}");
        let unbounded = moments.estimate(None).unwrap();
        assert!(unbounded.high - unbounded.low > 1.0, "{returns:?}: {unbounded:?}");
    }
}

#[test]
fn rounding_scores_to_quarters_keeps_their_mean() {
    for score in [0.0, 1.0 / 12.0, 0.375, 7.0 / 12.0, 0.9, 1.0] {
        let tally = Tally::from_iter([score; 1000]);
        assert!((tally.mean() - score).abs() <= 0.125 / 1000.0, "{score}: {tally:?}");
    }
}
