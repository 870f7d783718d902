//! Stored games and their index.

use spar_games::{GameRecord, Player, Rules};
use spar_protocol::{
    api::{Generation, Stored, WorkerId},
    frames::{self, PlayedGame, StoredGame},
};

use super::{Store, Summary, damaged, now_ms, signed, workers};
use crate::error::{Refusal, Result};

/// The version of the `record` column: a `GameRecord` in the postcard format.
const RECORD_FORMAT: u32 = 1;
/// Games in one answer to the optimizer.
const PAGE: u32 = 1000;

pub(crate) fn decode_record(format: u32, bytes: &[u8]) -> Result<GameRecord> {
    match format {
        RECORD_FORMAT => frames::decode_games(bytes).map_err(damaged),
        _ => Err(damaged(format_args!("a record has the unknown format {format}"))),
    }
}

/// A game that has been replayed and found legal, as its row.
pub(crate) struct CheckedGame {
    number: u32,
    generation: Generation,
    moves: u32,
    positions: u64,
    result: i8,
    record: Vec<u8>,
}

impl CheckedGame {
    pub fn new(game: &PlayedGame, rules: &Rules) -> Result<Self> {
        let PlayedGame { number, generation, record } = game;
        let illegal =
            |why| Refusal::bad_request(format!("game {number} is not a game of {}: {why}", rules.name));
        let (_, outcome) = record.replay(rules, |_, _| ()).map_err(illegal)?;
        Ok(Self {
            number: *number,
            generation: *generation,
            moves: record.moves.len() as u32,
            positions: record.positions() as u64,
            result: outcome.value_for(Player::First) as i8,
            record: frames::encode_games(record),
        })
    }
}

impl Store {
    /// Stores all of the games or none. One that the worker has sent before is not stored again.
    pub async fn add_games(&self, worker: WorkerId, games: &[CheckedGame]) -> Result<Stored> {
        let mut db = self.write().await?;
        workers::find(&mut db, worker).await?;
        let before = Summary::read(&mut db).await?;
        let (mut stored, mut positions) = (0, before.positions);
        for game in games {
            let refuse = |why: &str| Err(Refusal::bad_request(format!("game {} {why}", game.number)));
            if game.generation > before.newest.generation {
                return refuse("names a generation that does not exist");
            }
            let insert = sqlx::query(
                "INSERT INTO games (id, worker, number, generation, moves, result, position_end, created_ms, format, record)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (worker, number) DO NOTHING",
            )
            .bind(signed(before.games + stored + 1))
            .bind(worker.0)
            .bind(game.number)
            .bind(game.generation.0)
            .bind(game.moves)
            .bind(game.result)
            .bind(signed(positions + game.positions))
            .bind(now_ms())
            .bind(RECORD_FORMAT)
            .bind(&game.record);
            if insert.execute(&mut *db).await?.rows_affected() == 1 {
                (stored, positions) = (stored + 1, positions + game.positions);
                continue;
            }
            let same =
                sqlx::query_scalar::<_, bool>("SELECT record = ? FROM games WHERE worker = ? AND number = ?");
            if !same.bind(&game.record).bind(worker.0).bind(game.number).fetch_one(&mut *db).await? {
                return refuse("has the number of a different game from this worker");
            }
        }
        let count = sqlx::query("UPDATE run SET games = ?, positions = ?");
        count.bind(signed(before.games + stored)).bind(signed(positions)).execute(&mut *db).await?;
        db.commit().await?;
        Ok(Stored { stored, repeated: games.len() as u64 - stored })
    }

    /// A page of the games that reach beyond the run's first `position` positions, oldest first.
    pub async fn games_after(&self, position: u64) -> Result<Vec<StoredGame>> {
        let rows: Vec<(u64, u64, u32, Vec<u8>)> = sqlx::query_as(
            "SELECT id, position_end, format, record FROM games WHERE position_end > ? ORDER BY position_end, id LIMIT ?",
        )
        .bind(signed(position))
        .bind(PAGE)
        .fetch_all(&self.readers)
        .await?;
        let decode = |(index, position_end, format, record): (u64, u64, u32, Vec<u8>)| {
            Ok(StoredGame { index, position_end, record: decode_record(format, &record)? })
        };
        rows.into_iter().map(decode).collect()
    }
}
