//! What the roles share: the run's config, the API's types and frames, and the client that waits out a
//! missing server. It knows nothing of SQLite.

pub mod api;
mod client;
pub mod config;
mod cores;
mod endpoint;
pub mod frames;
pub mod health;
mod inference;
mod interruptible;
pub mod memory;
pub mod process;
mod session;
mod signals;
mod spread;
mod stop;
mod token;

pub use client::{Client, ClientError};
pub use config::Config;
pub use cores::Cores;
pub use endpoint::{Endpoint, JoinArgs, address_facing};
pub use inference::{Inference, InferenceSite, Inferences};
pub use session::{Lease, Session};
pub use stop::Stop;
pub use token::{TOKEN_VARIABLE, Token, TokenArgs};
