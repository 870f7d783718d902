//! The record of what was done to a run, and of what went wrong.

use spar_api::{Event, EventKind};
use sqlx::{FromRow, SqliteConnection};

use super::{Store, now_ms};
use crate::error::{Result, RunError};

#[derive(FromRow)]
struct EventRow {
    kind: String,
    text: String,
    seconds: f64,
    step: u64,
    created_ms: u64,
}

impl Store {
    /// Returns the event's id.
    pub(super) async fn insert_event(
        &self,
        db: &mut SqliteConnection,
        kind: EventKind,
        text: &str,
    ) -> Result<i64> {
        let insert = sqlx::query_scalar(
            "INSERT INTO events (kind, text, step, seconds, created_ms)
             SELECT ?, ?, step, ?, ? FROM generations ORDER BY number DESC LIMIT 1 RETURNING id",
        );
        Ok(insert
            .bind(kind.as_str())
            .bind(text)
            .bind(self.clock.seconds())
            .bind(now_ms())
            .fetch_one(db)
            .await?)
    }

    /// Appends an event, with the run's current step and clock.
    pub async fn record(&self, kind: EventKind, text: &str) -> Result<()> {
        let mut db = self.write().await?;
        self.insert_event(&mut db, kind, text).await?;
        Ok(db.commit().await?)
    }

    /// Whether someone has told the run to stop since it was last started.
    pub async fn was_told_to_stop(&self) -> Result<bool> {
        let select =
            "SELECT kind = 'stop' FROM events WHERE kind IN ('start', 'stop') ORDER BY id DESC LIMIT 1";
        Ok(sqlx::query_scalar(select).fetch_optional(self.readers()).await?.unwrap_or(false))
    }

    /// The latest `limit` of each kind, so that alarms do not crowd out commands. Newest first.
    pub async fn events(&self, limit: u32) -> Result<Vec<Event>> {
        let select = "SELECT kind, text, seconds, step, created_ms FROM
                      (SELECT *, row_number() OVER (PARTITION BY kind ORDER BY id DESC) AS age FROM events)
                      WHERE age <= ? ORDER BY id DESC";
        let rows: Vec<EventRow> = sqlx::query_as(select).bind(limit).fetch_all(self.readers()).await?;
        let event = |EventRow { kind, text, seconds, step, created_ms }| {
            let kind = EventKind::from_name(&kind).ok_or_else(|| RunError::damaged(kind))?;
            Ok(Event { kind, text, seconds, step, created_ms })
        };
        rows.into_iter().map(event).collect()
    }
}
