//! The routes, their size limits, and the one form that their errors take.

mod games;
mod jobs;
mod models;
mod pages;
mod workers;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{StatusCode, header::CONTENT_TYPE},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{delete, get, post},
};
use spar_protocol::{
    api::{ApiError, ErrorCode, RUN_HEADER},
    frames::{MAX_REQUEST_POSITIONS, MAX_UPLOAD_BYTES},
};

use crate::{error::Refusal, run::Run};

const MAX_JSON_BYTES: usize = 64 << 10;

type Shared = State<Arc<Run>>;

pub(crate) fn router(run: Arc<Run>) -> Router {
    let positions =
        DefaultBodyLimit::max(MAX_REQUEST_POSITIONS * run.game.rules.geometry.position_words() * 8);
    // A model, a checkpoint with up to six copies of the weights, and their headers.
    let publication = DefaultBodyLimit::max(7 * 4 * run.shape().weight_count() + (1 << 20));
    let api = Router::new()
        .route("/status", get(pages::status))
        .route("/config", get(pages::config))
        .route("/workers", post(workers::join))
        .route("/workers/{worker}", delete(workers::leave))
        .route("/workers/{worker}/heartbeat", post(workers::heartbeat))
        .route("/workers/{worker}/games", post(games::upload).layer(DefaultBodyLimit::max(MAX_UPLOAD_BYTES)))
        .route("/workers/{worker}/jobs/training", post(jobs::claim_training))
        .route("/workers/{worker}/jobs/gate", post(jobs::claim_gate))
        .route("/workers/{worker}/rounds", post(jobs::add_round))
        .route("/ladder", get(pages::ladder))
        .route("/imports", post(games::import).layer(DefaultBodyLimit::max(MAX_UPLOAD_BYTES)))
        .route("/games", get(games::page))
        .route("/leases/{job}/renew", post(jobs::renew))
        .route("/finish", post(jobs::end_training))
        .route("/matches", get(pages::matches))
        .route("/matches/{id}/result", post(jobs::finish_match))
        .route("/generations", get(pages::generations).post(models::publish).layer(publication))
        .route("/models/{hash}", get(models::model_file))
        .route("/models/{hash}/evaluate", post(models::evaluate).layer(positions))
        .route("/checkpoints/{hash}", get(models::checkpoint_file));
    pages::site()
        .nest("/api/v1", api)
        .layer(DefaultBodyLimit::max(MAX_JSON_BYTES))
        .layer(middleware::from_fn_with_state(run.clone(), guard))
        .with_state(run)
}

/// Turns away another run's workers, and gives axum's own rejections the form of every other error.
async fn guard(State(run): Shared, request: Request, next: Next) -> Response {
    if request.headers().get(RUN_HEADER).is_some_and(|id| id != run.id.as_str()) {
        let message = "this server now holds another run than the one that was joined";
        return Refusal::new(ErrorCode::WrongRun, message).into_response();
    }
    let response = next.run(request).await;
    let status = response.status();
    if !status.is_client_error()
        || response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json")
    {
        return response;
    }
    let code = match status {
        StatusCode::NOT_FOUND => ErrorCode::NotFound,
        StatusCode::PAYLOAD_TOO_LARGE => ErrorCode::TooLarge,
        _ => ErrorCode::BadRequest,
    };
    let text = axum::body::to_bytes(response.into_body(), 4096).await.unwrap_or_default();
    let message =
        if text.is_empty() { status.to_string() } else { String::from_utf8_lossy(&text).into_owned() };
    (status, Json(ApiError { code, message })).into_response()
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0.code {
            ErrorCode::BadRequest => StatusCode::BAD_REQUEST,
            ErrorCode::NotFound => StatusCode::NOT_FOUND,
            ErrorCode::WrongRun | ErrorCode::Stale => StatusCode::CONFLICT,
            ErrorCode::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorCode::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
            ErrorCode::Internal => {
                tracing::error!("{self}");
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        (status, Json(self.0)).into_response()
    }
}
