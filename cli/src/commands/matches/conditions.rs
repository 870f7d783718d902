//! The flags that `spar match` and `spar tournament` share, and the tournament that they describe.

use std::{collections::HashSet, num::NonZero, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, anyhow, bail, ensure};
use spar_config::ConfigError;
use spar_engine::{
    Openings, SearchLimitArgs,
    matches::tournament::{Report, Schedule, Tournament},
    players::{Entrant, PlayerKind, PlayerSpec},
};
use spar_games::{
    Rules,
    general::{game_flag, option_differences},
};
use spar_search::{GameKind, Registry};
use spar_worker::{Cores, process};

use super::PLAYERS;
use crate::{
    args::{
        device::{DeviceArgs, games_at_once},
        model,
    },
    files::{self, ChosenBy},
    terminal::progress,
};

#[derive(clap::Args)]
pub(super) struct Conditions {
    /// Pairs of games for each meeting. A pair is one opening with the same dice, played once for each seat: 2 games
    /// with two seats, 3 with three, and 1 for each player in a game for one
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pairs: u32,
    /// Openings to draw from, in any format that `spar games convert` reads [default: random moves]
    #[arg(long, value_name = "FILE")]
    openings: Option<PathBuf>,
    /// The length of a random opening, or the most moves to take of each in --openings [default: 6, or a quarter of a shorter game; 0 in a game with chance; all of a file's]
    #[arg(long, value_name = "N")]
    opening_moves: Option<u16>,
    /// The game [default: the models' own, or reversi]
    #[arg(long)]
    game: Option<String>,
    #[command(flatten)]
    search: SearchLimitArgs,
    /// How long an outside engine may take over a reply before it forfeits the game
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = humantime::parse_duration)]
    engine_timeout: Duration,
    /// Games to play at once [default: one for each core; on a GPU up to 256, or one with --move-time]
    #[arg(long, value_name = "N", env = "SPAR_THREADS")]
    threads: Option<NonZero<u16>>,
    #[command(flatten)]
    device: DeviceArgs,
    /// The random seed of the openings, the dice and the baselines
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Save the games in this directory, and resume from any that it already holds
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also report each player's mean time for a move
    #[arg(long)]
    pub times: bool,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Conditions {
    pub fn play(
        &self,
        specs: &[PlayerSpec],
        schedule: Schedule,
        registry: &Registry,
        line: &progress::StatusLine,
    ) -> Result<(Rules, Report)> {
        let stop = process::stop_on_signals()?;
        let (game, players) = self.load_players(specs, registry)?;
        if schedule == Schedule::Match {
            expect_a_player_for_each_seat(&game.rules, players.len())?;
        }
        let should_stop = || stop.is_set();
        for player in &players {
            player.check(&game.rules, &should_stop)?;
        }
        let pairs = self.pairs as usize;
        let has_model = specs.iter().any(|spec| matches!(spec.kind, PlayerKind::Model(..)));
        let openings =
            self.openings(&game.rules, if has_model { ChosenBy::Model } else { ChosenBy::Flag })?;
        let cores = Cores::new(self.threads).total();
        let threads =
            if self.threads.is_some() { cores } else { games_at_once(&Vec::from_iter(&players), cores) };
        let tournament = Tournament { game, players, schedule, pairs, openings, seed: self.seed };
        let mut reporter = line.reporter();
        let total = tournament.total_pairs();
        let report = tournament.run(self.out.as_deref(), threads.try_into()?, &should_stop, |done| {
            reporter.count(done, total, "pairs")
        })?;
        if report.distinct_games < report.pairs {
            tracing::warn!(
                "most games are repeats, so the intervals are too narrow; use more varied openings"
            );
        }
        Ok((game.rules, report))
    }

    /// Loads the models, and gives every player a name of its own.
    fn load_players(&self, specs: &[PlayerSpec], registry: &Registry) -> Result<(GameKind, Vec<Entrant>)> {
        let mut game = self.game.as_deref().map(|name| files::find_game(name, registry)).transpose()?;
        let mut players = Vec::<Entrant>::new();
        let batcher = self.device.open()?;
        for PlayerSpec { name, kind } in specs {
            let mut player = match kind {
                PlayerKind::Baseline(baseline) => Entrant::baseline(*baseline),
                PlayerKind::Outside(engine) => {
                    let engine = engine.clone().with_timeout(self.engine_timeout);
                    Entrant::outside(name, engine.with_move_time(self.search.move_time))
                }
                PlayerKind::OpenSpielMcts(simulations) => Entrant::open_spiel_mcts(*simulations)?,
                PlayerKind::Model(path, _) if !path.exists() => {
                    return Err(ConfigError::new(name, format!("no such run or file\n\n{PLAYERS}")).into());
                }
                PlayerKind::Model(path, own) => {
                    let (model, own_game) = model::load_from(path, registry)?;
                    let wanted = game.get_or_insert(own_game).rules.name;
                    if let Some(differences) = option_differences(wanted, model.game()) {
                        let flag = game_flag(model.game());
                        let remedy = match &self.game {
                            Some(_) => format!("use {flag}, or a model of {wanted}"),
                            None => "name only models with the same options".to_owned(),
                        };
                        bail!("{name} is a model for other options: its {differences}; {remedy}");
                    }
                    ensure!(
                        model.game() == wanted,
                        "{name} plays {}, but the game is {wanted}",
                        model.game()
                    );
                    let flags = own.or(self.search);
                    flags.warn_if_tree_is_too_small(&own_game);
                    Entrant::model(name, Arc::new(model).into(), flags.limits(), batcher.as_ref())
                }
            };
            player.name = unique_name(name, &players);
            players.push(player);
        }
        Ok((game.unwrap_or_else(|| registry.default_game()), players))
    }

    fn openings(&self, rules: &Rules, chosen_by: ChosenBy) -> Result<Openings> {
        let Some(path) = &self.openings else {
            let chosen = self.opening_moves.map(|moves| Openings::Random { moves: moves.into() });
            return Ok(chosen.unwrap_or_else(|| Openings::usual(rules)));
        };
        let read = files::read_games(path, rules, chosen_by)?;
        let playable: Result<Vec<_>, String> = read.iter().map(|game| game.with_stated_komi(rules)).collect();
        let mut listed = playable.map_err(|why| anyhow!("{}: {why}", path.display()))?;
        if let Some(length) = self.opening_moves {
            let mut seen = HashSet::new();
            listed.retain_mut(|opening| {
                opening.moves.truncate(length.into());
                seen.insert((opening.start.clone(), opening.moves.clone()))
            });
        }
        let all = listed.len();
        listed.retain(|opening| opening.end().outcome().is_none());
        ensure!(!listed.is_empty(), "{} holds only finished games, which cannot be openings", path.display());
        if listed.len() < all {
            tracing::warn!("{}: skipping {} finished games", path.display(), all - listed.len());
        }
        if listed.len() < self.pairs as usize && !rules.has_chance {
            tracing::warn!(
                "{} openings must serve {} pairs; games that repeat make the intervals too narrow",
                listed.len(),
                self.pairs
            );
        }
        Ok(Openings::Listed(listed))
    }
}

/// A game for one takes any number of players, who each play alone.
fn expect_a_player_for_each_seat(rules: &Rules, players: usize) -> Result<(), ConfigError> {
    let seats = rules.players();
    if seats == 1 || players == seats {
        return Ok(());
    }
    let next_step = if players < seats {
        "name one for each seat; the same player may be named more than once"
    } else {
        "use spar tournament to compare more"
    };
    Err(ConfigError::new(
        "spar match",
        format!("{} is for {seats} players, not {players}; {next_step}", rules.name),
    ))
}

/// `name`, or the first of `name#2`, `name#3` and so on that no earlier player has.
fn unique_name(name: &str, earlier: &[Entrant]) -> String {
    let mut candidate = name.to_owned();
    let mut copy = 1;
    while earlier.iter().any(|player| player.name == candidate) {
        copy += 1;
        candidate = format!("{name}#{copy}");
    }
    candidate
}
