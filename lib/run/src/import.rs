//! Turns games from outside into records that a run can train on.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use spar_api::{Stored, frames::ImportedGame};
use spar_games::{
    GameRecord, MoveRecord, Rules, SearchRecord, Turn,
    notation::{Reason, Termination, WrittenGame},
};

/// A transaction of more would hold up a run that is training.
const GAMES_PER_BATCH: usize = 250;
/// A batch of long games ends once it has this many moves, so that its memory stays bounded.
const MOVES_PER_BATCH: usize = 200_000;

/// The policy target is the move that was played, and the value target is what the mover went on to earn. Chance's
/// moves have neither. None unless the game has a result that its moves led to, and a start that a record can hold.
fn record(game: &WrittenGame, rules: &Rules) -> Option<GameRecord> {
    let game = game.with_stated_komi(rules).ok()?;
    let start = if game.has_standard_start(rules) { None } else { Some(game.start.position_text()?) };
    let end = game.end();
    let returns = match game.termination() {
        None => (end.turn() == Turn::Over).then(|| end.returns())?,
        Some(Termination { outcome, reason: Reason::Resignation | Reason::Agreement })
            if rules.is_minimax() =>
        {
            outcome.into()
        }
        Some(_) => return None,
    };
    let mut position = game.start;
    let mut moves = Vec::new();
    for &action in &game.moves {
        let search = position.turn().seat().map(|seat| {
            let value = rules.geometry.value_scale().to_value(returns[seat] - position.returns()[seat]);
            SearchRecord::new(value, &[(action, 1.0)])
        });
        let mut next = position.clone();
        if !next.play(action) {
            return None;
        }
        // A record cannot go on past an end, as people may. It stops short of one with another result.
        let is_over = next.turn() == Turn::Over;
        if is_over && next.returns() != returns {
            break;
        }
        position = next;
        moves.push(MoveRecord { action, search });
        if is_over {
            break;
        }
    }
    let adjudication = (position.turn() != Turn::Over).then(|| returns.outcome());
    let is_storable = adjudication.is_none() || (rules.is_minimax() && !moves.is_empty());
    is_storable.then_some(GameRecord { start, moves, adjudication })
}

/// The finished games of some files, ready to be stored.
pub struct Imports {
    rules: Rules,
    /// Each with the number of identical games before it in its file. The store keeps such copies, and yet
    /// recognises a file that is imported twice.
    games: Vec<(u32, WrittenGame)>,
    positions: usize,
}

impl Imports {
    /// Reads each file with `read_games`, and keeps the games that can be trained on. Fails if there is none.
    pub fn read(
        paths: &[PathBuf],
        rules: Rules,
        read_games: impl Fn(&Path, &Rules) -> Result<Vec<WrittenGame>>,
    ) -> Result<Self> {
        let mut games = Vec::new();
        let mut positions = 0;
        for path in paths {
            let mut seen = HashMap::new();
            let mut skipped = 0;
            for game in &read_games(path, &rules)? {
                let Some(record) = record(game, &rules) else {
                    skipped += 1;
                    continue;
                };
                positions += record.positions();
                let copies = seen.entry(game.moves.clone()).or_insert(0);
                games.push((*copies, game.clone()));
                *copies += 1;
            }
            if skipped > 0 {
                tracing::warn!(
                    "{}: skipping {skipped} games that are unfinished, were lost on time or by forfeit, or have a start or a komi that the run cannot store",
                    path.display()
                );
            }
        }
        ensure!(!games.is_empty(), "there is no finished game to import");
        Ok(Self { rules, games, positions })
    }

    /// The games, in the order of their files.
    pub fn games(&self) -> impl Iterator<Item = ImportedGame> {
        self.games
            .iter()
            .filter_map(|(copy, game)| Some(ImportedGame { copy: *copy, record: record(game, &self.rules)? }))
    }

    /// The number of training positions in all of them.
    pub fn positions(&self) -> usize {
        self.positions
    }
}

/// Hands the games to `store` in batches that suit one transaction, and adds up its counts.
pub fn in_batches(
    games: impl Iterator<Item = Result<ImportedGame>>,
    mut store: impl FnMut(&[ImportedGame]) -> Result<Stored>,
) -> Result<Stored> {
    let mut games = games.peekable();
    let mut total = Stored { stored: 0, repeated: 0 };
    while games.peek().is_some() {
        let mut batch = Vec::new();
        let mut moves = 0;
        while batch.len() < GAMES_PER_BATCH && moves < MOVES_PER_BATCH {
            let Some(game) = games.next().transpose()? else { break };
            moves += game.record.moves.len();
            batch.push(game);
        }
        let counts = store(&batch)?;
        total.stored += counts.stored;
        total.repeated += counts.repeated;
    }
    Ok(total)
}

#[cfg(test)]
mod tests {
    use spar_games::Action;

    use super::*;

    #[test]
    fn a_batch_ends_at_a_number_of_games_or_of_moves() {
        for (games, moves, expected) in [(600, 9, [250, 250, 100]), (5, 100_000, [2, 2, 1])] {
            let record = GameRecord::from(vec![MoveRecord { action: Action(0), search: None }; moves]);
            let games = (0..games).map(|copy| Ok(ImportedGame { copy, record: record.clone() }));
            let mut sizes = Vec::new();
            let store = |batch: &[ImportedGame]| {
                sizes.push(batch.len());
                Ok(Stored { stored: batch.len() as u64, repeated: 0 })
            };
            in_batches(games, store).unwrap();
            assert_eq!(sizes, expected);
        }
    }
}
