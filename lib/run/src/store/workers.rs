//! Every process that has ever joined the run.

use spar_api::{Hello, Role, WorkerId};
use sqlx::{FromRow, SqliteConnection};

use super::{Store, now_ms};
use crate::error::{Result, RunError};

#[derive(FromRow)]
struct WorkerRow {
    role: String,
    host: String,
    device: String,
    ranks: Option<u16>,
    address: Option<String>,
}

pub(super) async fn find(db: &mut SqliteConnection, id: WorkerId) -> Result<Hello> {
    let select = sqlx::query_as("SELECT role, host, device, ranks, address FROM workers WHERE id = ?");
    let row: Option<WorkerRow> = select.bind(id.0).fetch_optional(db).await?;
    let WorkerRow { role, host, device, ranks, address } =
        row.ok_or_else(|| RunError::not_found(format_args!("worker {id}")))?;
    let role = Role::from_name(&role).ok_or_else(|| RunError::damaged(role))?;
    Ok(Hello { host, ranks, address, ..Hello::new(role, &device) })
}

impl Store {
    /// `revision` is that of the config which it is given.
    pub async fn add_worker(&self, hello: &Hello, revision: u32) -> Result<WorkerId> {
        let mut db = self.write().await?;
        let id = sqlx::query_scalar(
            "INSERT INTO workers (role, host, device, ranks, address, config, joined_ms)
             VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id",
        )
        .bind(hello.role.as_str())
        .bind(&hello.host)
        .bind(&hello.device)
        .bind(hello.ranks)
        .bind(&hello.address)
        .bind(revision)
        .bind(now_ms())
        .fetch_one(&mut *db)
        .await?;
        db.commit().await?;
        Ok(WorkerId(id))
    }

    /// What a worker said of itself when it joined, as far as that is stored.
    pub async fn worker(&self, id: WorkerId) -> Result<Hello> {
        find(&mut *self.readers().acquire().await?, id).await
    }
}
