//! The route of `spar control` and of the dashboard's buttons.

use axum::{Json, extract::State};
use spar_api::{Command, Receipt};

use super::Served;
use crate::error::{HttpError, Result};

/// Pauses, resumes or stops the run, has it checkpoint, chooses its champion, or changes its settings.
#[utoipa::path(post, path = "/control", request_body = Command, responses((status = 200, body = Receipt)))]
pub async fn control(State(run): Served, Json(command): Json<Command>) -> Result<Json<Receipt>> {
    // A task of its own, so that it does not stop halfway if the client goes.
    let executing = tokio::spawn(async move { run.execute(command).await });
    Ok(Json(Receipt { message: executing.await.map_err(HttpError::internal)?? }))
}
