//! Joining, heartbeats and leaving.

use axum::{
    Json,
    extract::{Path, State},
};
use spar_protocol::api::{Directive, ErrorCode, Hello, PROTOCOL_VERSION, Welcome, Work, WorkerId};

use super::Shared;
use crate::error::{Refusal, Result};

pub async fn join(State(run): Shared, Json(hello): Json<Hello>) -> Result<Json<Welcome>> {
    if hello.protocol != PROTOCOL_VERSION {
        let message =
            format!("the worker speaks protocol {}, and the server {PROTOCOL_VERSION}", hello.protocol);
        return Err(Refusal::new(ErrorCode::WrongRun, message));
    }
    // These names are printed on terminals.
    if [&hello.host, &hello.device].iter().any(|name| name.len() > 255 || name.contains(char::is_control)) {
        return Err(Refusal::bad_request(
            "a host or device name is at most 255 bytes, with no control characters",
        ));
    }
    let worker = run.store.add_worker(&hello).await?;
    run.roster.add(worker, hello);
    Ok(Json(Welcome {
        worker,
        run: run.id.clone(),
        config: run.config.clone(),
        directive: run.directive().await?,
    }))
}

pub async fn heartbeat(
    State(run): Shared,
    Path(id): Path<WorkerId>,
    Json(work): Json<Work>,
) -> Result<Json<Directive>> {
    if !run.roster.beat(id, work) {
        // It joined before this server started, or was silent for a while.
        run.roster.add(id, run.store.worker(id).await?);
    }
    run.directive().await.map(Json)
}

pub async fn leave(State(run): Shared, Path(id): Path<WorkerId>) -> Json<()> {
    run.store.release(id);
    run.roster.remove(id);
    Json(())
}
