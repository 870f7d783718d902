//! Reads the games to analyse, from a file or from `--moves`.

use std::{io, path::Path};

use anyhow::{Result, anyhow, bail};
use spar_config::ConfigError;
use spar_games::{
    Rules,
    notation::{self, FileError, NameLists, WrittenGame},
};

use crate::files;

pub(super) fn from_file(path: &Path, rules: &Rules) -> Result<Vec<WrittenGame>> {
    files::read_games(path, rules, files::ChosenBy::Model).map_err(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == io::ErrorKind::NotFound) {
            return anyhow!("{error:#}; to give the moves themselves, use --moves");
        }
        if matches!(error.downcast_ref(), Some(FileError::Empty)) {
            return anyhow!("{error:#}; for the starting position, leave the file out");
        }
        error
    })
}

/// Without any moves, the game is the starting position.
pub(super) fn from_moves(moves: &str, rules: &Rules) -> Result<Vec<WrittenGame>, ConfigError> {
    if moves.trim().is_empty() {
        return Ok(vec![WrittenGame::starting_at(rules.start())]);
    }
    let read = notation::read_games(moves.as_bytes(), rules, &NameLists::default());
    let file = read.map_err(|error| ConfigError::new("--moves", error.to_string()))?;
    match file.bad.first() {
        Some(bad) => Err(ConfigError::new("--moves", bad.to_string())),
        None => Ok(file.games),
    }
}

/// Gives each numbered game the komi that is `chosen`, or else the one that its file states. A game whose own komi the
/// model cannot play is left out, with a warning. It is an error if none is left.
pub(super) fn with_komi(
    games: Vec<(usize, WrittenGame)>,
    chosen: Option<f32>,
    rules: &Rules,
) -> Result<Vec<(usize, WrittenGame)>> {
    if let Some(komi) = chosen {
        notation::check_komi(komi, rules).map_err(|why| ConfigError::new("--komi", why))?;
    }
    let mut playable = Vec::new();
    let mut refusals = Vec::new();
    for (number, game) in games {
        match chosen.map_or_else(|| game.with_stated_komi(rules), |komi| game.with_komi(komi, rules)) {
            Ok(game) => playable.push((number, game)),
            Err(why) => refusals.push(format!("game {number}: {why}, or choose another komi with --komi")),
        }
    }
    if let Some(first) = refusals.first().filter(|_| playable.is_empty()) {
        bail!("cannot analyse {first}");
    }
    for refusal in refusals {
        tracing::warn!("skipping {refusal}");
    }
    Ok(playable)
}
