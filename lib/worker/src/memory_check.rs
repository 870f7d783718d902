//! Checks a run that a worker has joined against the memory of the worker's host.

use spar_api::{Hello, Welcome};
use spar_config::ConfigError;
use spar_memory::{Caps, Demand, Strictness};
use spar_search::GameKind;

/// Fails if the worker lacks the memory for the run. Otherwise it returns its caps, and lowers the replay window in
/// `welcome.config` to fit them.
pub(crate) fn fit_to_memory(
    welcome: &mut Welcome,
    hello: &Hello,
    game: &GameKind,
) -> Result<Option<Caps>, ConfigError> {
    let Some(workload) = &hello.workload else { return Ok(None) };
    let demand = Demand::new(&welcome.config, game, welcome.network);
    // The run has these settings already, and this host may have been working on it.
    workload.expect_room(demand, Strictness::Least)?;
    let caps = workload.caps(demand);
    caps.tune_allocator();
    caps.limit_window(&mut welcome.config);
    Ok(Some(caps))
}
