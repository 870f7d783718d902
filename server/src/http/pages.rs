//! What people and monitors read: the dashboard, its data, liveness and metrics.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Query, State},
    http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use serde::Deserialize;
use spar_protocol::{
    Config,
    api::{GenerationInfo, Ladder, MatchInfo, Status},
};

use super::Shared;
use crate::{error::Result, run::Run};

const ASSETS: [(&str, &str, &str); 5] = [
    ("/", "text/html; charset=utf-8", include_str!("../../dashboard/index.html")),
    ("/dashboard.css", "text/css", include_str!("../../dashboard/dashboard.css")),
    ("/dashboard.js", "text/javascript", include_str!("../../dashboard/dashboard.js")),
    ("/vendor/uPlot.min.css", "text/css", include_str!("../../dashboard/vendor/uPlot.min.css")),
    ("/vendor/uPlot.iife.js", "text/javascript", include_str!("../../dashboard/vendor/uPlot.iife.js")),
];

/// The routes outside `/api/v1/`.
pub fn site() -> Router<Arc<Run>> {
    let routes = Router::new().route("/healthz", get("ok\n")).route("/metrics", get(metrics));
    ASSETS.into_iter().fold(routes, |routes, (path, kind, text)| {
        let policy = (CONTENT_SECURITY_POLICY, "default-src 'self'; img-src data:");
        routes.route(path, get(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "no-cache"), policy], text)))
    })
}

/// Where the run stands.
#[utoipa::path(get, path = "/status", responses((status = 200, body = Status)))]
pub async fn status(State(run): Shared) -> Result<Json<Status>> {
    run.status().await.map(Json)
}

/// The config in force.
#[utoipa::path(get, path = "/config", responses((status = 200, body = Object)))]
pub async fn config(State(run): Shared) -> Json<Config> {
    Json(run.config.clone())
}

/// Every rated champion and opponent, and their cross table.
#[utoipa::path(get, path = "/ladder", responses((status = 200, body = Ladder)))]
pub async fn ladder(State(run): Shared) -> Result<Json<Ladder>> {
    run.store.ladder().await.map(Json)
}

#[derive(Deserialize)]
pub struct Page {
    limit: Option<u32>,
}

impl Page {
    fn limit(&self) -> u32 {
        self.limit.unwrap_or(500).min(10_000)
    }
}

/// Evenly spaced generations, ending with the newest.
#[utoipa::path(
    get, path = "/generations",
    params(("limit" = Option<u32>, Query)),
    responses((status = 200, body = Vec<GenerationInfo>)),
)]
pub async fn generations(State(run): Shared, Query(page): Query<Page>) -> Result<Json<Vec<GenerationInfo>>> {
    run.store.generations(page.limit()).await.map(Json)
}

/// The gate's latest matches, newest first.
#[utoipa::path(
    get, path = "/matches",
    params(("limit" = Option<u32>, Query)),
    responses((status = 200, body = Vec<MatchInfo>)),
)]
pub async fn matches(State(run): Shared, Query(page): Query<Page>) -> Result<Json<Vec<MatchInfo>>> {
    run.store.matches(page.limit()).await.map(Json)
}

async fn metrics(State(run): Shared) -> Result<impl IntoResponse> {
    let status = run.status().await?;
    let metrics = [
        ("games_total", "Games stored.", status.games),
        ("positions_total", "Positions stored with a training target.", status.positions),
        ("steps_total", "Optimizer steps behind the newest generation.", status.step),
        ("samples_total", "Samples trained on in those steps.", status.samples),
        ("generation", "The number of the newest generation.", status.generation.0.into()),
        ("champion_generation", "The number of the champion.", status.champion.0.into()),
        ("workers", "Workers heard from lately.", status.workers.len() as u64),
        ("optimizer_ranks", "Optimizer ranks at work.", status.ranks.into()),
        ("disk_free_bytes", "Room on the run's disk.", status.disk.map_or(0, |disk| disk.free_bytes)),
    ];
    let text = metrics.map(|(name, help, value)| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        format!("# HELP spar_{name} {help}\n# TYPE spar_{name} {kind}\nspar_{name} {value}\n")
    });
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], text.concat()))
}
