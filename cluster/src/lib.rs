//! `spar cluster`: a run on several hosts, started over the system's ssh.
//!
//! ssh always runs one fixed command, which starts `spar-agent`. All else travels as JSON on its standard input, so
//! no name, path or token is ever shell text or an argument. Nothing here needs libtorch.
//!
//! `control` is the side that the user runs, and `agent` the side that supervises processes on a host. `control` uses
//! `agent`, to supervise its own tunnels, and never the other way round. `messages` is what passes between them.

mod agent;
mod control;
mod messages;

pub use agent::agent_main;
pub use control::{Command, run};
