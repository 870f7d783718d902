//! The routes, and their size limits.

mod access;
mod bodies;
mod connections;
mod control;
mod failures;
mod games;
mod guard;
mod jobs;
mod models;
mod openapi;
mod play;
mod reading;
mod site;
mod throttle;
mod workers;

use std::sync::Arc;

pub(crate) use access::Access;
use axum::{Router, body::Bytes, extract::State, http::header::CONTENT_TYPE, routing::get};
pub(crate) use connections::{GRACE, Serving, bind, runtime};
pub(crate) use guard::guarded;
pub(crate) use models::Priority;
use spar_protocol::frames::MAX_UPLOAD_BYTES;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::run::Run;

const MAX_JSON_BYTES: usize = 64 << 10;

type Shared = State<Arc<Run>>;

pub(crate) fn router(run: Arc<Run>, access: Access) -> Router {
    // A route is served only through its declaration, so the OpenAPI document cannot miss one.
    let for_people = OpenApiRouter::new()
        .routes(routes!(reading::status))
        .routes(routes!(reading::config))
        .routes(routes!(reading::settings))
        .routes(routes!(reading::ladder))
        .routes(routes!(reading::matches))
        .routes(routes!(reading::generations))
        .routes(routes!(reading::history))
        .routes(routes!(reading::history_csv))
        .routes(routes!(reading::events))
        .routes(routes!(reading::game_list))
        .routes(routes!(models::model_file))
        .routes(routes!(play::board))
        .routes(routes!(play::stored_game))
        .routes(routes!(play::line, play::read_line))
        .routes(routes!(play::think))
        .routes(routes!(play::exhibition))
        .routes(routes!(control::control));
    let for_workers = OpenApiRouter::new()
        .routes(routes!(workers::join))
        .routes(routes!(workers::leave))
        .routes(routes!(workers::heartbeat))
        .routes(routes!(workers::inference_servers))
        .routes(routes!(games::upload))
        .routes(routes!(games::import))
        .routes(routes!(games::page))
        .routes(routes!(jobs::claim_training))
        .routes(routes!(jobs::claim_gate))
        .routes(routes!(jobs::add_round))
        .routes(routes!(jobs::renew))
        .routes(routes!(jobs::end_training))
        .routes(routes!(jobs::finish_match))
        .routes(routes!(models::publish))
        .routes(routes!(models::evaluate))
        .routes(routes!(models::checkpoint_file))
        .route_layer(axum::middleware::from_fn_with_state(run.clone(), failures::watch));
    let api = if run.is_view { for_people } else { for_people.merge(for_workers) };
    let (api, declared) = OpenApiRouter::with_openapi(openapi::base()).nest("/api/v1", api).split_for_parts();
    let document = ([(CONTENT_TYPE, "application/json")], Bytes::from(openapi::finish(&declared)));

    // A model, a checkpoint with up to six copies of the weights, and their headers.
    let (publication, positions) =
        (7 * 4 * run.shape().weight_count() + (1 << 20), run.inference.max_frame());
    let routes = site::routes().merge(api).route("/api/v1/openapi.json", get(document)).with_state(run);
    guarded(routes, access, move |route| match route {
        "/api/v1/workers/{worker}/games" | "/api/v1/imports" => MAX_UPLOAD_BYTES,
        "/api/v1/generations" => publication,
        "/api/v1/models/{hash}/evaluate" => positions,
        _ => MAX_JSON_BYTES,
    })
}
