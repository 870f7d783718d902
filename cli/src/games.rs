//! `spar games`: game files, and moving games out of and into a run.

use std::{
    collections::HashMap,
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, bail, ensure};
use spar_games::{
    GameRecord, MoveRecord, Rules, SearchRecord,
    notation::{self, Format, Tags, WrittenGame},
};
use spar_protocol::{
    Client, Token, TokenArgs,
    api::Stored,
    config::Overrides,
    frames::{self, ImportedGame, StoredGame},
};
use spar_search::Registry;
use spar_server::{Plan, RunReader, Server, ServerArgs};

use crate::files::{self, GameArg};

/// Keeps a request far below the server's limit, even on a large board.
const GAMES_PER_REQUEST: usize = 250;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Convert WTHOR, GGF, PGN or transcripts, which are told apart by their content
    Convert {
        /// The files; - is standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        game: GameArg,
        #[command(flatten)]
        output: Output,
    },
    /// Write a run's games, oldest first
    Export {
        /// The run's directory; it may be training
        #[arg(long, value_name = "DIR", env = "SPAR_RUN")]
        run: PathBuf,
        #[command(flatten)]
        output: Output,
    },
    /// Add finished games to a run, to be trained on; creates the run if need be
    Import {
        /// The files; - is standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// The run's directory; it may be training
        #[arg(long, value_name = "DIR", env = "SPAR_RUN")]
        run: PathBuf,
        #[command(flatten)]
        overrides: Overrides,
        #[command(flatten)]
        token: TokenArgs,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Written {
    Transcript,
    Ggf,
    Pgn,
}

#[derive(clap::Args)]
pub struct Output {
    /// The format to write
    #[arg(long, visible_alias = "format", default_value = "transcript")]
    to: Written,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Output {
    fn write(&self, rules: &Rules, games: impl Iterator<Item = Result<WrittenGame>>) -> Result<()> {
        let format = match self.to {
            Written::Transcript => Format::Transcript,
            Written::Ggf => Format::Ggf,
            Written::Pgn => Format::Pgn,
        };
        files::write(self.output.as_deref(), |out| {
            games.into_iter().try_for_each(|game| {
                Ok(out.write_all(notation::write_game(&game?, rules, format)?.as_bytes())?)
            })
        })
    }
}

pub fn run(command: &Command, registry: &Registry) -> Result<()> {
    match command {
        Command::Convert { files, game, output } => {
            let rules = game.get(registry)?.rules;
            let games =
                files.iter().map(|file| files::read_games(file, &rules)).collect::<Result<Vec<_>>>()?;
            output.write(&rules, games.into_iter().flatten().map(Ok))
        }
        Command::Export { run, output } => {
            let run = RunReader::open(run)?;
            let rules = registry.get(&run.config().game)?.rules;
            output.write(&rules, run.games()?.map(|stored| Ok(written(stored?, &rules))))
        }
        Command::Import { files, run, overrides, token } => {
            let args = ServerArgs::private(run, overrides.clone(), spar_torch::Device::Auto);
            import(files, token.read()?, &args, registry)
        }
    }
}

fn written(stored: StoredGame, rules: &Rules) -> WrittenGame {
    let player = stored.generation.map(|generation| format!("spar generation {generation}"));
    let event = Some(if player.is_some() { "self-play" } else { "imported" }.to_owned());
    let tags = Tags {
        first: player.clone(),
        second: player,
        event,
        comment: Some(format!("game {}", stored.index)),
        date: None,
    };
    WrittenGame {
        start: rules.start(),
        moves: stored.record.moves.iter().map(|step| step.action).collect(),
        tags,
    }
}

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

fn import(paths: &[PathBuf], token: Option<Token>, args: &ServerArgs, registry: &Registry) -> Result<()> {
    // Every file is read before anything is stored, so that a wrong one changes nothing.
    let (plan, mut games) = (Plan::new(args, registry)?, Vec::new());
    let rules = plan.game.rules;
    for path in paths {
        let (read, mut copies, before) = (files::read_games(path, &rules)?, HashMap::new(), games.len());
        for game in read.iter().filter(|game| record(game, &rules).is_some()) {
            games.push((*copies.entry(&game.moves).and_modify(|copy| *copy += 1).or_insert(0), game.clone()));
        }
        if let skipped @ 1.. = read.len() - (games.len() - before) {
            tracing::warn!(
                "{}: skipping {skipped} games that are unfinished or start from another position",
                path.display()
            );
        }
    }
    ensure!(!games.is_empty(), "there is no finished game from the usual start to import");

    // Only a server writes a run: the one that is running, or else one of our own.
    let (url, own) =
        match RunReader::open_if_present(&plan.dir)?.map(|run| run.server()).transpose()?.flatten() {
            Some(_) if plan.previous.as_ref() != Some(&plan.config) => {
                bail!("the run's settings cannot change while its server runs")
            }
            Some(url) if token.is_some() => (url.with_token(token), None),
            Some(url) => (url, None),
            None => Server::start(plan).map(|server| (server.url().clone(), Some(server)))?,
        };
    let (client, mut total) = (Client::impatient(&url)?, Stored { stored: 0, repeated: 0 });
    for chunk in games.chunks(GAMES_PER_REQUEST) {
        let imported = |(copy, game): &(u32, WrittenGame)| {
            Some(ImportedGame { copy: *copy, record: record(game, &rules)? })
        };
        let reply: Stored = client.post_frame(
            "imports",
            frames::encode_games(&chunk.iter().filter_map(imported).collect::<Vec<_>>()),
        )?;
        total = Stored { stored: total.stored + reply.stored, repeated: total.repeated + reply.repeated };
    }
    own.map_or(Ok(()), Server::shut_down)?;
    let positions: usize = games.iter().map(|(_, game)| game.moves.len()).sum();
    tracing::info!(
        "training draws from the newest positions; for all of these, set replay.min_positions={positions}"
    );
    Ok(writeln!(io::stdout(), "imported {} games; {} were there already", total.stored, total.repeated)?)
}
