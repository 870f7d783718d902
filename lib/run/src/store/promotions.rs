//! Champions that are chosen without a match.

use spar_api::{EventKind, Generation};

use super::{Store, Summary, now_ms, rounds};
use crate::error::{Result, RunError};

impl Store {
    /// The champion that a rollback restores. If the present one was promoted by hand, that is the one before it.
    /// Otherwise it is the latest earlier champion with a lower number, so that repeated rollbacks go further back.
    /// Champions whose models are lost are skipped.
    pub async fn previous_champion(&self) -> Result<Generation> {
        let select = "WITH present AS (SELECT promotions.id, generation, kind FROM promotions
                                       LEFT JOIN events ON events.id = event ORDER BY promotions.id DESC LIMIT 1)
                      SELECT number FROM promotions JOIN generations ON number = promotions.generation, present
                      WHERE promotions.id < present.id AND pruned_ms IS NULL
                        AND (number < present.generation OR kind = 'promote')
                      ORDER BY promotions.id DESC LIMIT 1";
        let earlier = sqlx::query_scalar(select).fetch_optional(self.readers()).await?;
        earlier.map(Generation).ok_or_else(|| RunError::stale("there is no earlier champion"))
    }

    /// Makes a generation the champion, and records `text` as the reason. Returns false if it was already.
    pub async fn promote(&self, generation: Generation, kind: EventKind, text: &str) -> Result<bool> {
        let mut db = self.write().await?;
        if Summary::read(&mut db).await?.champion.generation == generation {
            return Ok(false);
        }
        let event = self.insert_event(&mut db, kind, text).await?;
        let insert = sqlx::query("INSERT INTO promotions (generation, event, created_ms) VALUES (?, ?, ?)");
        insert.bind(generation.0).bind(event).bind(now_ms()).execute(&mut *db).await?;
        rounds::refit(&mut db).await?;
        db.commit().await?;
        Ok(true)
    }
}
