//! Publishing models, downloading them, and running them.

use std::sync::Arc;

use axum::{
    Json,
    body::Bytes,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use spar_model::{Checkpoint, FileHash, Model, ModelError};
use spar_protocol::{
    api::{Generation, ModelRef},
    frames::{self, Publication},
};

use super::Shared;
use crate::{
    error::{Refusal, Result, blocking},
    run::Run,
    run_dir::Folder,
    store::NewGeneration,
};

#[derive(Deserialize)]
pub struct Priority {
    #[serde(default)]
    urgent: bool,
}

pub async fn evaluate(
    State(run): Shared,
    Path(hash): Path<FileHash>,
    Query(priority): Query<Priority>,
    body: Bytes,
) -> Result<Vec<u8>> {
    let batch = frames::decode_positions(run.game.rules.geometry, &body).map_err(Refusal::bad_request)?;
    if batch.is_empty() {
        return Err(Refusal::bad_request("the request holds no position"));
    }
    run.batcher.submit((hash, run.model(hash).await?), batch, priority.urgent)?.await
}

pub async fn model_file(State(run): Shared, Path(hash): Path<FileHash>) -> Result<Vec<u8>> {
    run.file(Folder::Models, hash).await
}

pub async fn checkpoint_file(State(run): Shared, Path(hash): Path<FileHash>) -> Result<Vec<u8>> {
    run.file(Folder::Checkpoints, hash).await
}

pub async fn publish(State(run): Shared, body: Bytes) -> Result<Json<ModelRef>> {
    // A task of its own: axum drops a handler whose client has gone, and this must not stop halfway.
    tokio::spawn(store_generation(run, body)).await.map_err(Refusal::internal)?.map(Json)
}

/// A generation with its files, checked.
struct Upload {
    parent: Generation,
    generation: NewGeneration,
    files: [(Folder, Bytes); 2],
}

fn unpack(run: &Run, body: &Bytes) -> Result<Upload> {
    let Publication { header, model, checkpoint } =
        Publication::decode(body).map_err(Refusal::bad_request)?;
    let fits = |model: &Model| model.expect_within(&run.config.game, run.shape());
    let unusable = |what: &'static str| {
        move |why: ModelError| Refusal::bad_request(format!("cannot use the {what}: {why}"))
    };
    Model::from_bytes(model).and_then(|model| fits(&model)).map_err(unusable("model"))?;
    let saved = Checkpoint::from_bytes(checkpoint).map_err(unusable("checkpoint"))?;
    fits(saved.model()).map_err(unusable("checkpoint"))?;
    let generation = NewGeneration {
        model: FileHash::of(model),
        checkpoint: Some(FileHash::of(checkpoint)),
        epoch: header.epoch,
        config_revision: run.config_revision,
        progress: saved.progress(),
        report: header.report,
    };
    let files = [(Folder::Models, body.slice_ref(model)), (Folder::Checkpoints, body.slice_ref(checkpoint))];
    Ok(Upload { parent: header.parent, generation, files })
}

/// The files reach the disk before the row that names them.
async fn store_generation(run: Arc<Run>, body: Bytes) -> Result<ModelRef> {
    let shared = run.clone();
    let Upload { parent, generation, files } = blocking(move || unpack(&shared, &body)).await?;
    let _publishing = run.publishing.lock().await;
    run.store.preflight(parent, &generation).await?;
    let dir = run.dir.clone();
    blocking(move || Ok(files.iter().try_for_each(|(folder, bytes)| dir.put(*folder, bytes).map(drop))?))
        .await?;
    let published = run.store.publish(parent, &generation).await?;

    let (kept, dir) = (run.store.checkpoints().await?, run.dir.clone());
    blocking(move || {
        let dropped = dir.list(Folder::Checkpoints).into_iter().filter(|hash| !kept.contains(hash));
        dropped.for_each(|hash| dir.remove(Folder::Checkpoints, hash));
        Ok(published)
    })
    .await
}
