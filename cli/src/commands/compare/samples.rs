//! Chooses the models along a run that represent it in a comparison.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use spar_engine::{LeafBatcher, SearchLimits, players::Entrant};
use spar_run::RunReader;
use spar_server::current_status;

use super::Sample;

/// Before its champion, a run is sampled at these shares of its clock.
pub(super) const EARLIER: [f64; 3] = [0.125, 0.25, 0.5];

/// The seconds and the games of the stages before a run's last, which count towards its totals.
fn head_start(run: &RunReader, named: &Path) -> Result<(f64, u64)> {
    let mut seconds = 0.0;
    let mut games = 0;
    let mut stage = current_status(run)?;
    while let Some(parent) = stage.parent.filter(|_| run.path() != named) {
        let before = RunReader::open(&named.join(Path::new(&parent.dir).file_name().unwrap_or_default()))?;
        stage = current_status(&before)?;
        seconds += stage.seconds;
        games += stage.games - before.imported_games()?;
    }
    Ok((seconds, games))
}

/// Some of a run's models, each with its place among all runs' samples, from 0 for the earliest.
pub(super) fn sample(
    name: &str,
    dir: &Path,
    run: &RunReader,
    limits: SearchLimits,
    batcher: Option<&LeafBatcher>,
) -> Result<Vec<(usize, Sample, Entrant)>> {
    let status = current_status(run)?;
    let (seconds, games) = head_start(run, dir)?;
    let champion = run.generation(status.champion)?;
    let copied = run.imported_games()?;
    let earlier = EARLIER.map(|share| run.generation_near(share * status.seconds));
    let mut samples = Vec::new();
    for (place, info) in earlier.into_iter().chain([Ok(champion)]).enumerate() {
        let Some(info) = info?.filter(|info| place == EARLIER.len() || info.generation < status.champion)
        else {
            continue;
        };
        samples.retain(|(_, sample, _): &(_, Sample, _)| sample.generation != info.generation);
        let entrant =
            Entrant::model(name, Arc::new(run.model(Some(info.generation))?).into(), limits, batcher);
        let games = games + info.games.saturating_sub(copied);
        samples.push((
            place,
            Sample {
                generation: info.generation,
                seconds: seconds + info.seconds,
                games,
                elo: None,
                mean_return: None,
            },
            entrant,
        ));
    }
    Ok(samples)
}
