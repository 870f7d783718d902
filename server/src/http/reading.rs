//! What people and monitors read of a run.

use axum::{
    Json,
    extract::{Query, State},
    http::header::CONTENT_TYPE,
    response::IntoResponse,
};
use serde::Deserialize;
use spar_api::{Event, GameInfo, History, Ladder, LineageEntry, MatchInfo, Setting, Status};
use spar_config::Config;

use super::Served;
use crate::{
    error::{Result, blocking},
    export::{self, csv},
};

/// Each game's returns cost a replay.
const MAX_GAMES_WITH_RETURNS: u32 = 100;

#[derive(Deserialize)]
pub struct Page {
    limit: Option<u32>,
    before: Option<u64>,
    #[serde(default)]
    gated: bool,
    #[serde(default)]
    returns: bool,
}

impl Page {
    fn limit(&self) -> u32 {
        self.limit.unwrap_or(500).min(10_000)
    }
}

/// The run's state, progress, strength, workers and alarms.
#[utoipa::path(get, path = "/status", responses((status = 200, body = Status)))]
pub async fn status(State(run): Served) -> Result<Json<Status>> {
    run.status().await.map(Json)
}

/// The run's active config.
#[utoipa::path(get, path = "/config", responses((status = 200, body = Object)))]
pub async fn config(State(run): Served) -> Json<Config> {
    Json(run.config())
}

/// Each setting with its value, its meaning, and whether it can change while the run trains.
#[utoipa::path(get, path = "/settings", responses((status = 200, body = Vec<Setting>)))]
pub async fn settings(State(run): Served) -> Json<Vec<Setting>> {
    Json(run.config().settings())
}

/// Every rated champion and opponent, and their cross table.
#[utoipa::path(get, path = "/ladder", responses((status = 200, body = Ladder)))]
pub async fn ladder(State(run): Served) -> Result<Json<Ladder>> {
    Ok(Json(run.store().ladder().await?))
}

/// Generations with their matches and ratings, newest first.
#[utoipa::path(
    get, path = "/generations",
    params(("limit" = Option<u32>, Query), ("before" = Option<u64>, Query), ("gated" = Option<bool>, Query)),
    responses((status = 200, body = Vec<LineageEntry>)),
)]
pub async fn generations(State(run): Served, Query(page): Query<Page>) -> Result<Json<Vec<LineageEntry>>> {
    let before = page.before.and_then(|before| before.try_into().ok());
    Ok(Json(run.store().lineage(before, page.limit(), page.gated).await?))
}

/// The gate's latest matches, newest first.
#[utoipa::path(
    get, path = "/matches",
    params(("limit" = Option<u32>, Query)),
    responses((status = 200, body = Vec<MatchInfo>)),
)]
pub async fn matches(State(run): Served, Query(page): Query<Page>) -> Result<Json<Vec<MatchInfo>>> {
    Ok(Json(run.store().matches(page.limit()).await?))
}

/// Stored games without their moves, newest first. With `returns=true`, at most 100, with each seat's return.
#[utoipa::path(
    get, path = "/games",
    params(("limit" = Option<u32>, Query), ("before" = Option<u64>, Query), ("returns" = Option<bool>, Query)),
    responses((status = 200, body = Vec<GameInfo>)),
)]
pub async fn game_list(State(run): Served, Query(page): Query<Page>) -> Result<Json<Vec<GameInfo>>> {
    if page.returns {
        let limit = page.limit().min(MAX_GAMES_WITH_RETURNS);
        return run.view().games_with_returns(page.before, limit).await.map(Json);
    }
    Ok(Json(run.store().game_list(page.before, page.limit()).await?))
}

/// The latest starts, commands, changes of settings and alarms, `limit` of each kind, newest first.
#[utoipa::path(
    get, path = "/events",
    params(("limit" = Option<u32>, Query)),
    responses((status = 200, body = Vec<Event>)),
)]
pub async fn events(State(run): Served, Query(page): Query<Page>) -> Result<Json<Vec<Event>>> {
    Ok(Json(run.store().events(page.limit()).await?))
}

/// Every curve, thinned evenly to about `limit` points.
#[utoipa::path(
    get, path = "/history",
    params(("limit" = Option<u32>, Query)),
    responses((status = 200, body = History)),
)]
pub async fn history(State(run): Served, Query(page): Query<Page>) -> Result<impl IntoResponse> {
    let points = export::thinned(run.store(), page.limit()).await?;
    blocking(move || Ok(Json(export::history(points)).into_response())).await
}

/// Every curve as CSV, thinned evenly to about `limit` points.
#[utoipa::path(
    get, path = "/history.csv",
    params(("limit" = Option<u32>, Query)),
    responses((status = 200, body = String, content_type = "text/csv")),
)]
pub async fn history_csv(State(run): Served, Query(page): Query<Page>) -> Result<impl IntoResponse> {
    let points = export::thinned(run.store(), page.limit()).await?;
    Ok(([(CONTENT_TYPE, "text/csv; charset=utf-8")], blocking(move || Ok(csv::table(&points)?)).await?))
}
