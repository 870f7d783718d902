//! `spar match` and `spar tournament`.

use std::{
    io::{self, Write},
    num::NonZero,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, ensure};
use spar_evaluator::{
    Openings,
    players::{EffortArgs, Entrant, PlayerKind, PlayerSpec},
    tournament::{Record, Report, Tournament},
};
use spar_games::Rules;
use spar_protocol::{Cores, config::ConfigError, process};
use spar_search::{GameKind, Registry};

use crate::{files, model_arg, progress, status::interval};

pub const PLAYERS: &str = "\
A player is one of these, optionally after NAME=
  MODEL[,sims=N][,time=100ms][,no-solver]   a run directory, DIR@N or a model file
  random, greedy, mcts:PLAYOUTS, alphabeta:DEPTH
  gtp:COMMAND, nboard:DEPTH:COMMAND         an outside engine";

#[derive(clap::Args)]
pub struct MatchArgs {
    /// The player whose score is reported
    a: PlayerSpec,
    /// Its opponent
    b: PlayerSpec,
    #[command(flatten)]
    conditions: Conditions,
}

#[derive(clap::Args)]
pub struct TournamentArgs {
    /// Two or more players
    #[arg(required = true, num_args = 2..=100, value_name = "PLAYER")]
    players: Vec<PlayerSpec>,
    /// The first player meets each of the others, instead of all meeting all
    #[arg(long)]
    gauntlet: bool,
    #[command(flatten)]
    conditions: Conditions,
}

#[derive(clap::Args)]
struct Conditions {
    /// Pairs of games between each two players; a pair is one opening with each colour
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pairs: u32,
    /// Openings to draw from, in any format that `spar games convert` reads [default: random moves]
    #[arg(long, value_name = "FILE")]
    openings: Option<PathBuf>,
    /// The length of a random opening [default: 6, or a quarter of a shorter game]
    #[arg(long, value_name = "N", conflicts_with = "openings")]
    opening_moves: Option<u16>,
    /// The game [default: the models' own, or reversi]
    #[arg(long)]
    game: Option<String>,
    #[command(flatten)]
    effort: EffortArgs,
    /// An outside engine forfeits if an answer takes longer
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = humantime::parse_duration)]
    engine_timeout: Duration,
    /// Games to play at once [default: one a core]
    #[arg(long, value_name = "N", env = "SPAR_THREADS")]
    threads: Option<NonZero<u16>>,
    /// Seeds the openings and the baselines
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Save the games in this directory, and go on from those that it holds
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run_match(args: &MatchArgs, registry: &Registry, line: &progress::Line) -> Result<()> {
    let report = args.conditions.play(&[args.a.clone(), args.b.clone()], false, registry, line)?;
    let (mut out, pairing) = (io::stdout().lock(), &report.pairings[0]);
    let Record { wins, draws, losses, score, .. } = pairing.record;
    if args.conditions.json {
        let mut json = serde_json::to_value(&report)?;
        (json["score"], json["elo"]) = (serde_json::to_value(score)?, serde_json::to_value(pairing.elo)?);
        return Ok(writeln!(out, "{json}")?);
    }
    writeln!(out, "{} against {}: +{wins} ={draws} -{losses}", pairing.players[0], pairing.players[1])?;
    writeln!(out, "score  {}\nElo    {}", interval(Some(score), 3), interval(pairing.elo, 0))?;
    Ok(print_footnotes(&mut out, &report)?)
}

pub fn run_tournament(args: &TournamentArgs, registry: &Registry, line: &progress::Line) -> Result<()> {
    let report = args.conditions.play(&args.players, args.gauntlet, registry, line)?;
    let mut out = io::stdout().lock();
    if args.conditions.json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&report)?)?);
    }
    let mut ranked: Vec<_> = report.players.iter().collect();
    ranked.sort_by_key(|player| std::cmp::Reverse(player.elo.map(|elo| (elo.value * 100.0) as i64)));
    let width = ranked.iter().map(|player| player.name.chars().count()).max().unwrap_or(0).max(6);
    let ranks: String = (1..=ranked.len()).map(|rank| format!("{rank:>6}")).collect();
    writeln!(out, "    {:width$}  {:22}{:21}{ranks}", "player", "Elo", "score")?;
    for (rank, player) in (1..).zip(&ranked) {
        let cell = |other: &&spar_evaluator::tournament::PlayerReport| {
            let met = |[a, b]: [&String; 2]| {
                report.pairings.iter().find(|pairing| pairing.players[0] == *a && pairing.players[1] == *b)
            };
            let score = met([&player.name, &other.name]).map(|pairing| pairing.record.score.value);
            let score =
                score.or(met([&other.name, &player.name]).map(|pairing| 1.0 - pairing.record.score.value));
            score.map_or(format!("{:>6}", "-"), |score| format!("{score:6.2}"))
        };
        let (elo, score) = (interval(player.elo, 0), interval(Some(player.record.score), 2));
        writeln!(
            out,
            "{rank:>2}  {:width$}  {elo:22}{score:21}{}",
            player.name,
            ranked.iter().map(cell).collect::<String>()
        )?;
    }
    writeln!(out, "Elo is relative to {}.", report.anchor)?;
    Ok(print_footnotes(&mut out, &report)?)
}

fn print_footnotes(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let cut_short = if report.complete { "" } else { " It was interrupted." };
    writeln!(
        out,
        "{} games, {} distinct. Intervals are 95%.{cut_short}",
        report.games, report.distinct_games
    )?;
    for forfeit in report.forfeits.iter().take(10) {
        writeln!(out, "{} forfeited in pair {}: {}", forfeit.player, forfeit.pair, forfeit.reason)?;
    }
    if report.forfeits.len() > 10 {
        writeln!(out, "There were {} forfeits in all.", report.forfeits.len())?;
    }
    Ok(())
}

impl Conditions {
    fn play(
        &self,
        players: &[PlayerSpec],
        gauntlet: bool,
        registry: &Registry,
        line: &progress::Line,
    ) -> Result<Report> {
        let stop = process::stop_on_signals()?;
        let (game, entrants) = self.enter(players, registry)?;
        entrants.iter().try_for_each(|entrant| entrant.check(&game.rules, &|| stop.is_set()))?;
        let (pairs, openings) = (self.pairs as usize, self.openings(&game.rules)?);
        let tournament = Tournament { game, entrants, gauntlet, pairs, openings, seed: self.seed };
        let (mut reporter, total) = (line.reporter(), tournament.total_pairs());
        let threads = Cores::new(self.threads).total().try_into()?;
        let report = tournament
            .run(self.out.as_deref(), threads, &stop, |done| reporter.count(done, total, "pairs"))?;
        if 2 * report.distinct_games < report.games {
            tracing::warn!(
                "most games are repeats, so the intervals are too narrow; use more varied openings"
            );
        }
        Ok(report)
    }

    /// Loads the models, and gives every player a name of its own.
    fn enter(&self, players: &[PlayerSpec], registry: &Registry) -> Result<(GameKind, Vec<Entrant>)> {
        let (mut game, mut entrants) = (
            self.game.as_deref().map(|name| files::find_game(name, registry)).transpose()?,
            Vec::<Entrant>::new(),
        );
        for PlayerSpec { name, kind } in players {
            let mut entrant = match kind {
                PlayerKind::Baseline(baseline) => Entrant::baseline(*baseline),
                PlayerKind::Outside(engine) => {
                    Entrant::outside(name, engine.clone().with_timeout(self.engine_timeout))
                }
                PlayerKind::Model(path, _) if !model_arg::may_exist(path) => {
                    return Err(ConfigError::new(name, format!("no such run or file\n\n{PLAYERS}")).into());
                }
                PlayerKind::Model(path, own) => {
                    let (model, own_game) = model_arg::load(path, registry)?;
                    let wanted = game.get_or_insert(own_game).rules.name;
                    ensure!(
                        model.game() == wanted,
                        "{name} plays {}, but the game is {wanted}",
                        model.game()
                    );
                    Entrant::model(name, Arc::new(model), own.or(self.effort).effort())
                }
            };
            let free = |name: &String| entrants.iter().all(|earlier| earlier.name != *name);
            entrant.name = [name.clone()]
                .into_iter()
                .chain((2..).map(|copy| format!("{name}#{copy}")))
                .find(free)
                .unwrap_or_default();
            entrants.push(entrant);
        }
        Ok((game.map_or_else(|| files::find_game("reversi", registry), Ok)?, entrants))
    }

    fn openings(&self, rules: &Rules) -> Result<Openings> {
        let Some(path) = &self.openings else {
            return Ok(Openings::Random {
                moves: self.opening_moves.map_or((rules.max_moves / 4).min(6), usize::from),
            });
        };
        let mut listed = files::read_games(path, rules)?;
        let all = listed.len();
        listed.retain(|opening| opening.end().outcome().is_none());
        ensure!(!listed.is_empty(), "{} holds only finished games, which cannot be openings", path.display());
        if listed.len() < all {
            tracing::warn!("{}: skipping {} finished games", path.display(), all - listed.len());
        }
        if listed.len() < self.pairs as usize {
            tracing::warn!(
                "{} openings must serve {} pairs; games that repeat make the intervals too narrow",
                listed.len(),
                self.pairs
            );
        }
        Ok(Openings::Listed(listed))
    }
}
