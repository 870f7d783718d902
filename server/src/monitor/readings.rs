//! Takes one reading for the charts: the run's speed since the last reading, the sizes of its network and search, and
//! statistics of its latest games.

use spar_api::Role;
use spar_run::store::{Figures, Track};

use super::latest_games::LatestGames;
use crate::{error::Result, run::LiveRun, workers::Usage};

/// A chart of more devices would be unreadable.
const MAX_DEVICES: usize = 8;

/// `done` is the work since the last reading, and `window` that of the last half minute.
pub(super) async fn take(
    run: &LiveRun,
    latest: &mut LatestGames,
    done: &Usage,
    window: &Usage,
    games: u64,
) -> Result<Figures> {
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
    let summary = run.summary().await?;
    let sizes = [
        ("growth/weights", summary.network(run.dir()).map(|network| network.weights as f64)),
        ("growth/simulations", Some(run.simulations(summary.positions).into())),
    ];
    let adjudication = run.active_config().config.adjudication.clone();
    latest.update(run.store(), *run.rules(), &adjudication, games).await?;
    let statistics = latest.statistics(run.rules(), &adjudication);
    let named = speed
        .into_iter()
        .chain(sizes)
        .chain(statistics)
        .filter_map(|(name, value)| Some((name.to_owned(), value?)));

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
