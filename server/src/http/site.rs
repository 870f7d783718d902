//! The routes outside `/api/v1/`: the dashboard's files, liveness and Prometheus.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    response::IntoResponse,
    routing::get,
};

use super::Shared;
use crate::{
    assets::{self, ASSETS, PAGE},
    error::{Refusal, Result},
    export::prometheus,
    run::Run,
    store::Track,
};

pub fn routes() -> Router<Arc<Run>> {
    let routes = Router::new().route("/healthz", get("ok\n")).route("/metrics", get(metrics));
    ASSETS.iter().chain(&[("", PAGE)]).fold(routes, |routes, &(path, text)| {
        let headers = [
            (CONTENT_TYPE, assets::kind(path)),
            (CACHE_CONTROL, "no-cache"),
            // The page has buttons that stop the run, so no other site may frame it.
            (CONTENT_SECURITY_POLICY, "default-src 'self'; frame-ancestors 'none'"),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        routes.route(&format!("/{path}"), get((headers, text)))
    })
}

async fn metrics(State(run): Shared) -> Result<impl IntoResponse> {
    let (status, reading) = (run.status().await?, run.store.latest_points(Track::Readings, 1).await?.pop());
    let figures = reading.map(|reading| reading.figures).unwrap_or_default();
    let text =
        prometheus::text(&status, |role| run.roster.work(role), &figures).map_err(Refusal::internal)?;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
