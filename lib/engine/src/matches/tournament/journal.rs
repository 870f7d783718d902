//! A tournament's directory: `journal.jsonl`, which has a header and then a line for each pair, and `games.pgn`.

use std::{
    fs::{self, File},
    io::{Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use spar_config::expect_format;
use spar_games::{
    Rules,
    general::{game_flag, option_differences},
};

use crate::matches::{GameResult, Rotation};

/// A journal of a game that is not minimax has more fields, but no release that lacks them can play such a game.
pub(super) const FORMAT_VERSION: u32 = 1;

/// What must be the same for a tournament to be resumed. The number of pairs may grow.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Header {
    pub format: u32,
    pub game: String,
    pub players: Vec<String>,
    pub openings: String,
    pub seed: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PlayedPair {
    /// Indexes into the tournament's players.
    pub players: Vec<usize>,
    /// The index of the pair's opening.
    pub number: usize,
    pub games: Vec<GameResult>,
}

impl PlayedPair {
    pub fn rotation(&self, rules: &Rules) -> Rotation {
        Rotation { seats: rules.players(), players: self.players.len() }
    }

    /// Whether it has the games of its rotation, in which every score and every index into the pair is in range.
    fn is_valid(&self, rules: &Rules) -> bool {
        let stored_returns = (!rules.is_minimax()).then_some(rules.players());
        let is_valid = |game: &GameResult| {
            game.half_points <= 2
                && game.returns.as_ref().map(Vec::len) == stored_returns
                && game.returns.iter().flatten().all(|earned| earned.is_finite())
                && game.forfeit.as_ref().is_none_or(|forfeit| forfeit.player < self.players.len())
                && game.resigned.is_none_or(|player| player < self.players.len())
        };
        self.games.len() == self.rotation(rules).games() && self.games.iter().all(is_valid)
    }
}

pub(super) struct Journal {
    dir: PathBuf,
    /// Locked for as long as it is open.
    file: File,
}

impl Journal {
    /// Starts a journal, or gives the pairs of an existing one.
    pub fn open(dir: &Path, header: &Header, rules: &Rules) -> Result<(Self, Vec<PlayedPair>)> {
        Self::read(dir, header, rules)
            .with_context(|| format!("cannot keep this tournament in {}", dir.display()))
    }

    fn read(dir: &Path, header: &Header, rules: &Rules) -> Result<(Self, Vec<PlayedPair>)> {
        fs::create_dir_all(dir)?;
        let path = dir.join("journal.jsonl");
        ensure!(
            path.exists() || !dir.join("games.pgn").exists(),
            "it has a games.pgn that would be overwritten"
        );
        let mut file = File::options().create(true).read(true).append(true).open(path)?;
        file.try_lock().map_err(|_| anyhow!("another tournament is running there"))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        // A kill can leave half of the last line.
        let complete_bytes = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let mut lines = bytes[..complete_bytes].split_inclusive(|&byte| byte == b'\n');
        if let Some(first) = lines.next() {
            let format = serde_json::from_slice::<serde_json::Value>(first)
                .ok()
                .and_then(|line| line["format"].as_i64());
            expect_format(format.unwrap_or(0), FORMAT_VERSION)
                .map_err(|why| anyhow!("journal.jsonl: {why}"))?;
            serde_json::from_slice::<Header>(first)
                .context("line 1 of journal.jsonl is damaged")?
                .ensure_same(header)?;
        }
        let mut played = Vec::new();
        for (number, line) in (2..).zip(lines) {
            let pair = serde_json::from_slice(line).ok().filter(|pair: &PlayedPair| pair.is_valid(rules));
            played.push(pair.with_context(|| format!("line {number} of journal.jsonl is damaged"))?);
        }
        file.set_len(complete_bytes as u64)?;
        let mut journal = Self { dir: dir.to_owned(), file };
        if complete_bytes == 0 {
            journal.append(header)?;
        }
        Ok((journal, played))
    }

    pub fn append(&mut self, line: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(line)? + "\n";
        self.file
            .write_all(line.as_bytes())
            .with_context(|| format!("cannot write the journal in {}", self.dir.display()))
    }

    pub fn write_games(self, pgn: &str) -> Result<()> {
        let path = self.dir.join("games.pgn");
        let cannot_write = || format!("cannot write {}", path.display());
        self.file.sync_all().with_context(cannot_write)?;
        fs::write(&path, pgn).with_context(cannot_write)
    }
}

impl Header {
    fn ensure_same(&self, wanted: &Self) -> Result<()> {
        if let Some(differences) = option_differences(&wanted.game, &self.game) {
            bail!(
                "it holds a tournament with other options: its {differences}; resume it with {}, or choose another --out",
                game_flag(&self.game)
            );
        }
        let differences = [
            ("game", self.game != wanted.game),
            (
                "players, their effort or their device (a run's champion may have changed; name one as DIR@N)",
                self.players != wanted.players,
            ),
            ("openings", self.openings != wanted.openings),
            ("seed", self.seed != wanted.seed),
        ];
        match differences.iter().find(|(_, differs)| *differs) {
            Some((what, _)) => {
                Err(anyhow!("it holds a tournament that differs in its {what}; choose another --out"))
            }
            None => Ok(()),
        }
    }
}
