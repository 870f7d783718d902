//! Middleware that records the failures of workers' requests, for the alarms and for shutting down.

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use spar_api::ErrorCode;

use super::Live;
use crate::error::HttpError;

/// The run cannot go on without what a worker asks for, so damage there ends the server.
pub async fn watch(State(run): Live, request: Request, next: Next) -> Response {
    let response = next.run(request).await;
    if let Some(error) = response.extensions().get::<HttpError>() {
        match error.0.code {
            ErrorCode::Damaged => run.faults().note_fatal(error.clone()),
            ErrorCode::Internal | ErrorCode::NotFinite => run.faults().note_failure(error.to_string()),
            _ => {}
        }
    }
    response
}
