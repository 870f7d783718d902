//! The `run` table's one row: creating, starting and ending the run.

use spar_api::{Epoch, EventKind, Generation, Job, Parent};
use spar_config::Config;
use spar_model::FileHash;

use super::{
    Store,
    generations::{self, NewGeneration},
    now_ms, to_json,
};
use crate::error::Result;

impl Store {
    /// Marks the run as running under `config`, and returns that config's revision. A new run is created with the
    /// `first` model as generation 0 and as champion. `about` says what is serving it, for the record.
    pub(crate) async fn start(
        &self,
        config: &Config,
        address: &str,
        about: &str,
        first: Option<(FileHash, Option<&Parent>)>,
    ) -> Result<u32> {
        let mut db = self.write().await?;
        let revision = self.adopt(&mut db, config).await?;
        if let Some((model, parent)) = first {
            sqlx::query("INSERT INTO run VALUES (1, lower(hex(randomblob(8))), '', '', 0, 0, ?, 0, ?)")
                .bind(now_ms())
                .bind(parent.map(to_json))
                .execute(&mut *db)
                .await?;
            generations::insert(&mut db, Generation(0), &NewGeneration::untrained(model), revision, 0.0)
                .await?;
            let promote = sqlx::query("INSERT INTO promotions (generation, created_ms) VALUES (0, ?)");
            promote.bind(now_ms()).execute(&mut *db).await?;
        }
        super::rounds::refit(&mut db).await?;
        sqlx::query("UPDATE run SET state = 'running', address = ?").bind(address).execute(&mut *db).await?;
        let text = match first {
            Some((_, Some(parent))) => format!("Created from {parent}, by {about}."),
            Some(_) => format!("Created by {about}."),
            None => format!("Started again by {about}."),
        };
        self.insert_event(&mut db, EventKind::Start, &text).await?;
        db.commit().await?;
        self.clock.set_going(true);
        Ok(revision)
    }

    /// Moves the run from `running` to `finishing`. With an epoch, fails unless that holds the training lease.
    pub async fn end_training(&self, epoch: Option<Epoch>) -> Result<()> {
        let mut db = self.write().await?;
        if let Some(epoch) = epoch {
            super::leases::check(&mut db, Job::Training, epoch).await?;
        }
        sqlx::query("UPDATE run SET state = 'finishing' WHERE state = 'running'").execute(&mut *db).await?;
        Ok(db.commit().await?)
    }

    /// Gives the run a new id, so that workers of the run that it was copied from cannot join it.
    pub(crate) async fn renew_id(&self) -> Result<()> {
        sqlx::query("UPDATE run SET id = lower(hex(randomblob(8)))").execute(&self.writer).await?;
        Ok(())
    }

    /// Ends the run, whatever was under way.
    pub async fn end(&self) -> Result<()> {
        sqlx::query("UPDATE run SET state = 'finished'").execute(&self.writer).await?;
        Ok(())
    }
}
