//! People's commands.

use axum::{Json, extract::State};
use spar_protocol::api::{Command, Receipt};

use super::Shared;
use crate::error::{Refusal, Result};

/// Pauses, resumes or stops the run, has it checkpoint, chooses its champion, or changes its settings.
#[utoipa::path(post, path = "/control", request_body = Command, responses((status = 200, body = Receipt)))]
pub async fn control(State(run): Shared, Json(command): Json<Command>) -> Result<Json<Receipt>> {
    // A task of its own, so that it does not stop halfway if the client goes.
    let obeying = tokio::spawn(async move { run.obey(command).await });
    Ok(Json(Receipt { message: obeying.await.map_err(Refusal::internal)?? }))
}
