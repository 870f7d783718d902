//! Validates incoming games by replaying them, and inserts each exactly once.

use spar_api::{
    Generation, RecordVersion, Stored, WorkerId,
    frames::{ImportedGame, PlayedGame},
};
use spar_games::{GameRecord, Player, Rules};
use spar_model::FileHash;
use sqlx::{FromRow, SqliteConnection};

use super::{now_ms, records, signed};
use crate::error::{Result, RunError};

/// A game that has been replayed and found legal, ready to be inserted.
pub struct CheckedGame {
    /// Its worker, number and generation; or else its import key.
    played: Option<(WorkerId, u32, Generation)>,
    import_key: Option<String>,
    moves: u32,
    positions: u64,
    result: i8,
    version: RecordVersion,
    record: Vec<u8>,
}

impl CheckedGame {
    /// Checks a game from self-play. Its worker and its number identify it.
    pub fn played(worker: WorkerId, game: &PlayedGame, rules: &Rules) -> Result<Self> {
        let checked = Self::new(&format!("game {}", game.number), &game.record, rules)?;
        Ok(Self { played: Some((worker, game.number, game.generation)), ..checked })
    }

    /// Checks a game from outside. A hash of its start, its moves and its copy number identifies it.
    pub fn imported(game: &ImportedGame, rules: &Rules) -> Result<Self> {
        let moves = game.record.moves.iter().flat_map(|step| step.action.0.to_le_bytes());
        let start = game.record.start.as_deref().unwrap_or_default().bytes();
        let key = FileHash::of(&Vec::from_iter(start.chain(moves).chain(game.copy.to_le_bytes())));
        Ok(Self { import_key: Some(key.into()), ..Self::new("an imported game", &game.record, rules)? })
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + self.record.len()
    }

    fn new(name: &str, record: &GameRecord, rules: &Rules) -> Result<Self> {
        let illegal = |why| RunError::invalid(format!("{name} is not a game of {}: {why}", rules.name));
        let (_, outcome) = record.replay(rules, |_, _| ()).map_err(illegal)?;
        // In the oldest version, a game that is uploaded again after an upgrade has the bytes that were stored before it.
        let version = RecordVersion::needed_for(record);
        Ok(Self {
            played: None,
            import_key: None,
            moves: record.moves.len() as u32,
            positions: record.positions() as u64,
            result: outcome.value_for(Player::First) as i8,
            version,
            record: version.encode(record),
        })
    }
}

/// What a transaction needs to know of the run in order to add games.
#[derive(Clone, Copy, FromRow)]
pub(super) struct Counts {
    games: u64,
    pub positions: u64,
    imported: u64,
    newest: u32,
}

impl Counts {
    pub async fn read(db: &mut SqliteConnection) -> Result<Self> {
        let select =
            "SELECT games, positions, imported, (SELECT max(number) FROM generations) AS newest FROM run";
        Ok(sqlx::query_as(select).fetch_one(db).await?)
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
            let refuse = |why: &str| Err(RunError::invalid(format!("game {} {why}", number.unwrap_or(0))));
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
            .bind(records::format_of(game.version))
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
