//! Joining, heartbeats and leaving.

use axum::{
    Json,
    extract::{Path, State},
};
use spar_api::{Directive, Hello, Welcome, Work, WorkerId};

use super::Live;
use crate::error::Result;

/// Joins the run, and gives an id and the config.
#[utoipa::path(post, path = "/workers", request_body = Hello, responses((status = 200, body = Welcome)))]
pub async fn join(State(run): Live, Json(hello): Json<Hello>) -> Result<Json<Welcome>> {
    run.join(hello).await.map(Json)
}

/// Reports work, and gives the model to play and the run's state.
#[utoipa::path(
    post, path = "/workers/{worker}/heartbeat",
    params(("worker" = u32, Path)),
    request_body = Work,
    responses((status = 200, body = Directive)),
)]
pub async fn heartbeat(
    State(run): Live,
    Path(id): Path<WorkerId>,
    Json(work): Json<Work>,
) -> Result<Json<Directive>> {
    run.heartbeat(id, work).await.map(Json)
}

/// Leaves the run, and frees the worker's leases.
#[utoipa::path(delete, path = "/workers/{worker}", params(("worker" = u32, Path)), responses((status = 200)))]
pub async fn leave(State(run): Live, Path(id): Path<WorkerId>) -> Json<()> {
    run.leave(id);
    Json(())
}

/// The URLs of the live inference servers.
#[utoipa::path(get, path = "/inference-servers", responses((status = 200, body = Vec<String>)))]
pub async fn inference_servers(State(run): Live) -> Json<Vec<String>> {
    Json(run.workers().inference_servers())
}
