//! `spar compare`: runs side by side, or one run against its own past. Models from along each run play one another,
//! which puts them all on one scale.

mod matches;
mod page;
mod results;
mod samples;
mod schedule;
mod table;

use std::{
    collections::BTreeSet,
    num::NonZero,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use spar_api::Generation;
use spar_config::Config;
use spar_engine::{LeafBatcher, SearchLimits};
use spar_games::general::option_differences;
use spar_rating::{Estimate, games_per_pair};
use spar_search::Registry;
use spar_worker::{Cores, Stop};

use self::{
    matches::Field,
    results::Results,
    samples::{NamedRun, Sampled},
};
use crate::{args::device::DeviceArgs, commands::status::return_decimals, terminal::progress};

pub use self::table::print_table;

#[derive(clap::Args)]
pub struct Args {
    /// Runs of one game: DIR up to its champion, or DIR@N up to generation N. Several are compared with the first, and
    /// a single one with its own past
    #[arg(value_name = "RUN", num_args = 1..=100, required = true)]
    runs: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
    /// Cores to play on [default: all]
    #[arg(long, value_name = "N", env = "SPAR_THREADS")]
    threads: Option<NonZero<u16>>,
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(clap::Args)]
pub struct Options {
    /// Pairs of games behind each score; the other matches have a quarter as many. A pair is 2 games, or one for each
    /// seat if there are more
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pairs: u32,
    /// Simulations a move, with no solver
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u32).range(0..=100_000))]
    sims: u32,
    /// Also write a page with plots
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

/// One of a run's models.
#[derive(Serialize)]
pub struct Sample {
    generation: Generation,
    seconds: f64,
    games: u64,
    /// Its blocks and channels, such as `2x32`.
    network: String,
    weights: usize,
    /// Self-play's simulations a move when it was published.
    selfplay_simulations: u32,
    /// Relative to the first run's last model.
    elo: Option<Estimate>,
    /// From it to its own run's last model.
    elo_gain: Option<Estimate>,
    /// In a game for one.
    #[serde(skip_serializing_if = "Option::is_none")]
    mean_return: Option<Estimate>,
    /// In a game for one, from it to its own run's last model.
    #[serde(skip_serializing_if = "Option::is_none")]
    return_gain: Option<Estimate>,
    /// In a comparison of one run, the last model's score against it.
    #[serde(skip_serializing_if = "Option::is_none")]
    score_of_last: Option<Estimate>,
}

#[derive(Serialize)]
pub struct Compared {
    name: String,
    /// Its values of the settings that differ.
    settings: Vec<String>,
    /// Oldest first, and never empty.
    samples: Vec<Sample>,
    /// Its last model's score against the first run's.
    score: Option<Estimate>,
    /// In a game for one, how much more its last model earns than the first run's.
    #[serde(skip_serializing_if = "Option::is_none")]
    return_difference: Option<Estimate>,
}

impl Compared {
    /// The champion, or generation N of `DIR@N`.
    pub fn last(&self) -> &Sample {
        &self.samples[self.samples.len() - 1]
    }
}

#[derive(Serialize)]
pub struct Comparison {
    simulations: u32,
    /// Games behind each score.
    games: u64,
    /// The settings that differ.
    keys: Vec<String>,
    pub runs: Vec<Compared>,
    #[serde(skip)]
    is_for_one: bool,
}

impl Comparison {
    /// What the runs are compared by. In a game for one, Elo would only say who is ahead, and not by how much.
    pub fn measure(&self) -> &'static str {
        if self.is_for_one { "mean return" } else { "Elo" }
    }

    /// A model's [measure](Self::measure).
    pub fn strength(&self, sample: &Sample) -> Option<Estimate> {
        if self.is_for_one { sample.mean_return } else { sample.elo }
    }

    /// The decimals that a measure of this size is shown with.
    pub fn decimals(&self, size: f64) -> usize {
        if self.is_for_one { return_decimals(size) } else { 0 }
    }

    /// The run, if it is compared with its own past.
    fn single_run(&self) -> Option<&Compared> {
        self.runs.first().filter(|_| self.runs.len() == 1)
    }

    /// Each run is a name, and a directory or `DIR@N`. None if it was interrupted.
    pub fn of(
        named: &[(String, PathBuf)],
        options: &Options,
        cores: &Cores,
        batcher: Option<&LeafBatcher>,
        registry: &Registry,
        line: &progress::StatusLine,
        stop: &Stop,
    ) -> Result<Option<Self>> {
        let limits = SearchLimits::counted(options.sims, false);
        let mut configs = Vec::<Config>::new();
        let mut sampled = Vec::new();
        for (name, path) in named {
            let run = NamedRun::open(path)?;
            let first = configs.first().unwrap_or(run.config());
            expect_same_game((&named[0].1, first), (path, run.config()))?;
            let models = run.sample(name, limits, batcher);
            sampled.push(models.with_context(|| format!("cannot read {}", path.display()))?);
            configs.push(run.config().clone());
        }

        let mut places = Vec::new();
        for (run, models) in sampled.iter().enumerate() {
            places.extend(models.iter().map(|model| (run, model.place)));
        }
        ensure!(
            places.len() > 1,
            "{} has no model before generation {} to compare it with; train it further, choose a later generation \
             with DIR@N, or name a second run",
            named[0].0,
            sampled[0][0].sample.generation
        );
        let players = sampled.iter().flatten().map(|model| &model.entrant).collect();
        let game = registry.get(&configs[0].game)?;
        let field = Field { game, config: &configs[0], players, cores, line, stop };
        let played = match field.play(&schedule::matches(&places, options.pairs)) {
            _ if stop.is_set() => return Ok(None),
            played => played?,
        };
        let anchor = sampled[0].len() - 1;
        let results = Results::fit(played, anchor, &game.rules);

        let keys: BTreeSet<String> =
            configs.iter().flat_map(|config| configs[0].differences(config)).map(|(key, ..)| key).collect();
        let mut runs = Vec::new();
        let mut first = 0;
        for (((name, _), config), models) in named.iter().zip(&configs).zip(sampled) {
            let last = first + models.len() - 1;
            let with_results = |(player, Sampled { sample, .. })| Sample {
                elo: results.elo_above(player, anchor),
                elo_gain: results.elo_above(last, player).filter(|_| player != last),
                mean_return: results.mean_return(player),
                return_gain: results.return_above(last, player).filter(|_| player != last),
                score_of_last: results.score(last, player).filter(|_| named.len() == 1),
                ..sample
            };
            runs.push(Compared {
                name: name.clone(),
                settings: values_of(&keys, config),
                samples: (first..).zip(models).map(with_results).collect(),
                score: results.score(last, anchor),
                return_difference: results.return_above(last, anchor).filter(|_| last != anchor),
            });
            first = last + 1;
        }
        Ok(Some(Self {
            simulations: options.sims,
            games: games_per_pair(game.rules.players()) * u64::from(options.pairs),
            is_for_one: game.rules.players() == 1,
            runs,
            keys: keys.into_iter().collect(),
        }))
    }
}

fn expect_same_game((first_path, first): (&Path, &Config), (path, own): (&Path, &Config)) -> Result<()> {
    let [first_path, path] = [first_path, path].map(Path::display);
    if let Some(differences) = option_differences(&first.game, &own.game) {
        bail!(
            "{path} has other options than {first_path}: its {differences}; compare only runs with the same options"
        );
    }
    ensure!(own.game == first.game, "{path} plays {}, and {first_path} plays {}", own.game, first.game);
    Ok(())
}

fn values_of(keys: &BTreeSet<String>, config: &Config) -> Vec<String> {
    let settings = config.settings();
    let found = keys.iter().filter_map(|key| settings.iter().find(|setting| setting.key == *key));
    found.map(|setting| setting.value.clone()).collect()
}

pub fn run(args: &Args, registry: &Registry, line: &progress::StatusLine) -> Result<()> {
    let named: Vec<_> = args.runs.iter().map(|path| (path.display().to_string(), path.clone())).collect();
    let batcher = args.device.open()?;
    let cores = Cores::new(args.threads);
    let comparison =
        Comparison::of(&named, &args.options, &cores, batcher.as_ref(), registry, line, &Stop::default())?;
    comparison.map_or(Ok(()), |comparison| comparison.report(args.options.output.as_ref(), args.options.json))
}
