//! What a host decides about its evaluator.

use spar_config::InferenceSite;
use spar_memory::Workload;
use spar_worker::Cores;

use crate::opponents::LadderArgs;

/// The settings that belong to this host. All others come from the server.
#[derive(Clone, Debug)]
pub struct Options {
    /// The evaluator borrows one core during each gating match, and one during each round of the ladder.
    pub cores: Cores,
    /// Where the networks of the gate and the ladder run.
    pub inference: InferenceSite,
    /// The outside engines that the ladder plays.
    pub ladder: LadderArgs,
    /// If the process runs other roles too, the workload of them all, for the memory check.
    pub shared_process: Option<Workload>,
}
