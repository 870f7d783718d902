//! Stored games and their index.

use spar_api::{GameInfo, Generation, Stored, WorkerId, frames::StoredGame};
use spar_games::{GameRecord, Rules};
use sqlx::{FromRow, SqliteConnection};

use super::{
    Store,
    new_games::{CheckedGame, Counts},
    paging::{PAGE_BYTES, PAGE_GAMES, games_in_page},
    records::RecordRow,
    signed,
};
use crate::error::{Result, RunError, blocking};

/// A place in the order of games. A game may have no training position, so a position alone does not give one.
#[derive(Clone, Copy)]
pub(crate) struct GameCursor {
    position_end: u64,
    index: u64,
}

impl GameCursor {
    pub const START: Self = Self { position_end: 0, index: 0 };

    /// Before the game that contains the run's position number `position + 1`.
    pub fn after_position(position: u64) -> Self {
        Self { position_end: position, index: u64::MAX }
    }

    pub fn after_game(game: &StoredGame) -> Self {
        Self { position_end: game.position_end, index: game.index }
    }

    /// The least position at which a game with this index can end, if it follows the cursor.
    fn least_end(self, index: u64) -> u64 {
        self.position_end.saturating_add((index <= self.index).into())
    }
}

/// Consecutive games, without those that cannot be read.
#[derive(Default)]
pub struct GamePage {
    /// Oldest first.
    pub games: Vec<StoredGame>,
    /// An error for each game that was left out.
    pub damage: Vec<RunError>,
}

#[derive(FromRow)]
struct GameRow {
    #[sqlx(flatten)]
    record: RecordRow,
    generation: Option<u32>,
}

#[derive(FromRow)]
struct ListedGameRow {
    id: u64,
    worker: Option<u32>,
    generation: Option<u32>,
    moves: u32,
    result: i8,
    created_ms: u64,
}

impl From<ListedGameRow> for GameInfo {
    fn from(row: ListedGameRow) -> Self {
        Self {
            index: row.id,
            worker: row.worker.map(WorkerId),
            generation: row.generation.map(Generation),
            moves: row.moves,
            result: row.result,
            returns: None,
            created_ms: row.created_ms,
        }
    }
}

/// `after` is the position at which the game before it ends.
fn stored_game(row: GameRow, after: u64, run_positions: u64, rules: Option<&Rules>) -> Result<StoredGame> {
    let GameRow { record: row, generation } = row;
    let RecordRow { id: index, position_end, .. } = row;
    let record = row.decode()?;
    let damaged = |why: String| RunError::damaged(format!("stored game {index}: {why}"));
    if position_end < after || position_end > run_positions {
        return Err(damaged("its positions are miscounted".into()));
    }
    if let Some(rules) = rules
        && !row.has_checksum()
    {
        record.replay(rules, |_, _| ()).map_err(|why| damaged(why.to_string()))?;
    }
    Ok(StoredGame { index, position_end, generation: generation.map(Generation), record })
}

/// One bad page of the table fails a whole query, so this takes the ids from the index and reads each row alone.
async fn rows_one_by_one(
    db: &mut SqliteConnection,
    cursor: GameCursor,
    skip: u32,
) -> Result<Vec<Result<GameRow>>> {
    let select = "SELECT id FROM games WHERE position_end >= ?1 AND (position_end > ?1 OR id > ?2)
                  ORDER BY position_end, id LIMIT ?3 OFFSET ?4";
    let select = sqlx::query_scalar(select)
        .bind(signed(cursor.position_end))
        .bind(signed(cursor.index))
        .bind(PAGE_GAMES)
        .bind(skip);
    let ids: Vec<i64> = select.fetch_all(&mut *db).await?;
    let mut rows = Vec::new();
    let mut bytes = 0;
    for id in ids {
        let select =
            sqlx::query_as("SELECT id, position_end, format, record, generation FROM games WHERE id = ?");
        let row: Result<GameRow> = select.bind(id).fetch_one(&mut *db).await.map_err(RunError::from);
        bytes += row.as_ref().map_or(0, |row| row.record.bytes.len());
        rows.push(row);
        if bytes >= PAGE_BYTES {
            break;
        }
    }
    Ok(rows)
}

async fn rows_at_once(db: &mut SqliteConnection, cursor: GameCursor, skip: u32) -> Result<Vec<GameRow>> {
    let position_end = signed(cursor.position_end);
    let index = signed(cursor.index);
    let select =
        "SELECT length(record) FROM games WHERE position_end >= ?1 AND (position_end > ?1 OR id > ?2)
                  ORDER BY position_end, id LIMIT ?3 OFFSET ?4";
    let select = sqlx::query_scalar(select).bind(position_end).bind(index).bind(PAGE_GAMES).bind(skip);
    let count = games_in_page(&select.fetch_all(&mut *db).await?);
    let select = "SELECT id, position_end, format, record, generation FROM games
                  WHERE position_end >= ?1 AND (position_end > ?1 OR id > ?2)
                  ORDER BY position_end, id LIMIT ?3 OFFSET ?4";
    let select = sqlx::query_as(select).bind(position_end).bind(index).bind(count).bind(skip);
    Ok(select.fetch_all(db).await?)
}

/// One page of the rows that follow a cursor, without the first `skip`.
async fn rows_after(
    db: &mut SqliteConnection,
    cursor: GameCursor,
    skip: u32,
) -> Result<Vec<Result<GameRow>>> {
    match rows_at_once(db, cursor, skip).await {
        Ok(rows) => Ok(rows.into_iter().map(Ok).collect()),
        Err(error) if error.is_damage() => rows_one_by_one(db, cursor, skip).await,
        Err(error) => Err(error),
    }
}

impl Store {
    /// Stores all of the games or none. A game that has been sent before is not stored again.
    pub async fn add_games(&self, games: Vec<CheckedGame>) -> Result<Stored> {
        self.uploads.add(games).await
    }

    /// A page of the games that reach beyond the run's first `position` positions, oldest first. A short page
    /// need not be the last: only an empty one means that no later game is intact.
    /// With `rules`, games that have no checksum are verified by replaying them.
    pub async fn games_after(&self, position: u64, rules: Option<&Rules>) -> Result<GamePage> {
        self.games_from(GameCursor::after_position(position), rules).await
    }

    /// The same for the games that follow a cursor.
    pub(crate) async fn games_from(&self, cursor: GameCursor, rules: Option<&Rules>) -> Result<GamePage> {
        let mut db = self.snapshot().await?;
        let run_positions = Counts::read(&mut db).await?.positions;
        let mut page = GamePage::default();
        let mut skip = 0;
        while page.games.is_empty() {
            let rows = rows_after(&mut db, cursor, skip).await?;
            if rows.is_empty() {
                break;
            }
            skip += rows.len() as u32;
            for row in rows {
                let previous_end = page.games.last().map_or(0, |game| game.position_end);
                let checked = row.and_then(|row| {
                    let after = cursor.least_end(row.record.id).max(previous_end);
                    stored_game(row, after, run_positions, rules)
                });
                match checked {
                    Ok(game) => page.games.push(game),
                    Err(error) if error.is_damage() => page.damage.push(error),
                    Err(error) => return Err(error),
                }
            }
        }
        // SQLite refuses to commit a transaction that has met a bad page, even one that has only read.
        db.rollback().await?;
        Ok(page)
    }

    /// The games below an index, newest first.
    pub async fn game_list(&self, before: Option<u64>, limit: u32) -> Result<Vec<GameInfo>> {
        let select = "SELECT id, worker, generation, moves, result, created_ms FROM games WHERE id < ? ORDER BY id DESC LIMIT ?";
        let select = sqlx::query_as(select).bind(signed(before.unwrap_or(u64::MAX))).bind(limit);
        let rows: Vec<ListedGameRow> = select.fetch_all(self.readers()).await?;
        Ok(rows.into_iter().map(GameInfo::from).collect())
    }

    /// How many games have been imported over the run's life.
    pub async fn imported_games(&self) -> Result<u64> {
        Ok(sqlx::query_scalar("SELECT imported FROM run").fetch_one(self.readers()).await?)
    }

    /// A stored game by its index, which counts from 1.
    pub async fn game(&self, index: u64) -> Result<GameRecord> {
        let select = sqlx::query_as("SELECT id, position_end, format, record FROM games WHERE id = ?");
        let row: Option<RecordRow> = select.bind(signed(index)).fetch_optional(self.readers()).await?;
        let row = row.ok_or_else(|| RunError::not_found(format_args!("stored game {index}")))?;
        row.decode()
    }

    /// A page of the self-play games whose index is above `after` and at most `last`, in order and each with its index.
    /// It is empty only if there are none.
    pub async fn played_between(&self, after: u64, last: u64) -> Result<Vec<(u64, GameRecord)>> {
        let select = "SELECT length(record) FROM games NOT INDEXED
                      WHERE id > ? AND id <= ? AND worker IS NOT NULL ORDER BY id LIMIT ?";
        let select = sqlx::query_scalar(select).bind(signed(after)).bind(signed(last)).bind(PAGE_GAMES);
        let count = games_in_page(&select.fetch_all(self.readers()).await?);
        let select = "SELECT id, position_end, format, record FROM games NOT INDEXED
                      WHERE id > ? AND id <= ? AND worker IS NOT NULL ORDER BY id LIMIT ?";
        let select = sqlx::query_as(select).bind(signed(after)).bind(signed(last)).bind(count);
        let rows: Vec<RecordRow> = select.fetch_all(self.readers()).await?;
        let decode = |row: RecordRow| Ok((row.id, row.decode()?));
        blocking(move || rows.into_iter().map(decode).collect()).await
    }
}
