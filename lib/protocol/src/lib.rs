//! What the roles share: the run's config, the API's types and frames, and the client that waits out a
//! missing server. It knows nothing of SQLite.

pub mod api;
mod client;
pub mod config;
mod cores;
pub mod frames;
mod inference;
pub mod process;
mod session;
mod stop;

pub use client::{Client, ClientError, ServerUrl};
pub use config::Config;
pub use cores::Cores;
pub use inference::{Inference, InferenceSite, Inferences};
pub use session::{Lease, Session};
pub use stop::Stop;
