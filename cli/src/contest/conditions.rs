//! From the flags of a match or a tournament to its games.

use std::{num::NonZero, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use spar_evaluator::{
    EffortArgs, Openings,
    players::{Entrant, PlayerKind, PlayerSpec},
    tournament::{Report, Tournament},
};
use spar_games::Rules;
use spar_protocol::{Cores, config::ConfigError, process};
use spar_search::{GameKind, Registry};

use super::PLAYERS;
use crate::{
    device_arg::{DeviceArgs, games_at_once},
    files, model_arg, progress,
};

#[derive(clap::Args)]
pub(super) struct Conditions {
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
    /// Games to play at once [default: one a core; on a GPU up to 256, and one against the clock]
    #[arg(long, value_name = "N", env = "SPAR_THREADS")]
    threads: Option<NonZero<u16>>,
    #[command(flatten)]
    device: DeviceArgs,
    /// Seeds the openings and the baselines
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Save the games in this directory, and go on from those that it holds
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Conditions {
    pub fn play(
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
        let cores = Cores::new(self.threads).total();
        let threads =
            if self.threads.is_some() { cores } else { games_at_once(&Vec::from_iter(&entrants), cores) };
        let tournament = Tournament { game, entrants, gauntlet, pairs, openings, seed: self.seed };
        let (mut reporter, total) = (line.reporter(), tournament.total_pairs());
        let report = tournament.run(self.out.as_deref(), threads.try_into()?, &stop, |done| {
            reporter.count(done, total, "pairs")
        })?;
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
        let batcher = self.device.open()?;
        for PlayerSpec { name, kind } in players {
            let mut entrant = match kind {
                PlayerKind::Baseline(baseline) => Entrant::baseline(*baseline),
                PlayerKind::Outside(engine) => {
                    Entrant::outside(name, engine.clone().with_timeout(self.engine_timeout))
                }
                PlayerKind::Model(path, _) if !path.exists() => {
                    return Err(ConfigError::new(name, format!("no such run or file\n\n{PLAYERS}")).into());
                }
                PlayerKind::Model(path, own) => {
                    let (model, own_game) = model_arg::load_from(path, registry)?;
                    let wanted = game.get_or_insert(own_game).rules.name;
                    ensure!(
                        model.game() == wanted,
                        "{name} plays {}, but the game is {wanted}",
                        model.game()
                    );
                    let flags = own.or(self.effort);
                    flags.warn_if_tree_is_too_small(&own_game);
                    Entrant::model(name, Arc::new(model).into(), flags.effort(), batcher.as_ref())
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
        Ok((game.unwrap_or_else(|| registry.default_game()), entrants))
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
