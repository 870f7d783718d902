//! Games from outside, on their way into a run.

use std::{
    collections::HashMap,
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, bail, ensure};
use spar_games::{GameRecord, MoveRecord, Rules, SearchRecord, notation::WrittenGame};
use spar_protocol::{
    Client, Endpoint, Token,
    api::Stored,
    frames::{self, ImportedGame},
};
use spar_search::Registry;
use spar_server::{Plan, RunReader, Server, ServerArgs};

use crate::files;

/// A transaction of more would hold up a run that is training.
const GAMES_PER_REQUEST: usize = 250;

/// The targets are the move that was played and the game's result. None unless it is a whole game.
fn record(game: &WrittenGame, rules: &Rules) -> Option<GameRecord> {
    let (outcome, mut position) =
        (game.end().outcome().filter(|_| game.has_standard_start(rules))?, rules.start());
    let step = |&action: &spar_games::Action| {
        let search = Some(SearchRecord::new(outcome.value_for(position.to_move()), &[(action, 1.0)]));
        position.play(action).then_some(MoveRecord { action, search })
    };
    Some(GameRecord { moves: game.moves.iter().map(step).collect::<Option<_>>()? })
}

/// The whole games of some files, each with which copy of itself it is in its file.
pub struct Imports {
    rules: Rules,
    games: Vec<(u32, WrittenGame)>,
}

impl Imports {
    pub fn of(paths: &[PathBuf], rules: Rules) -> Result<Self> {
        let mut games = Vec::new();
        for path in paths {
            let (read, mut copies, before) = (files::read_games(path, &rules)?, HashMap::new(), games.len());
            for game in read.iter().filter(|game| record(game, &rules).is_some()) {
                games.push((
                    *copies.entry(&game.moves).and_modify(|copy| *copy += 1).or_insert(0),
                    game.clone(),
                ));
            }
            if let skipped @ 1.. = read.len() - (games.len() - before) {
                tracing::warn!(
                    "{}: skipping {skipped} games that are unfinished or start from another position",
                    path.display()
                );
            }
        }
        ensure!(!games.is_empty(), "there is no finished game from the usual start to import");
        Ok(Self { rules, games })
    }

    pub fn send(&self, server: &Endpoint) -> Result<Stored> {
        let imported = |(copy, game): &(u32, WrittenGame)| {
            Some(Ok(ImportedGame { copy: *copy, record: record(game, &self.rules)? }))
        };
        send(server, self.games.iter().filter_map(imported))
    }
}

pub fn send(server: &Endpoint, games: impl Iterator<Item = Result<ImportedGame>>) -> Result<Stored> {
    let (client, mut games, mut total) =
        (Client::impatient(server)?, games.peekable(), Stored { stored: 0, repeated: 0 });
    while games.peek().is_some() {
        let some = games.by_ref().take(GAMES_PER_REQUEST).collect::<Result<Vec<_>>>()?;
        for (_, frame) in frames::encode_uploads(&some) {
            let reply: Stored = client.post_frame("imports", frame)?;
            total = Stored { stored: total.stored + reply.stored, repeated: total.repeated + reply.repeated };
        }
    }
    Ok(total)
}

/// `spar games import`.
pub fn run(paths: &[PathBuf], token: Option<Token>, args: &ServerArgs, registry: &Registry) -> Result<()> {
    // Every file is read before anything is stored, so that a wrong one changes nothing.
    let plan = Plan::new(args, registry)?;
    let imports = Imports::of(paths, plan.game.rules)?;
    // Only a server writes a run: the one that is running, or else one of our own.
    let (url, own) =
        match RunReader::open_if_present(&plan.dir)?.map(|run| run.server()).transpose()?.flatten() {
            Some(_) if plan.previous.as_ref() != Some(&plan.config) => {
                bail!("the run's settings cannot change while its server runs")
            }
            Some(url) if token.is_some() => (url.with_token(token), None),
            Some(url) => (url, None),
            None => Server::start_for_writing(plan).map(|server| (server.url().clone(), Some(server)))?,
        };
    let sent = imports.send(&url);
    let total = own.map_or(Ok(()), Server::shut_down).and(sent)?;
    let positions: usize = imports.games.iter().map(|(_, game)| game.moves.len()).sum();
    tracing::info!(
        "training draws from the newest positions; for all of these, set replay.min_positions={positions}"
    );
    Ok(writeln!(io::stdout(), "imported {} games; {} were there already", total.stored, total.repeated)?)
}
