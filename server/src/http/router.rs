//! The routes, and their size limits.

use std::sync::Arc;

use axum::{Router, body::Bytes, http::header::CONTENT_TYPE, middleware, routing::get};
use spar_api::frames::MAX_UPLOAD_BYTES;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    access::AccessPolicy, control, failures, games, guard::guarded, jobs, models, openapi, play, reading,
    site, workers,
};
use crate::run::{LiveRun, ServedRun};

const MAX_JSON_BYTES: usize = 64 << 10;
/// Five digits, a comma and a space.
const JSON_BYTES_PER_MOVE: usize = 7;

/// The routes that a run has even when it is only open for reading.
fn for_people() -> OpenApiRouter<ServedRun> {
    OpenApiRouter::new()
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
        .routes(routes!(play::long_line))
        .routes(routes!(play::think))
        .routes(routes!(play::exhibition))
        .routes(routes!(control::control))
}

fn for_workers(run: &Arc<LiveRun>) -> OpenApiRouter<ServedRun> {
    OpenApiRouter::new()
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
        .route_layer(middleware::from_fn_with_state(run.clone(), failures::watch))
        .with_state(run.clone())
}

/// A route is served only through its declaration, so the OpenAPI document cannot miss one.
pub(crate) fn router(run: ServedRun, access: AccessPolicy) -> Router {
    let mut api = for_people();
    let longest_game = MAX_JSON_BYTES.max(JSON_BYTES_PER_MOVE * run.rules().max_moves + 1024);
    let mut large_bodies =
        vec![("/api/v1/line/moves", longest_game), ("/api/v1/generations/{number}/think", longest_game)];
    if let ServedRun::Live(run) = &run {
        api = api.merge(for_workers(run));
        // A model, a checkpoint with up to six copies of the weights, and their headers.
        let publication = 7 * size_of::<f32>() * run.largest_shape().weight_count() + (1 << 20);
        large_bodies.extend([
            ("/api/v1/workers/{worker}/games", MAX_UPLOAD_BYTES),
            ("/api/v1/imports", MAX_UPLOAD_BYTES),
            ("/api/v1/generations", publication),
            ("/api/v1/models/{hash}/evaluate", run.inference().max_frame()),
        ]);
    }
    let (api, declared) = OpenApiRouter::with_openapi(openapi::base()).nest("/api/v1", api).split_for_parts();
    let document = ([(CONTENT_TYPE, "application/json")], Bytes::from(openapi::finish(&declared)));
    let routes = site::routes().merge(api).route("/api/v1/openapi.json", get(document)).with_state(run);
    guarded(routes, access, move |route| {
        large_bodies.iter().find(|(large, _)| *large == route).map_or(MAX_JSON_BYTES, |&(_, limit)| limit)
    })
}
