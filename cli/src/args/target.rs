//! The run that a command is about: a directory, or a server.

use std::path::PathBuf;

use spar_config::ConfigError;
use spar_worker::Endpoint;

#[derive(clap::Args)]
pub struct TargetArgs {
    /// The run's directory [default: $SPAR_RUN, unless --server is given]
    #[arg(long, value_name = "DIR", conflicts_with = "server", global = true)]
    run: Option<PathBuf>,
    /// The URL of the run's server, such as http://127.0.0.1:7727 [default: $SPAR_SERVER, unless --run or $SPAR_RUN is given]
    #[arg(long, value_name = "URL", global = true)]
    server: Option<Endpoint>,
}

pub enum RunOrServer {
    Run(PathBuf),
    Server(Endpoint),
}

impl TargetArgs {
    /// The variables are read by hand, because clap would let one of them conflict with the other's flag.
    pub fn read(&self, command: &str) -> Result<RunOrServer, ConfigError> {
        if let Some(server) = &self.server {
            return Ok(RunOrServer::Server(server.clone()));
        }
        if let Some(dir) = self.run.clone().or_else(|| std::env::var_os("SPAR_RUN").map(PathBuf::from)) {
            return Ok(RunOrServer::Run(dir));
        }
        let server = std::env::var("SPAR_SERVER").map_err(|_| {
            ConfigError::new(
                command,
                "give --run DIR or --server URL; spar train keeps its runs in runs/GAME",
            )
        })?;
        server.parse().map(RunOrServer::Server).map_err(|why: String| ConfigError::new("SPAR_SERVER", why))
    }
}
