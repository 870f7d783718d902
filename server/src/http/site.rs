//! The routes outside `/api/v1/`: the dashboard's files, liveness and Prometheus.

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    response::IntoResponse,
    routing::{MethodRouter, get},
};
use spar_run::store::Track;

use super::Served;
use crate::{
    dashboard::assets::{self, Asset},
    error::{HttpError, Result},
    export::prometheus,
    run::ServedRun,
};

pub fn routes() -> Router<ServedRun> {
    let mut routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/metrics", get(metrics))
        .route("/", file(assets::page()));
    for asset in assets::linked() {
        routes = routes.route(&format!("/{}", asset.path), file(asset));
    }
    routes
}

fn file(asset: Asset) -> MethodRouter<ServedRun> {
    let headers = [
        (CACHE_CONTROL, "no-cache"),
        // The page has buttons that stop the run, so no other site may frame it.
        (CONTENT_SECURITY_POLICY, "default-src 'self'; frame-ancestors 'none'"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    get(([(CONTENT_TYPE, asset.media_type)], headers, Bytes::from(asset.text)))
}

async fn metrics(State(run): Served) -> Result<impl IntoResponse> {
    let status = run.status().await?;
    let reading = run.store().latest_points(Track::Readings, 1).await?.pop();
    let figures = reading.map(|reading| reading.figures).unwrap_or_default();
    let text = prometheus::text(&status, |role| run.work(role), &figures).map_err(HttpError::internal)?;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
