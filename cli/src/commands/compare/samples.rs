//! Chooses the models along a run that represent it in a comparison.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use spar_api::{Generation, GenerationInfo};
use spar_config::Config;
use spar_engine::{
    LeafBatcher, SearchLimits,
    players::{Entrant, ModelPath},
};
use spar_run::RunReader;
use spar_server::current_status;

use super::Sample;

/// Before its last model, a run is sampled at these shares of that model's time.
const EARLIER: [f64; 3] = [0.125, 0.25, 0.5];
/// The place of a run's last model.
pub(super) const LAST_PLACE: usize = EARLIER.len();

/// A model that takes part in a comparison.
pub(super) struct Sampled {
    /// From 0 for the earliest share of a run to [`LAST_PLACE`]. Models of different runs with one place are peers.
    pub place: usize,
    /// Without the results, which are yet to be played.
    pub sample: Sample,
    pub entrant: Entrant,
}

/// A `RUN` of the command line: a run up to its champion, or with `DIR@N` up to generation N.
pub(super) struct NamedRun {
    dir: PathBuf,
    reader: RunReader,
    last: Generation,
}

impl NamedRun {
    pub fn open(path: &Path) -> Result<Self> {
        let (dir, generation) = match ModelPath::resolve(path) {
            ModelPath::Generation(dir, generation) => (dir, Some(generation)),
            ModelPath::Champion(dir) | ModelPath::File(dir) => (dir, None),
        };
        let reader = RunReader::open(&dir)?;
        let last = generation.map_or_else(|| reader.champion(), Ok)?;
        Ok(Self { dir, reader, last })
    }

    pub fn config(&self) -> &Config {
        self.reader.config()
    }

    /// Some of its models, oldest first.
    pub fn sample(
        &self,
        name: &str,
        limits: SearchLimits,
        batcher: Option<&LeafBatcher>,
    ) -> Result<Vec<Sampled>> {
        let (seconds_before, games_before) = self.head_start()?;
        let copied = self.reader.imported_games()?;
        let load = |(place, info): (usize, GenerationInfo)| {
            let model = self.reader.model(Some(info.generation))?;
            spar_interpreter::expect_runnable(model.shape())?;
            let sample = Sample {
                generation: info.generation,
                seconds: seconds_before + info.seconds,
                games: games_before + info.games.saturating_sub(copied),
                network: model.shape().size(),
                weights: model.weights().len(),
                selfplay_simulations: self.config().simulations(info.positions),
                elo: None,
                elo_gain: None,
                mean_return: None,
                return_gain: None,
                score_of_last: None,
            };
            let entrant = Entrant::model(name, Arc::new(model).into(), limits, batcher);
            Ok(Sampled { place, sample, entrant })
        };
        self.generations()?.into_iter().map(load).collect()
    }

    /// The generations to sample, each with its place.
    fn generations(&self) -> Result<Vec<(usize, GenerationInfo)>> {
        let newest = self.reader.stored_status()?.generation;
        let absent = || format!("it has no generation {}; its newest is {newest}", self.last);
        let last = self.reader.generation(self.last)?.with_context(absent)?;
        let is_earlier = |info: &GenerationInfo| info.generation < self.last && !info.pruned;

        let mut chosen = Vec::<(usize, GenerationInfo)>::new();
        for (place, share) in EARLIER.into_iter().enumerate() {
            let nearest = self.reader.generation_near(share * last.seconds)?;
            let Some(info) = nearest.filter(is_earlier) else { continue };
            chosen.retain(|(_, known)| known.generation != info.generation);
            chosen.push((place, info));
        }
        // The past of a very short run is the model that it began with.
        if chosen.is_empty() {
            let initial = self.reader.generation(Generation(0))?;
            chosen.extend(initial.filter(is_earlier).map(|info| (0, info)));
        }
        chosen.push((LAST_PLACE, last));
        Ok(chosen)
    }

    /// The seconds and the games of the stages before a run's last, which count towards its totals.
    fn head_start(&self) -> Result<(f64, u64)> {
        let mut seconds = 0.0;
        let mut games = 0;
        let mut stage = current_status(&self.reader)?;
        while let Some(parent) = stage.parent.filter(|_| self.reader.path() != self.dir) {
            let folder = Path::new(&parent.dir).file_name().unwrap_or_default();
            let before = RunReader::open(&self.dir.join(folder))?;
            stage = current_status(&before)?;
            seconds += stage.seconds;
            games += stage.games - before.imported_games()?;
        }
        Ok((seconds, games))
    }
}
