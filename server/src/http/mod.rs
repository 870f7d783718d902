//! The HTTP edge: connections, access, limits, and a thin handler for each route.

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
mod router;
mod site;
mod throttle;
mod workers;

use std::sync::Arc;

use axum::extract::State;

use crate::run::{LiveRun, ServedRun};

pub(crate) use access::AccessPolicy;
pub(crate) use connections::{GRACE, Serving, bind, runtime};
pub(crate) use guard::guarded;
pub(crate) use models::PriorityQuery;
pub(crate) use router::router;

/// The state of the workers' routes.
type Live = State<Arc<LiveRun>>;
/// The state of the routes for people.
type Served = State<ServedRun>;
