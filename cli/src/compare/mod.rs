//! `spar compare`: runs side by side. Models from along each run play one another, which puts them all on one scale.

mod page;

use std::{
    collections::BTreeSet,
    io::{self, Write},
    num::NonZero,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use spar_evaluator::{Effort, Openings, players::Entrant};
use spar_protocol::{Config, Cores, Stop, api::Generation};
use spar_rating::{Encounter, Estimate, Ratings, Tally};
use spar_search::{GameKind, Registry};
use spar_server::RunReader;

use crate::{files, progress, status::interval};

/// Before its champion, a run is sampled at these shares of its clock.
const EARLIER: [f64; 3] = [0.125, 0.25, 0.5];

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
}

#[derive(clap::Args)]
pub struct Options {
    /// Pairs of games between two champions; earlier models play a quarter as many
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
    pub elo: Option<Estimate>,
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
    games: u32,
    /// The settings that differ.
    keys: Vec<String>,
    pub runs: Vec<Compared>,
}

/// A staged run's time and games include those of the stages before its last.
fn head_start(run: &RunReader, named: &Path) -> Result<(f64, u64)> {
    let (mut seconds, mut games, mut stage) = (0.0, 0, run.status()?);
    while let Some(parent) = stage.parent.filter(|_| run.path() != named) {
        let before = RunReader::open(&named.join(Path::new(&parent.dir).file_name().unwrap_or_default()))?;
        stage = before.status()?;
        (seconds, games) = (seconds + stage.seconds, games + stage.games - before.imported_games()?);
    }
    Ok((seconds, games))
}

/// Some of a run's models, each with its place among all runs' samples, from 0 for the earliest.
fn sample(name: &str, dir: &Path, run: &RunReader, effort: Effort) -> Result<Vec<(usize, Sample, Entrant)>> {
    let (status, (seconds, games)) = (run.status()?, head_start(run, dir)?);
    let (champion, copied) = (run.generation(status.champion)?, run.imported_games()?);
    let earlier = EARLIER.map(|share| run.generation_near(share * status.seconds));
    let mut samples = Vec::new();
    for (place, info) in earlier.into_iter().chain([Ok(champion)]).enumerate() {
        let Some(info) = info?.filter(|info| place == EARLIER.len() || info.generation < status.champion)
        else {
            continue;
        };
        samples.retain(|(_, sample, _): &(_, Sample, _)| sample.generation != info.generation);
        let entrant = Entrant::model(name, Arc::new(run.model(Some(info.generation))?), effort);
        let games = games + info.games.saturating_sub(copied);
        samples.push((
            place,
            Sample { generation: info.generation, seconds: seconds + info.seconds, games, elo: None },
            entrant,
        ));
    }
    Ok(samples)
}

/// Each match is two players and a number of pairs. They are cut up, so that every core has work to the end.
fn play(
    game: &GameKind,
    config: &Config,
    players: &[&Entrant],
    matches: &[([usize; 2], u32)],
    cores: &Cores,
    line: &progress::Line,
    stop: &Stop,
) -> Result<Vec<Encounter>> {
    let most = matches.iter().map(|&(_, pairs)| pairs as usize).max().unwrap_or(0);
    let openings = Openings::Random { moves: config.gate.opening_moves }.take(&game.rules, most, 0);
    let pieces = matches.iter().enumerate().flat_map(|(index, &(_, pairs))| {
        openings[..pairs as usize].chunks(10).map(move |some| (index, some))
    });
    let (pieces, next, (done, results)) = (pieces.collect::<Vec<_>>(), AtomicUsize::new(0), mpsc::channel());
    let mut encounters: Vec<Encounter> =
        matches.iter().map(|&(players, _)| Encounter { players, tally: Tally::default() }).collect();
    thread::scope(|scope| {
        for done in vec![done; cores.total()] {
            let (pieces, next) = (&pieces, &next);
            scope.spawn(move || {
                while let Some(&(index, some)) = pieces.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let tally = spar_evaluator::play_match(
                        game,
                        matches[index].0.map(|player| players[player]),
                        some,
                        &|| stop.is_set(),
                    );
                    done.send((index, tally)).ok()?;
                }
                Some(())
            });
        }
        let mut reporter = line.reporter();
        for (count, (index, tally)) in results.into_iter().enumerate() {
            encounters[index].tally += tally?;
            reporter.count(count + 1, pieces.len(), "parts of the matches");
        }
        Ok(encounters)
    })
}

impl Comparison {
    /// Each run is a name and a directory. None if it was interrupted.
    pub fn of(
        named: &[(String, PathBuf)],
        options: &Options,
        cores: &Cores,
        registry: &Registry,
        line: &progress::Line,
        stop: &Stop,
    ) -> Result<Option<Self>> {
        let effort = Effort { simulations: options.sims, time: None, solver: false };
        let (mut configs, mut sampled) = (Vec::<Config>::new(), Vec::new());
        for (name, dir) in named {
            let run = RunReader::open(dir)?;
            let (own, first) = (&run.config().game, &configs.first().unwrap_or(run.config()).game);
            ensure!(
                own == first,
                "{} plays {own}, and {} plays {first}",
                dir.display(),
                named[0].1.display()
            );
            sampled.push(
                sample(name, dir, &run, effort).with_context(|| format!("cannot read {}", dir.display()))?,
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
        let encounters = match play(
            &registry.get(&configs[0].game)?,
            &configs[0],
            &players,
            &matches,
            cores,
            line,
            stop,
        ) {
            _ if stop.is_set() => return Ok(None),
            played => played?,
        };
        let anchor = sampled[0].len() - 1;
        let ratings = Ratings::fit(all.len(), anchor, &encounters);

        let keys: BTreeSet<String> =
            configs.iter().flat_map(|config| configs[0].differences(config)).map(|(key, ..)| key).collect();
        let mut numbers = 0..;
        let runs = named.iter().zip(&configs).zip(sampled).map(|(((name, _), config), own)| {
            let (players, samples): (Vec<usize>, Vec<Sample>) = own
                .into_iter()
                .zip(&mut numbers)
                .map(|((_, sample, _), player)| {
                    (player, Sample { elo: ratings.difference(player, anchor), ..sample })
                })
                .unzip();
            let direct = encounters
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
            games: 2 * options.pairs,
            runs: runs.collect(),
            keys: keys.into_iter().collect(),
        }))
    }

    /// The heading, and a row for each run's champion.
    fn rows(&self) -> Vec<Vec<String>> {
        let fixed = ["champion", "time", "games", "Elo", "score against the first"].map(String::from);
        let row = |run: &Compared| {
            let Sample { generation, seconds, games, elo } = run.samples[run.samples.len() - 1];
            let [elo, score] = if run.score.is_some() {
                [interval(elo, 0), interval(run.score, 2)]
            } else {
                ["0".into(), String::new()]
            };
            let figures = [generation.to_string(), progress::clock(seconds), games.to_string(), elo, score];
            [&[run.name.escape_debug().to_string()], &run.settings[..], &figures].concat()
        };
        [[&["run".into()], &self.keys[..], &fixed].concat()]
            .into_iter()
            .chain(self.runs.iter().map(row))
            .collect()
    }

    fn method(&self) -> String {
        format!(
            "Each score is over {} games, at {} simulations a move. Intervals are 95%.",
            self.games, self.simulations
        )
    }

    pub fn report(&self, page: Option<&PathBuf>, json: bool) -> Result<()> {
        let mut out = io::stdout().lock();
        if json {
            writeln!(out, "{}", serde_json::to_string(self)?)?;
        } else {
            print_table(&mut out, &self.rows())?;
            writeln!(out, "{}", self.method())?;
        }
        page.iter().try_for_each(|path| {
            files::write(Some(path), |out| Ok(out.write_all(page::html(self).as_bytes())?))
        })
    }
}

pub fn print_table(out: &mut impl Write, rows: &[Vec<String>]) -> io::Result<()> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    rows.iter().try_for_each(|row| {
        let cells: Vec<String> =
            row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())
    })
}

pub fn run(args: &Args, registry: &Registry, line: &progress::Line) -> Result<()> {
    let named: Vec<_> = args.runs.iter().map(|dir| (dir.display().to_string(), dir.clone())).collect();
    let comparison =
        Comparison::of(&named, &args.options, &Cores::new(args.threads), registry, line, &Stop::default())?;
    comparison.map_or(Ok(()), |comparison| comparison.report(args.options.output.as_ref(), args.options.json))
}
