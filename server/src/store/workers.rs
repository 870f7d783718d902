//! Every process that has ever joined the run.

use spar_protocol::api::{Hello, PROTOCOL_VERSION, Role, WorkerId};
use sqlx::SqliteConnection;

use super::{Store, damaged, now_ms};
use crate::error::{Refusal, Result};

pub(super) async fn find(db: &mut SqliteConnection, id: WorkerId) -> Result<Hello> {
    let row: Option<(String, String, String)> =
        sqlx::query_as("SELECT role, host, device FROM workers WHERE id = ?")
            .bind(id.0)
            .fetch_optional(db)
            .await?;
    let (role, host, device) = row.ok_or_else(|| Refusal::not_found(format_args!("worker {id}")))?;
    Ok(Hello {
        protocol: PROTOCOL_VERSION,
        role: Role::from_name(&role).ok_or_else(|| damaged(role))?,
        host,
        device,
    })
}

impl Store {
    pub async fn add_worker(&self, hello: &Hello) -> Result<WorkerId> {
        let mut db = self.write().await?;
        let id = sqlx::query_scalar(
            "INSERT INTO workers (role, host, device, config, joined_ms)
             SELECT ?, ?, ?, max(revision), ? FROM configs RETURNING id",
        )
        .bind(hello.role.as_str())
        .bind(&hello.host)
        .bind(&hello.device)
        .bind(now_ms())
        .fetch_one(&mut *db)
        .await?;
        db.commit().await?;
        Ok(WorkerId(id))
    }

    pub async fn worker(&self, id: WorkerId) -> Result<Hello> {
        find(&mut *self.readers.acquire().await?, id).await
    }
}
