//! Publishing models, downloading them, and running them.

use std::sync::Arc;

use axum::{
    Json,
    body::Bytes,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use spar_api::{Generation, ModelRef, frames::Publication};
use spar_model::{Checkpoint, FileHash, Model, ModelError};
use spar_run::{Folder, store::NewGeneration};

use super::{Live, Served, openapi::Frame};
use crate::{
    error::{HttpError, Result, blocking},
    run::LiveRun,
};

#[derive(Deserialize)]
pub struct PriorityQuery {
    #[serde(default)]
    pub urgent: bool,
}

/// Evaluates positions. Urgent ones, which are the evaluator's, go first.
#[utoipa::path(
    post, path = "/models/{hash}/evaluate",
    params(("hash" = String, Path), ("urgent" = Option<bool>, Query)),
    request_body(content = Frame, content_type = "application/octet-stream"),
    responses((status = 200, body = Frame, content_type = "application/octet-stream")),
)]
pub async fn evaluate(
    State(run): Live,
    Path(hash): Path<FileHash>,
    Query(priority): Query<PriorityQuery>,
    body: Bytes,
) -> Result<Vec<u8>> {
    run.inference().evaluate((hash, run.file(Folder::Models, hash)), &body, priority.urgent).await
}

/// A model's file.
#[utoipa::path(
    get, path = "/models/{hash}",
    params(("hash" = String, Path)),
    responses((status = 200, body = Frame, content_type = "application/octet-stream")),
)]
pub async fn model_file(State(run): Served, Path(hash): Path<FileHash>) -> Result<Vec<u8>> {
    run.model_file(hash).await
}

/// A checkpoint's file.
#[utoipa::path(
    get, path = "/checkpoints/{hash}",
    params(("hash" = String, Path)),
    responses((status = 200, body = Frame, content_type = "application/octet-stream")),
)]
pub async fn checkpoint_file(State(run): Live, Path(hash): Path<FileHash>) -> Result<Vec<u8>> {
    run.file(Folder::Checkpoints, hash).await
}

/// Publishes a model with its checkpoint.
#[utoipa::path(
    post, path = "/generations",
    request_body(content = Frame, content_type = "application/octet-stream"),
    responses((status = 200, body = ModelRef)),
)]
pub async fn publish(State(run): Live, body: Bytes) -> Result<Json<ModelRef>> {
    // A task of its own: axum drops a handler whose client has gone, and this must not stop halfway.
    tokio::spawn(store_generation(run, body)).await.map_err(HttpError::internal)?.map(Json)
}

/// A generation with its files, checked.
struct Upload {
    parent: Generation,
    generation: NewGeneration,
    files: [(Folder, Bytes); 2],
}

fn unpack(run: &LiveRun, body: &Bytes) -> Result<Upload> {
    let Publication { header, model, checkpoint } =
        Publication::decode(body).map_err(HttpError::bad_request)?;
    let fits = |model: &Model| model.expect_within(run.rules().name, run.largest_shape());
    let unusable = |what: &'static str| {
        move |why: ModelError| HttpError::bad_request(format!("cannot use the {what}: {why}"))
    };
    Model::from_bytes(model).and_then(|model| fits(&model)).map_err(unusable("model"))?;
    let saved = Checkpoint::from_bytes(checkpoint).map_err(unusable("checkpoint"))?;
    fits(saved.model()).map_err(unusable("checkpoint"))?;
    let generation = NewGeneration {
        model: FileHash::of(model),
        checkpoint: Some(FileHash::of(checkpoint)),
        epoch: header.epoch,
        progress: saved.progress(),
        report: header.report,
    };
    let files = [(Folder::Models, body.slice_ref(model)), (Folder::Checkpoints, body.slice_ref(checkpoint))];
    Ok(Upload { parent: header.parent, generation, files })
}

async fn store_generation(run: Arc<LiveRun>, body: Bytes) -> Result<ModelRef> {
    run.expect_room()?;
    let shared = run.clone();
    let Upload { parent, generation, files } = blocking(move || unpack(&shared, &body)).await?;
    run.publish(parent, generation, files).await
}
