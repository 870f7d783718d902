//! Champions that are chosen by hand.

use spar_protocol::api::{EventKind, Generation};

use super::{Store, Summary, now_ms, rounds};
use crate::error::{Refusal, Result};

impl Store {
    /// Makes a generation the champion; or, given none, the champion before this one.
    /// Returns what it did.
    pub async fn crown(&self, wanted: Option<Generation>) -> Result<String> {
        let mut db = self.write().await?;
        let champion = Summary::read(&mut db).await?.champion.generation;
        let (kind, verb, generation) = match wanted {
            Some(generation) => (EventKind::Promote, "Promoted", generation),
            None => {
                // A promotion by hand is undone. Otherwise it goes back through the gate's champions, however often
                // it is repeated.
                let select = "SELECT generation FROM promotions WHERE id < (SELECT max(id) FROM promotions)
                              AND (generation < ? OR (SELECT kind FROM promotions LEFT JOIN events ON events.id = event
                                                      ORDER BY promotions.id DESC LIMIT 1) = 'promote')
                              ORDER BY id DESC LIMIT 1";
                let earlier = sqlx::query_scalar(select).bind(champion.0).fetch_optional(&mut *db).await?;
                let earlier = earlier.ok_or_else(|| Refusal::stale("there is no earlier champion"))?;
                (EventKind::Rollback, "Rolled back to", Generation(earlier))
            }
        };
        let select = sqlx::query_scalar("SELECT pruned_ms IS NOT NULL FROM generations WHERE number = ?");
        match select.bind(generation.0).fetch_optional(&mut *db).await? {
            None => return Err(Refusal::not_found(format_args!("generation {generation}"))),
            Some(true) => {
                return Err(Refusal::stale(format!("the model of generation {generation} has been pruned")));
            }
            Some(false) if generation == champion => {
                return Ok(format!("Generation {generation} is the champion already."));
            }
            Some(false) => {}
        }
        let text = format!("{verb} generation {generation}, in place of {champion}.");
        let event = self.insert_event(&mut db, kind, &text).await?;
        let insert = sqlx::query("INSERT INTO promotions (generation, event, created_ms) VALUES (?, ?, ?)");
        insert.bind(generation.0).bind(event).bind(now_ms()).execute(&mut *db).await?;
        rounds::refit(&mut db).await?;
        db.commit().await?;
        Ok(text)
    }
}
