//! Acts on the failures of workers' requests, which the workers themselves can only repeat.

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use spar_protocol::api::ErrorCode;

use super::Shared;
use crate::error::Refusal;

/// The run cannot go on without what a worker asks for, so damage there ends the server.
pub async fn watch(State(run): Shared, request: Request, next: Next) -> Response {
    let response = next.run(request).await;
    if let Some(refusal) = response.extensions().get::<Refusal>() {
        match refusal.0.code {
            ErrorCode::Damaged => run.faults.note_fatal(refusal.clone()),
            ErrorCode::Internal | ErrorCode::NotFinite => run.faults.note_failure(refusal.to_string()),
            _ => {}
        }
    }
    response
}
