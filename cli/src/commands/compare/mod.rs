//! `spar compare`: runs side by side. Models from along each run play one another, which puts them all on one scale.

mod matches;
mod page;
mod samples;
mod table;

use std::{collections::BTreeSet, num::NonZero, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use spar_api::Generation;
use spar_config::Config;
use spar_engine::{LeafBatcher, SearchLimits, players::Entrant};
use spar_games::general::option_differences;
use spar_rating::{Estimate, Ratings, games_per_pair};
use spar_run::RunReader;
use spar_search::Registry;
use spar_worker::{Cores, Stop};

use self::{
    matches::{Field, Played},
    samples::{EARLIER, sample},
};
use crate::{args::device::DeviceArgs, commands::status::return_decimals, terminal::progress};

pub use self::table::print_table;

#[derive(clap::Args)]
pub struct Args {
    /// Runs of one game; the first one's champion is 0 Elo
    #[arg(value_name = "RUN", num_args = 2..=100, required = true)]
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
    /// Pairs of games between two champions; earlier models play a quarter as many. A pair is 2 games, or one for
    /// each seat if there are more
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

#[derive(Serialize)]
pub struct Sample {
    generation: Generation,
    seconds: f64,
    games: u64,
    elo: Option<Estimate>,
    /// In a game for one.
    #[serde(skip_serializing_if = "Option::is_none")]
    mean_return: Option<Estimate>,
}

#[derive(Serialize)]
pub struct Compared {
    name: String,
    /// Its values of the settings that differ.
    settings: Vec<String>,
    /// The last is the champion.
    pub samples: Vec<Sample>,
    /// Its champion's score against the first run's.
    score: Option<Estimate>,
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

    /// Each run is a name and a directory. None if it was interrupted.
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
        for (name, dir) in named {
            let run = RunReader::open(dir)?;
            let own = &run.config().game;
            let first = &configs.first().unwrap_or(run.config()).game;
            if let Some(differences) = option_differences(first, own) {
                bail!(
                    "{} has other options than {}: its {differences}; compare only runs with the same options",
                    dir.display(),
                    named[0].1.display()
                );
            }
            ensure!(
                own == first,
                "{} plays {own}, and {} plays {first}",
                dir.display(),
                named[0].1.display()
            );
            sampled.push(
                sample(name, dir, &run, limits, batcher)
                    .with_context(|| format!("cannot read {}", dir.display()))?,
            );
            configs.push(run.config().clone());
        }

        // Every model plays the one before it in its run, and its peers in the first run and in the run before.
        let all: Vec<(usize, usize)> = sampled
            .iter()
            .enumerate()
            .flat_map(|(run, own)| own.iter().map(move |(place, ..)| (run, *place)))
            .collect();
        let mut matches = Vec::new();
        for (player, &(run, place)) in all.iter().enumerate() {
            let peers = BTreeSet::from([0, run.saturating_sub(1)]).into_iter().filter(|&other| other != run);
            let pairs = if place == EARLIER.len() { options.pairs } else { options.pairs.div_ceil(4) };
            matches.extend(
                peers
                    .filter_map(|other| all.iter().position(|&peer| peer == (other, place)))
                    .map(|peer| ([player, peer], pairs)),
            );
            matches.extend(
                player
                    .checked_sub(1)
                    .filter(|&before| all[before].0 == run)
                    .map(|before| ([player, before], options.pairs.div_ceil(4))),
            );
        }
        let players: Vec<&Entrant> = sampled.iter().flatten().map(|(.., entrant)| entrant).collect();
        let game = registry.get(&configs[0].game)?;
        let field = Field { game, config: &configs[0], players, cores, line, stop };
        let Played { pairings, mean_returns } = match field.play(&matches) {
            _ if stop.is_set() => return Ok(None),
            played => played?,
        };
        let anchor = sampled[0].len() - 1;
        let ratings = Ratings::fit(all.len(), anchor, &pairings);

        let keys: BTreeSet<String> =
            configs.iter().flat_map(|config| configs[0].differences(config)).map(|(key, ..)| key).collect();
        let mut numbers = 0..;
        let runs = named.iter().zip(&configs).zip(sampled).map(|(((name, _), config), own)| {
            let (players, samples): (Vec<usize>, Vec<Sample>) = own
                .into_iter()
                .zip(&mut numbers)
                .map(|((_, sample, _), player)| {
                    (
                        player,
                        Sample {
                            elo: ratings.difference(player, anchor),
                            mean_return: mean_returns[player],
                            ..sample
                        },
                    )
                })
                .unzip();
            let direct = pairings
                .iter()
                .find(|played| Some(&played.players[0]) == players.last() && played.players[1] == anchor);
            let settings = config.settings();
            Compared {
                name: name.clone(),
                settings: keys
                    .iter()
                    .filter_map(|key| settings.iter().find(|own| own.key == *key))
                    .map(|own| own.value.clone())
                    .collect(),
                samples,
                score: direct.map(|played| played.tally.score()),
            }
        });
        Ok(Some(Self {
            simulations: options.sims,
            games: games_per_pair(game.rules.players()) * u64::from(options.pairs),
            is_for_one: game.rules.players() == 1,
            runs: runs.collect(),
            keys: keys.into_iter().collect(),
        }))
    }
}

pub fn run(args: &Args, registry: &Registry, line: &progress::StatusLine) -> Result<()> {
    let named: Vec<_> = args.runs.iter().map(|dir| (dir.display().to_string(), dir.clone())).collect();
    let batcher = args.device.open()?;
    let cores = Cores::new(args.threads);
    let comparison =
        Comparison::of(&named, &args.options, &cores, batcher.as_ref(), registry, line, &Stop::default())?;
    comparison.map_or(Ok(()), |comparison| comparison.report(args.options.output.as_ref(), args.options.json))
}
