//! The model server. It serves a run over HTTP: it stores what workers send (through `spar-run`), batches inference
//! onto its devices, grants leases, and serves the dashboard. It knows nothing of training.

mod dashboard;
mod error;
mod export;
mod http;
mod inference;
mod maintenance;
mod monitor;
mod play;
mod run;
mod startup;
mod workers;

pub use inference::{
    processors::{LANES_PER_GPU, Processor, Processors},
    runners::python_runner,
};
pub use startup::{
    discovery::{current_status, running_server},
    inference_server::InferenceServer,
    listen::{ListenArgs, ListenConfig},
    plan::{Plan, ServerArgs},
    program::{command, main},
    server::Server,
    viewer::Viewer,
};
