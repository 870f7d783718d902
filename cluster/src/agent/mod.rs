//! `spar-agent`: starts, restarts and stops processes on this machine. It knows nothing of games, configs or HTTP.

mod forwardings;
mod job_folder;
pub(crate) mod jobs;
mod open_files;
mod program;
mod requests;
pub(crate) mod state_dir;
pub(crate) mod state_files;
mod supervisor;
pub(crate) mod timing;

pub use program::agent_main;
