//! Every revision of the run's config, and the replay-ratio budget (`Allowance`) that goes with each.

use spar_api::{Allowance, EventKind, Generation, Reuse};
use spar_config::Config;
use sqlx::SqliteConnection;

use super::{SampleCountRow, Store, Summary, from_json, now_ms, signed, to_json};
use crate::error::{Result, RunError};

async fn latest_config(db: &mut SqliteConnection) -> Result<Option<(u32, Config)>> {
    let row: Option<(u32, String)> =
        sqlx::query_as("SELECT revision, json FROM configs ORDER BY revision DESC LIMIT 1")
            .fetch_optional(db)
            .await?;
    row.map(|(revision, json)| Ok((revision, from_json(&json)?))).transpose()
}

/// The replay-ratio budget under a revision of the config: how many samples may be trained for a count of
/// positions.
pub(crate) async fn allowance(db: &mut SqliteConnection, revision: u32) -> Result<Allowance> {
    let select = "SELECT positions, allowed, json ->> '$.replay.reuse' FROM configs WHERE revision = ?";
    let (positions, samples, reuse) = sqlx::query_as(select).bind(revision).fetch_one(db).await?;
    Ok(Allowance { positions, samples, reuse })
}

/// A sentence such as `Changed replay.reuse from 4 to 8.`
pub fn describe_changes(old: &Config, new: &Config) -> String {
    let changes =
        old.differences(new).into_iter().map(|(key, old, new)| format!("{key} from {old} to {new}"));
    format!("Changed {}.", changes.collect::<Vec<_>>().join(", "))
}

async fn add_config(db: &mut SqliteConnection, config: &Config, previous: Option<u32>) -> Result<u32> {
    let mut positions = 0;
    let mut allowed = 0;
    if let Some(previous) = previous {
        let summary = Summary::read(db).await?;
        // Until training has begun, the new limit covers every position.
        if summary.newest.step > 0 {
            positions = summary.positions;
            allowed = allowance(db, previous).await?.at(positions);
        }
    }
    let insert =
        "INSERT INTO configs (json, positions, allowed, created_ms) VALUES (?, ?, ?, ?) RETURNING revision";
    let insert =
        sqlx::query_scalar(insert).bind(to_json(config)).bind(signed(positions)).bind(signed(allowed));
    Ok(insert.bind(now_ms()).fetch_one(db).await?)
}

impl Store {
    /// Makes `config` the active one and records how it differs, unless it is active already. Returns its revision.
    pub(super) async fn adopt(&self, db: &mut SqliteConnection, config: &Config) -> Result<u32> {
        let Some((revision, latest)) = latest_config(db).await? else {
            return add_config(db, config, None).await;
        };
        if latest == *config {
            return Ok(revision);
        }
        self.insert_event(db, EventKind::Settings, &describe_changes(&latest, config)).await?;
        add_config(db, config, Some(revision)).await
    }

    /// Makes `config` the active one while the run is being served. Returns its revision and its replay-ratio
    /// budget.
    pub async fn change_config(&self, config: &Config) -> Result<(u32, Allowance)> {
        let mut db = self.write().await?;
        let revision = self.adopt(&mut db, config).await?;
        let allowance = allowance(&mut db, revision).await?;
        db.commit().await?;
        Ok((revision, allowance))
    }

    /// The active config.
    pub async fn config(&self) -> Result<Config> {
        let latest = latest_config(&mut *self.snapshot().await?).await?;
        latest.map(|(_, config)| config).ok_or_else(|| RunError::damaged("it has no config"))
    }

    /// The samples trained and the samples allowed for each position, up to a generation. None before training.
    pub async fn reuse(&self, generation: Generation) -> Result<Option<Reuse>> {
        let mut db = self.snapshot().await?;
        let select = "SELECT config, samples, positions FROM generations WHERE number = ?";
        let SampleCountRow { config: revision, samples, positions } =
            sqlx::query_as(select).bind(generation.0).fetch_one(&mut *db).await?;
        let allowed = allowance(&mut db, revision).await?.at(positions);
        db.commit().await?;
        let per_position = |count: u64| count as f64 / positions.max(1) as f64;
        Ok((samples > 0).then(|| Reuse { achieved: per_position(samples), target: per_position(allowed) }))
    }
}
