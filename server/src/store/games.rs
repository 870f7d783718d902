//! Stored games and their index.

use spar_games::{GameRecord, Player, Rules};
use spar_model::FileHash;
use spar_protocol::{
    api::{GameInfo, Generation, Stored, WorkerId},
    frames::{self, ImportedGame, PlayedGame, StoredGame},
};
use sqlx::SqliteConnection;

use super::{
    Store, now_ms,
    records::{self, RecordRow},
    signed,
};
use crate::error::{Refusal, Result, blocking};

/// Games in one answer to the optimizer.
const PAGE: u32 = 1000;

/// Consecutive games, without those that cannot be read.
#[derive(Default)]
pub(crate) struct GamePage {
    pub games: Vec<StoredGame>,
    /// What is wrong with each of the others.
    pub damage: Vec<Refusal>,
}

type GameRow = (u64, u64, u32, Vec<u8>, Option<u32>);

/// `after` is the position at which the game before it ends.
fn stored_game(row: GameRow, after: u64, run_positions: u64, rules: Option<&Rules>) -> Result<StoredGame> {
    let (index, position_end, format, bytes, generation) = row;
    let row = RecordRow { id: index, position_end, format, bytes };
    let record = row.decode()?;
    let damaged = |why: String| Refusal::damaged(format!("stored game {index}: {why}"));
    if !(after..=run_positions).contains(&position_end) {
        return Err(damaged("its positions are miscounted".into()));
    }
    if let Some(rules) = rules.filter(|_| !row.has_checksum()) {
        record.replay(rules, |_, _| ()).map_err(|why| damaged(why.to_string()))?;
    }
    Ok(StoredGame { index, position_end, generation: generation.map(Generation), record })
}

/// One bad page of the table fails a whole query, so this takes the ids from the index and reads each row alone.
async fn rows_one_by_one(
    db: &mut SqliteConnection,
    position: u64,
    skip: u32,
) -> Result<Vec<Result<GameRow>>> {
    let select = "SELECT id FROM games WHERE position_end > ? ORDER BY position_end, id LIMIT ? OFFSET ?";
    let select = sqlx::query_scalar(select).bind(signed(position)).bind(PAGE).bind(skip);
    let ids: Vec<i64> = select.fetch_all(&mut *db).await?;
    let mut rows = Vec::new();
    for id in ids {
        let select =
            sqlx::query_as("SELECT id, position_end, format, record, generation FROM games WHERE id = ?");
        rows.push(select.bind(id).fetch_one(&mut *db).await.map_err(Refusal::from));
    }
    Ok(rows)
}

async fn rows_after(db: &mut SqliteConnection, position: u64, skip: u32) -> Result<Vec<Result<GameRow>>> {
    let select = "SELECT id, position_end, format, record, generation FROM games
                  WHERE position_end > ? ORDER BY position_end, id LIMIT ? OFFSET ?";
    let select = sqlx::query_as(select).bind(signed(position)).bind(PAGE).bind(skip);
    match select.fetch_all(&mut *db).await.map_err(Refusal::from) {
        Ok(rows) => Ok(rows.into_iter().map(Ok).collect()),
        Err(error) if error.is_damage() => rows_one_by_one(db, position, skip).await,
        Err(error) => Err(error),
    }
}

/// A game that has been replayed and found legal, as its row.
pub(crate) struct CheckedGame {
    /// Its worker, number and generation; or else its import key.
    played: Option<(WorkerId, u32, Generation)>,
    import_key: Option<String>,
    moves: u32,
    positions: u64,
    result: i8,
    record: Vec<u8>,
}

impl CheckedGame {
    pub fn played(worker: WorkerId, game: &PlayedGame, rules: &Rules) -> Result<Self> {
        let checked = Self::new(&format!("game {}", game.number), &game.record, rules)?;
        Ok(Self { played: Some((worker, game.number, game.generation)), ..checked })
    }

    pub fn imported(game: &ImportedGame, rules: &Rules) -> Result<Self> {
        let moves = game.record.moves.iter().flat_map(|step| step.action.0.to_le_bytes());
        let key = FileHash::of(&moves.chain(game.copy.to_le_bytes()).collect::<Vec<u8>>());
        Ok(Self { import_key: Some(key.into()), ..Self::new("an imported game", &game.record, rules)? })
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.record.len()
    }

    fn new(name: &str, record: &GameRecord, rules: &Rules) -> Result<Self> {
        let illegal = |why| Refusal::bad_request(format!("{name} is not a game of {}: {why}", rules.name));
        let (_, outcome) = record.replay(rules, |_, _| ()).map_err(illegal)?;
        Ok(Self {
            played: None,
            import_key: None,
            moves: record.moves.len() as u32,
            positions: record.positions() as u64,
            result: outcome.value_for(Player::First) as i8,
            record: frames::encode_games(record),
        })
    }
}

/// What a transaction needs to know of the run in order to add games.
#[derive(Clone, Copy)]
pub(super) struct Counts {
    games: u64,
    positions: u64,
    imported: u64,
    newest: u32,
}

impl Counts {
    pub async fn read(db: &mut SqliteConnection) -> Result<Self> {
        let select = "SELECT games, positions, imported, (SELECT max(number) FROM generations) FROM run";
        let (games, positions, imported, newest) = sqlx::query_as(select).fetch_one(db).await?;
        Ok(Self { games, positions, imported, newest })
    }

    pub async fn write(self, db: &mut SqliteConnection) -> Result<()> {
        let update =
            sqlx::query("UPDATE run SET imported = ?, games = ?, positions = ?").bind(signed(self.imported));
        update.bind(signed(self.games)).bind(signed(self.positions)).execute(db).await?;
        Ok(())
    }

    /// Inserts and counts those of the games that have not been stored before.
    pub async fn insert(&mut self, db: &mut SqliteConnection, games: &[CheckedGame]) -> Result<Stored> {
        let before = self.games;
        for game in games {
            let (worker, number) = game.played.map(|(worker, number, _)| (worker.0, number)).unzip();
            let generation = game.played.map(|(_, _, generation)| generation.0);
            let refuse = |why: &str| Err(Refusal::bad_request(format!("game {} {why}", number.unwrap_or(0))));
            if generation > Some(self.newest) {
                return refuse("names a generation that does not exist");
            }
            let id = self.games + 1;
            let position_end = self.positions + game.positions;
            let insert = sqlx::query(
                "INSERT INTO games SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11 WHERE NOT EXISTS
                 (SELECT * FROM pruned_numbers WHERE worker = ?2 AND ?3 BETWEEN first_number AND last_number)
                 ON CONFLICT DO NOTHING",
            )
            .bind(signed(id))
            .bind(worker)
            .bind(number)
            .bind(generation)
            .bind(&game.import_key)
            .bind(game.moves)
            .bind(game.result)
            .bind(signed(position_end))
            .bind(now_ms())
            .bind(records::FORMAT)
            .bind(records::with_checksum(id, position_end, &game.record));
            if insert.execute(&mut *db).await?.rows_affected() == 1 {
                self.games = id;
                self.positions = position_end;
                self.imported += u64::from(game.played.is_none());
                continue;
            }
            // A stored record may have a checksum after it.
            let same = sqlx::query_scalar::<_, bool>(
                "SELECT substr(record, 1, length(?1)) = ?1 FROM games WHERE worker = ?2 AND number = ?3",
            );
            if same.bind(&game.record).bind(worker).bind(number).fetch_optional(&mut *db).await?
                == Some(false)
            {
                return refuse("has the number of a different game from this worker");
            }
        }
        let stored = self.games - before;
        Ok(Stored { stored, repeated: games.len() as u64 - stored })
    }
}

impl Store {
    /// A page of the games that reach beyond the run's first `position` positions, oldest first. It has no game only
    /// if no later one is whole. With `rules`, games that have no checksum are replayed.
    pub async fn games_after(&self, position: u64, rules: Option<&Rules>) -> Result<GamePage> {
        let mut db = self.snapshot().await?;
        let run_positions = Counts::read(&mut db).await?.positions;
        let mut page = GamePage::default();
        for skip in (0..).step_by(PAGE as usize) {
            let rows = rows_after(&mut db, position, skip).await?;
            let is_last = rows.len() < PAGE as usize;
            for row in rows {
                let after = page.games.last().map_or(position.saturating_add(1), |game| game.position_end);
                match row.and_then(|row| stored_game(row, after, run_positions, rules)) {
                    Ok(game) => page.games.push(game),
                    Err(error) if error.is_damage() => page.damage.push(error),
                    Err(error) => return Err(error),
                }
            }
            if is_last || !page.games.is_empty() {
                break;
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
        let info = |(index, worker, generation, moves, result, created_ms): (
            _,
            Option<u32>,
            Option<u32>,
            _,
            _,
            _,
        )| {
            let (worker, generation) = (worker.map(WorkerId), generation.map(Generation));
            GameInfo { index, worker, generation, moves, result, created_ms }
        };
        Ok(select.fetch_all(self.readers()).await?.into_iter().map(info).collect())
    }

    pub async fn imported_games(&self) -> Result<u64> {
        Ok(sqlx::query_scalar("SELECT imported FROM run").fetch_one(self.readers()).await?)
    }

    pub async fn game(&self, index: u64) -> Result<GameRecord> {
        let select = sqlx::query_as("SELECT id, position_end, format, record FROM games WHERE id = ?");
        let row: Option<(u64, u64, u32, Vec<u8>)> =
            select.bind(signed(index)).fetch_optional(self.readers()).await?;
        let row = row.ok_or_else(|| Refusal::not_found(format_args!("stored game {index}")))?;
        RecordRow::from(row).decode()
    }

    /// Self-play's among the latest so many games, each with its result for the first player.
    pub async fn latest_played(&self, count: u32) -> Result<Vec<(GameRecord, i8)>> {
        let select = "SELECT id, position_end, format, record, result FROM games NOT INDEXED
                      WHERE id > (SELECT games FROM run) - ? AND worker IS NOT NULL";
        let rows: Vec<(u64, u64, u32, Vec<u8>, i8)> =
            sqlx::query_as(select).bind(count).fetch_all(self.readers()).await?;
        let decode = |(id, position_end, format, bytes, result)| {
            Ok((RecordRow { id, position_end, format, bytes }.decode()?, result))
        };
        blocking(move || rows.into_iter().map(decode).collect()).await
    }
}
