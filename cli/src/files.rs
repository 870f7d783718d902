//! The user's files: read within their limits, with each bad entry reported, and written whole.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use spar_config::ConfigError;
use spar_files::{Readers, write_atomically};
use spar_games::{
    Rules, builtin_rules,
    general::{game_flag, split_options},
    notation::{self, BadEntry, Cause, Format, GameFile, MAX_FILE_BYTES, NameLists, Problem, WrittenGame},
    reversi::read_wthor_names,
};
use spar_search::{GameKind, Registry};

/// The `--game` flag of the commands that have no model to tell them.
#[derive(clap::Args)]
pub struct GameArg {
    /// The game [default: reversi]
    #[arg(long)]
    game: Option<String>,
}

impl GameArg {
    pub fn get(&self, registry: &Registry) -> Result<GameKind, ConfigError> {
        self.game.as_ref().map_or_else(|| Ok(registry.default_game()), |name| find_game(name, registry))
    }
}

pub fn find_game(name: &str, registry: &Registry) -> Result<GameKind, ConfigError> {
    registry.get(name).map_err(|unknown| ConfigError::new("--game", unknown.to_string()))
}

/// `-` is standard input.
fn read(path: &Path) -> Result<Vec<u8>> {
    let limit = MAX_FILE_BYTES as u64;
    let mut bytes = Vec::new();
    let too_large = || format!("it is larger than the limit of {} MiB", limit >> 20);
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        ensure!(file.metadata()?.len() <= limit, too_large());
        Box::new(file)
    };
    ensure!(source.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit, too_large());
    Ok(bytes)
}

fn report(path: &Path, bad: &[BadEntry], more: usize) {
    for entry in bad {
        tracing::warn!("{}: skipping {entry}", path.display());
    }
    if more > 0 {
        tracing::warn!("{}: skipping {more} more bad entries", path.display());
    }
}

/// WTHOR keeps its names in two files beside the games, in either case.
fn wthor_names(games: &Path) -> NameLists {
    let beside = |name: &str| {
        let mut entries =
            fs::read_dir(games.parent().filter(|dir| *dir != Path::new("")).unwrap_or(Path::new(".")))
                .ok()?
                .flatten();
        read(&entries.find(|entry| entry.file_name().eq_ignore_ascii_case(name))?.path()).ok()
    };
    read_wthor_names(beside("wthor.jou").as_deref(), beside("wthor.trn").as_deref())
}

/// What has chosen the game that a file is read for, and so what the user can change.
#[derive(Clone, Copy)]
pub enum ChosenBy {
    Flag,
    Model,
    Stage,
}

/// The game that an entry says it is, if that is why it was refused.
fn named_game(entry: &BadEntry) -> Option<&str> {
    match &entry.cause {
        Cause::OtherOptions { game, .. } => Some(game),
        Cause::OtherGame { text, .. } => {
            let (name, _) = split_options(text);
            let is_known = builtin_rules().iter().any(|builtin| builtin.name == name);
            // A long text has been cut short, and with it the options.
            is_known.then_some(if text.ends_with("...") { name } else { text })
        }
        _ => None,
    }
}

/// One message for the whole file, since its entries most likely share one cause.
fn why_no_games(file: &GameFile, rules: &Rules, chosen_by: ChosenBy) -> String {
    let first = file.bad.first().map(BadEntry::to_string).unwrap_or_default();
    let others = match file.bad.len() + file.more_bad {
        0 | 1 => String::new(),
        count => format!(" (the first of {count} bad entries)"),
    };
    let (reading, advice) = match file.format {
        // Any text that has no other format is taken for transcripts.
        Format::Transcript => (
            "transcripts".into(),
            if rules.is_general {
                "check the choice of game and its options, and that the file is PGN, SGF, EPD, CSV or transcripts"
            } else {
                "check the choice of game, and that the file is WTHOR, GGF, PGN, SGF, PSQ, CSV or transcripts"
            },
        ),
        format => (format.to_string(), "check the choice of game and that entry"),
    };
    let advice = match (file.bad.first().and_then(named_game), chosen_by) {
        (Some(game), ChosenBy::Flag) => format!("add {}, in place of any other game", game_flag(game)),
        (Some(game), ChosenBy::Model) => format!("use a model of {game}"),
        (Some(game), ChosenBy::Stage) => format!("import it in a stage whose game is {game}"),
        (None, _) => advice.to_owned(),
    };
    format!("read as {reading}, it holds no good game of {}; {first}{others}; {advice}", rules.name)
}

/// The good games of a file. It is an error if there is none.
pub fn read_games(path: &Path, rules: &Rules, chosen_by: ChosenBy) -> Result<Vec<WrittenGame>> {
    let read = || {
        let file = notation::read_games(&read(path)?, rules, &wthor_names(path))?;
        ensure!(!file.games.is_empty(), why_no_games(&file, rules, chosen_by));
        report(path, &file.bad, file.more_bad);
        Ok(file.games)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The good positions of a file. It is an error if there is none.
pub fn read_problems(path: &Path, rules: &Rules) -> Result<Vec<Problem>> {
    let file = read(path).and_then(|bytes| Ok(notation::read_problems(&bytes, rules)?));
    let file = file.with_context(|| format!("cannot read {}", path.display()))?;
    report(path, &file.bad, file.more_bad);
    Ok(file.problems)
}

/// Writes to standard output, or to a file that replaces an earlier one only once it is complete.
pub fn write(path: Option<&Path>, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let stream = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        fill(&mut out).and_then(|()| Ok(out.flush()?))
    };
    let Some(path) = path.filter(|path| *path != Path::new("-")) else {
        return stream(&mut io::stdout().lock());
    };
    let replace = || {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        // A device or a pipe is written to, never replaced.
        if path.exists() && !path.is_file() {
            return stream(&mut File::options().write(true).open(path)?);
        }
        write_atomically(&path, Readers::Default, stream)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
