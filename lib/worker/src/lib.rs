//! What every worker needs to take part in a run: the HTTP client, its session with the server, load balancing over
//! inference servers, the token, signals and logs. It knows nothing of SQLite.

mod client;
pub mod command_line;
mod cores;
mod endpoint;
pub mod health;
mod inference;
mod interruptible;
mod load_balancer;
mod machine;
mod memory_check;
pub mod process;
mod round_robin;
mod session;
mod signals;
mod stop;
mod thread_time;
mod token;

pub use client::{Client, ClientError};
pub use cores::Cores;
pub use endpoint::{Endpoint, JoinArgs, address_facing};
pub use inference::Inferences;
pub use machine::sample_machine;
pub use session::{Lease, Session};
pub use spar_api::TOKEN_VARIABLE;
pub use stop::Stop;
pub use thread_time::ThreadTime;
pub use token::{Token, TokenArgs};
