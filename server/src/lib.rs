//! The model server. It alone writes the run directory: it stores games, generations and matches in SQLite,
//! batches inference onto its device, grants leases, and serves the dashboard. It knows nothing of training.

mod assets;
mod audit;
mod backup;
mod batcher;
mod budget;
mod control;
mod directive;
mod durable;
mod error;
mod export;
mod http;
mod inference;
mod inference_server;
mod league;
mod ledger;
mod memory;
mod meter;
mod monitor;
mod plan;
mod play;
mod processors;
mod program;
mod reach;
mod reader;
mod roster;
mod run;
mod run_dir;
mod runners;
mod server;
mod status;
mod store;
mod upkeep;
mod viewer;

pub use audit::Audit;
pub use durable::{PartialDir, write_whole};
pub use inference_server::InferenceServer;
pub use plan::{Plan, ServerArgs};
pub use processors::{LANES_PER_GPU, Processor, Processors};
pub use program::{command, main};
pub use reach::{Reach, ReachArgs};
pub use reader::RunReader;
pub use run_dir::STAGES_FILE;
pub use server::Server;
pub use viewer::Viewer;
