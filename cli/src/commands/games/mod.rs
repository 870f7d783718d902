//! `spar games`: game files, and moving games out of and into a run.

pub(crate) mod arrays;
pub(crate) mod import;

use std::path::PathBuf;

use anyhow::Result;
use spar_api::frames::StoredGame;
use spar_config::Overrides;
use spar_games::{
    Rules,
    notation::{self, Format, Tags, WrittenGame},
};
use spar_run::RunReader;
use spar_search::Registry;
use spar_server::ServerArgs;
use spar_worker::TokenArgs;

use crate::files::{self, GameArg};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Convert WTHOR, GGF, PGN, PSQ, CSV or transcripts, which are told apart by their content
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
    /// Write a run's newest positions and their targets as arrays, for NumPy or PyTorch
    Arrays(arrays::Args),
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
enum OutputFormat {
    Transcript,
    Ggf,
    Pgn,
    Csv,
}

#[derive(clap::Args)]
pub struct Output {
    /// The format to write
    #[arg(long, visible_alias = "format", default_value = "transcript")]
    to: OutputFormat,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Output {
    fn write(&self, rules: &Rules, games: impl Iterator<Item = Result<WrittenGame>>) -> Result<()> {
        let format = match self.to {
            OutputFormat::Transcript => Format::Transcript,
            OutputFormat::Ggf => Format::Ggf,
            OutputFormat::Pgn => Format::Pgn,
            OutputFormat::Csv => Format::Csv,
        };
        files::write(self.output.as_deref(), |out| {
            out.write_all(notation::file_header(rules, format).as_bytes())?;
            for game in games {
                out.write_all(notation::write_game(&game?, rules, format)?.as_bytes())?;
            }
            Ok(())
        })
    }
}

pub fn run(command: &Command, registry: &Registry) -> Result<()> {
    match command {
        Command::Convert { files, game, output } => {
            let rules = game.get(registry)?.rules;
            let games = files
                .iter()
                .map(|file| files::read_games(file, &rules, files::ChosenBy::Flag))
                .collect::<Result<Vec<_>>>()?;
            output.write(&rules, games.into_iter().flatten().map(Ok))
        }
        Command::Export { run, output } => {
            let run = RunReader::open(run)?;
            let rules = registry.get(&run.config().game)?.rules;
            output.write(&rules, run.games()?.map(|stored| Ok(written(stored?, &rules))))
        }
        Command::Arrays(args) => arrays::run(args, registry),
        Command::Import { files, run, overrides, token } => {
            let args = ServerArgs::private(run, overrides.clone(), spar_device::Device::Auto);
            import::run(files, token.read()?, &args, registry)
        }
    }
}

fn written(stored: StoredGame, rules: &Rules) -> WrittenGame {
    let player = stored.generation.map(|generation| format!("spar generation {generation}"));
    let event = Some(if player.is_some() { "self-play" } else { "imported" }.to_owned());
    let tags = Tags { event, comment: Some(format!("game {}", stored.index)), ..Tags::default() }
        .with_players(vec![player; rules.players()]);
    WrittenGame {
        start: rules.start(),
        moves: stored.record.moves.iter().map(|step| step.action).collect(),
        tags,
    }
}
