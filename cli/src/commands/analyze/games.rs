//! Reads the games to analyse, from a file or from `--moves`.

use std::{io, path::Path};

use anyhow::{Result, anyhow};
use spar_config::ConfigError;
use spar_games::{
    Rules,
    notation::{self, FileError, NameLists, Tags, WrittenGame},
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
        return Ok(vec![WrittenGame { start: rules.start(), moves: Vec::new(), tags: Tags::default() }]);
    }
    let read = notation::read_games(moves.as_bytes(), rules, &NameLists::default());
    let file = read.map_err(|error| ConfigError::new("--moves", error.to_string()))?;
    match file.bad.first() {
        Some(bad) => Err(ConfigError::new("--moves", bad.to_string())),
        None => Ok(file.games),
    }
}
