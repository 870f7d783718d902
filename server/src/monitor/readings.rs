//! Takes one reading for the charts: the run's speed since the last reading, and statistics of its latest games.

use std::collections::HashSet;

use spar_api::Role;
use spar_games::{Action, GameRecord, Rules, SearchRecord};
use spar_run::{
    OPENING_VARIETY,
    store::{Figures, Track},
};

use crate::{error::Result, run::LiveRun, workers::Usage};

const LATEST_GAMES: u32 = 256;
/// The fewest games over which the variety of openings means anything. Among fewer, nearly every opening is new.
const ENOUGH_GAMES: usize = 100;
/// A chart of more devices would be unreadable.
const MAX_DEVICES: usize = 8;

/// `done` is the work since the last reading, and `window` that of the last half minute.
pub(super) async fn take(run: &LiveRun, done: &Usage, window: &Usage, games: u64) -> Result<Figures> {
    let [selfplay, optimizer, inference] =
        [Role::SelfPlay, Role::Optimizer, Role::Inference].map(|role| done.of(role));
    let ratio = |amount: f64, count: u64| (count > 0).then(|| amount / count as f64);
    // Games arrive in bursts, so a ratio over a few seconds would swing wildly.
    let reuse = if done.elapsed > window.elapsed { done.reuse() } else { window.reuse() };
    let speed = [
        (Track::Readings.marker(), Some(games as f64)),
        ("speed/evaluations", Some(done.rate(selfplay.evaluations as f64))),
        ("speed/games", Some(done.rate(selfplay.games as f64))),
        ("speed/samples", Some(done.rate(optimizer.samples as f64))),
        ("replay/reuse", reuse),
        ("batch/fill", done.batch_fill()),
        ("batch/queue_wait_ms", ratio(1000.0 * inference.waiting_seconds, inference.requests)),
    ];
    let statistics = game_statistics(&run.store().latest_played(LATEST_GAMES).await?, run.rules());
    let named =
        speed.into_iter().chain(statistics).filter_map(|(name, value)| Some((name.to_owned(), value?)));

    // GPUs first, so that they are not the ones left out.
    let mut locations: Vec<_> = done.locations.keys().collect();
    locations.sort_by_key(|location| location.is_cpu());
    let loads = locations
        .into_iter()
        .take(MAX_DEVICES)
        .map(|location| done.load(location))
        .map(|load| (format!("busy/{}/{}", load.host, load.device), load.busy));
    Ok(named.chain(loads).map(|(name, value)| (name, (value * 1e4).round() / 1e4)).collect())
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

/// The entropy of a search's policy target, `-sum(p ln p)`, in nats.
fn entropy(search: &SearchRecord) -> f64 {
    let weights = search.weights().iter().map(|&(_, weight)| f64::from(weight));
    let total: f64 = weights.clone().sum();
    weights.map(|weight| weight / total * (total / weight).ln()).sum()
}

fn game_statistics(games: &[(GameRecord, i8)], rules: &Rules) -> [(&'static str, Option<f64>); 5] {
    let share = |wanted: i8| mean(games.iter().map(|&(_, result)| f64::from(result == wanted)));
    let length = (rules.max_moves / 5).clamp(4, 12);
    let openings: HashSet<Vec<Action>> = games
        .iter()
        .map(|(game, _)| game.moves.iter().take(length).map(|step| step.action).collect())
        .collect();
    let searches = games.iter().flat_map(|(game, _)| &game.moves).filter_map(|step| step.search.as_ref());
    [
        ("games/length", mean(games.iter().map(|(game, _)| game.moves.len() as f64))),
        ("games/first_player_wins", share(1)),
        ("games/draws", share(0)),
        ("games/search_entropy", mean(searches.map(entropy))),
        (OPENING_VARIETY, (games.len() >= ENOUGH_GAMES).then(|| openings.len() as f64 / games.len() as f64)),
    ]
}

#[cfg(test)]
mod tests {
    use spar_games::{MoveRecord, TicTacToe};

    use super::*;

    #[test]
    fn the_nature_of_games_is_what_a_count_by_hand_gives() {
        let game = |actions: &[u16]| {
            let search = Some(SearchRecord::new(0.0, &[(Action(0), 0.5), (Action(1), 0.5)]));
            let step = |&action| MoveRecord { action: Action(action), search: search.clone() };
            GameRecord { moves: actions.iter().map(step).collect() }
        };
        // The last two share their opening.
        let kinds = [
            (game(&[0, 1, 2, 3]), 1),
            (game(&[0, 1, 2, 3]), 1),
            (game(&[4, 1, 2, 3, 5]), 0),
            (game(&[4, 1, 2, 3, 6, 7, 8]), -1),
        ];
        let games: Vec<_> = kinds.iter().cycle().take(100).cloned().collect();
        let found = game_statistics(&games, &Rules::of::<TicTacToe>()).map(|(_, value)| value.unwrap());
        let expected = [5.0, 0.5, 0.25, 2_f64.ln(), 0.02];
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-9),
            "{found:?}"
        );
    }
}
