//! The middleware that every request passes through, and the JSON form of every error.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::{Body, HttpBody},
    extract::{DefaultBodyLimit, MatchedPath, Request, State},
    http::{
        HeaderValue, StatusCode,
        header::{CONNECTION, CONTENT_TYPE, WWW_AUTHENTICATE},
        request::Parts,
    },
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use spar_api::{ApiError, ErrorCode};

use super::{
    access::{AccessPolicy, is_read},
    bodies::Bodies,
    throttle::Throttle,
};
use crate::error::{HttpError, Result};

struct Guard {
    access: AccessPolicy,
    bodies: Bodies,
    /// For the API's reads, other than the workers'.
    readers: Throttle,
    /// Prometheus has its own, so that it waits for no reader.
    scrapers: Throttle,
    body_limit: Box<dyn Fn(&str) -> usize + Send + Sync>,
}

/// `body_limit` gives the most bytes that may be posted to a route.
pub fn guarded(
    routes: Router,
    access: AccessPolicy,
    body_limit: impl Fn(&str) -> usize + Send + Sync + 'static,
) -> Router {
    let guard = Arc::new(Guard {
        access,
        bodies: Bodies::new(),
        readers: Throttle::new(),
        scrapers: Throttle::new(),
        body_limit: Box::new(body_limit),
    });
    routes.layer(DefaultBodyLimit::disable()).layer(middleware::from_fn_with_state(guard, pass))
}

async fn pass(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    let route = head.extensions.get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("", MatchedPath::as_str);
    let has_body = !body.is_end_stream();
    let body = match guard.admit(route, &mut head, body).await {
        Ok(body) => body,
        // The rest of the body is in the way of the next request, so the client must not send one here.
        Err(error) if has_body => return Ok(([(CONNECTION, "close")], error).into_response()),
        Err(error) => return Err(error),
    };
    let is_read = is_read(&head.method);
    let is_worker = guard.access.is_worker(&head.headers);
    let answer = async move { as_json_error(next.run(Request::from_parts(head, body)).await).await };
    if !is_read {
        return Ok(answer.await);
    }
    let response = match guard.throttle_for(route) {
        Some(throttle) if !is_worker => throttle.run(route, answer).await?,
        _ => answer.await,
    };
    guard.bodies.send(response, is_worker).await
}

impl Guard {
    /// Checks the request's access, gives handlers its `ProtocolVersion` as an extension, and reads its body.
    async fn admit(&self, route: &str, head: &mut Parts, body: Body) -> Result<Body> {
        let version = self.access.check(&head.method, &head.headers)?;
        head.extensions.insert(version);
        let limit = if is_read(&head.method) { 0 } else { (self.body_limit)(route) };
        self.bodies.receive(body, limit).await
    }

    /// None for health and the dashboard's files, which are constants.
    fn throttle_for(&self, route: &str) -> Option<&Throttle> {
        match route {
            "/metrics" => Some(&self.scrapers),
            _ => route.starts_with("/api/").then_some(&self.readers),
        }
    }
}

/// Gives axum's own rejections the form of every other error.
async fn as_json_error(response: Response) -> Response {
    let status = response.status();
    if !status.is_client_error()
        || response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json")
    {
        return response;
    }
    let code = if status == StatusCode::NOT_FOUND { ErrorCode::NotFound } else { ErrorCode::BadRequest };
    let text = axum::body::to_bytes(response.into_body(), 4096).await.unwrap_or_default();
    let message =
        if text.is_empty() { status.to_string() } else { String::from_utf8_lossy(&text).into_owned() };
    (status, Json(ApiError { code, message })).into_response()
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let status = match self.0.code {
            ErrorCode::BadRequest => StatusCode::BAD_REQUEST,
            ErrorCode::Unauthorized => {
                let challenge = [(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))];
                return (StatusCode::UNAUTHORIZED, challenge, Json(self.0)).into_response();
            }
            ErrorCode::Forbidden => StatusCode::FORBIDDEN,
            ErrorCode::NotFound => StatusCode::NOT_FOUND,
            ErrorCode::TooSlow => StatusCode::REQUEST_TIMEOUT,
            ErrorCode::WrongRun | ErrorCode::Stale => StatusCode::CONFLICT,
            ErrorCode::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorCode::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
            ErrorCode::DiskFull => StatusCode::INSUFFICIENT_STORAGE,
            ErrorCode::NotFinite => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorCode::Internal | ErrorCode::Damaged => {
                tracing::error!("{self}");
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        (status, axum::Extension(self.clone()), Json(self.0)).into_response()
    }
}
