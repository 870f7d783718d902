//! Finds the server of a run from the run's directory.

use anyhow::Result;
use spar_api::Status;
use spar_run::{RunDir, RunReader};
use spar_worker::{Client, Endpoint, Token};

/// The address of the run's server, if one is running, with any token that it made.
pub fn running_server(run: &RunReader) -> Result<Option<Endpoint>> {
    let server = run.server_address()?.and_then(|address| address.parse::<Endpoint>().ok());
    Ok(server.map(|server| server.with_token(Token::read(&RunDir::new(run.path()).token()).ok())))
}

/// The run's status: from its server if one answers, since only that knows the workers, and otherwise as stored.
pub fn current_status(run: &RunReader) -> Result<Status> {
    let stored = run.stored_status()?;
    let Some(server) = running_server(run)? else { return Ok(stored) };
    let live = Client::impatient(&server).ok().and_then(|client| client.get::<Status>("status").ok());
    Ok(live.filter(|live| live.run == stored.run).unwrap_or(stored))
}
