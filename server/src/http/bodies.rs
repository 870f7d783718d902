//! Bounds on bodies: the size and the pace of each, and the memory of all together.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody},
    response::Response,
};
use http_body_util::BodyExt;
use spar_api::ErrorCode;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};

use crate::error::{HttpError, Result};

/// A body gets this long, and a second more for each `SLOWEST_RATE` bytes that have come.
const TIMEOUT: Duration = Duration::from_secs(10);
const SLOWEST_RATE: f64 = 16_384.0;
/// Larger bodies count against the memory for their direction. Smaller ones are bounded by the connections.
const SMALL: usize = 64 << 10;
const MEMORY: usize = 256 << 20;

/// Each kind has its own memory, so that readers cannot crowd out the run's workers.
pub struct Bodies {
    incoming: Arc<Semaphore>,
    to_workers: Arc<Semaphore>,
    to_readers: Arc<Semaphore>,
}

/// Bytes that keep their room until the last use of them.
struct Held<T>(T, #[allow(dead_code, reason = "it is only dropped")] Option<OwnedSemaphorePermit>);

impl<T: AsRef<[u8]>> AsRef<[u8]> for Held<T> {
    fn as_ref(&self) -> &[u8] {
        self.0.as_ref()
    }
}

fn reserve(memory: &Arc<Semaphore>, bytes: usize) -> Result<Option<OwnedSemaphorePermit>> {
    let room = (bytes > SMALL).then(|| memory.clone().try_acquire_many_owned(bytes.min(MEMORY) as u32));
    room.transpose()
        .map_err(|_| HttpError::new(ErrorCode::Overloaded, "too many large transfers are under way"))
}

impl Bodies {
    pub fn new() -> Self {
        let [incoming, to_workers, to_readers] = [MEMORY; 3].map(|bytes| Arc::new(Semaphore::new(bytes)));
        Self { incoming, to_workers, to_readers }
    }

    /// Reads a request's body whole. One that declares too many bytes is refused unread.
    pub async fn receive(&self, mut body: Body, limit: usize) -> Result<Body> {
        let too_large =
            || HttpError::new(ErrorCode::TooLarge, format!("the body may be at most {limit} bytes"));
        let expected = body.size_hint().exact().unwrap_or(limit as u64);
        let expected =
            usize::try_from(expected).ok().filter(|&bytes| bytes <= limit).ok_or_else(too_large)?;
        let room = reserve(&self.incoming, expected)?;
        let start = Instant::now();
        let mut bytes = Vec::new();
        loop {
            let deadline = start + TIMEOUT + Duration::from_secs_f64(bytes.len() as f64 / SLOWEST_RATE);
            let frame = timeout_at(deadline, body.frame()).await;
            let Some(frame) =
                frame.map_err(|_| HttpError::new(ErrorCode::TooSlow, "the body came too slowly"))?
            else {
                return Ok(Bytes::from_owner(Held(bytes, room)).into());
            };
            let data = frame.map_err(HttpError::bad_request)?.into_data().unwrap_or_default();
            if bytes.len() + data.len() > limit {
                return Err(too_large());
            }
            bytes.extend_from_slice(&data);
        }
    }

    /// Counts a response to a read for as long as the client takes over it.
    pub async fn send(&self, response: Response, is_worker: bool) -> Result<Response> {
        let memory = if is_worker { &self.to_workers } else { &self.to_readers };
        let room = reserve(memory, response.body().size_hint().lower() as usize)?;
        if room.is_none() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let bytes = body.collect().await.map_err(HttpError::internal)?.to_bytes();
        Ok(Response::from_parts(head, Bytes::from_owner(Held(bytes, room)).into()))
    }
}
