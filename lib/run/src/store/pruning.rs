//! Removes old games and marks old models as pruned. What is removed is recorded, so that an audit can tell it from
//! a loss.

use std::collections::HashSet;

use spar_model::FileHash;

use super::{Store, now_ms, parse_hash, signed};
use crate::error::Result;

/// Games in one transaction, which holds up every other write.
const CHUNK: u32 = 2000;

/// Each statement takes the id of the last game to remove. The first two record the removed games' numbers as
/// ranges for each worker, so that a worker which sends one again is still recognised.
const PRUNE_GAMES: [&str; 5] = [
    // Along a run of consecutive numbers, the last number and the count so far rise together.
    "WITH ranges AS (
         SELECT * FROM pruned_numbers WHERE worker IN (SELECT worker FROM games NOT INDEXED WHERE id <= ?1)
         UNION ALL SELECT worker, number, number FROM games NOT INDEXED WHERE id <= ?1 AND worker IS NOT NULL
     ), runs AS (
         SELECT *, last_number - sum(last_number - first_number + 1)
                   OVER (PARTITION BY worker ORDER BY first_number) AS run FROM ranges
     )
     REPLACE INTO pruned_numbers SELECT worker, min(first_number), max(last_number) FROM runs GROUP BY worker, run",
    "DELETE FROM pruned_numbers WHERE (worker, first_number) IN (
         SELECT worker, first_number FROM (
             SELECT *, max(last_number) OVER (PARTITION BY worker ORDER BY first_number
                                              ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS covered
             FROM pruned_numbers WHERE worker IN (SELECT worker FROM games NOT INDEXED WHERE id <= ?1)
         ) WHERE last_number <= covered
     )",
    "DELETE FROM pruned_games WHERE last_id < ?1",
    "REPLACE INTO pruned_games SELECT 1, id, position_end, 1000 * unixepoch() FROM games WHERE id = ?1",
    "DELETE FROM games WHERE id <= ?1",
];

impl Store {
    /// Removes some of the oldest games, up to this index and this position. Returns whether there were any.
    pub async fn prune_games(&self, last_game: u64, last_position: u64) -> Result<bool> {
        let select =
            "SELECT max(id) FROM (SELECT id, position_end FROM games WHERE id <= ? ORDER BY id LIMIT ?)
                      WHERE position_end <= ?";
        let select =
            sqlx::query_scalar(select).bind(signed(last_game)).bind(CHUNK).bind(signed(last_position));
        let last: Option<i64> = select.fetch_one(self.readers()).await?;
        let Some(last) = last else { return Ok(false) };
        let mut db = self.write().await?;
        for statement in PRUNE_GAMES {
            sqlx::query(statement).bind(last).execute(&mut *db).await?;
        }
        db.commit().await?;
        Ok(true)
    }

    /// Marks all models as pruned but the newest `keep`, the champions', and that of a match under way. Returns
    /// whether there were any.
    pub async fn prune_models(&self, keep: u32) -> Result<bool> {
        let update = sqlx::query(
            "UPDATE generations SET pruned_ms = ?
             WHERE pruned_ms IS NULL AND number <= (SELECT max(number) FROM generations) - ?
               AND number NOT IN (SELECT generation FROM promotions)
               AND number NOT IN (SELECT candidate FROM matches JOIN leases USING (epoch)
                                  WHERE job = 'gate' AND verdict IS NULL)",
        );
        let mut db = self.write().await?;
        let pruned = update.bind(now_ms()).bind(keep).execute(&mut *db).await?.rows_affected();
        db.commit().await?;
        Ok(pruned > 0)
    }

    /// The models that retention has not pruned. A lost one counts, since someone may put its file back.
    pub async fn wanted_models(&self) -> Result<HashSet<FileHash>> {
        let select = "SELECT model FROM generations WHERE pruned_ms IS NULL OR pruned_ms = 0";
        let hashes: Vec<String> = sqlx::query_scalar(select).fetch_all(self.readers()).await?;
        hashes.iter().map(|hash| parse_hash(hash)).collect()
    }
}
