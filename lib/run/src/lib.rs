//! A run on disk: its directory, its SQLite store, and the tools that work on them without a server.
//!
//! [`RunReader`] reads a run, even while it trains. [`RunWriter`] and the server write one, and the directory's lock
//! admits only one of them at a time. This crate knows nothing of HTTP or libtorch.

mod audit;
mod backup;
mod directory;
mod error;
mod fork;
pub mod game_series;
mod import;
mod learning_alarms;
mod plan;
mod ratings;
mod reader;
pub mod recovery;
mod repair;
pub mod stage_list;
mod stages;
mod start;
mod status;
pub mod store;
mod writer;

pub use audit::Audit;
pub use directory::{
    DirIdentity, Folder, PartialDir, RunDir, begun_stages, expect_local_disk, new_quarantine,
};
pub use error::{Damaged, RunError, no_run_in, repair_command};
pub use fork::{Fork, ForkedGames, Origin};
pub use import::{Imports, in_batches};
pub use learning_alarms::learning_alarms;
pub use plan::{Host, RunPlan};
pub use reader::RunReader;
pub use repair::{Repair, repair, repair_history};
pub use stages::{Stages, begin_stage, copy_run};
pub use start::{StartedRun, export_champion};
pub use status::stored_status;
pub use writer::RunWriter;
