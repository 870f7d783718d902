//! Data-parallel training over several ranks. Rank 0 talks to the server and shards each batch. Every rank computes its
//! shard's gradient, an all-reduce sums them, and every rank takes the same step.

mod commands;
mod follower;
pub(super) mod process_group;

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::Result;
use spar_api::{RunState, Status};
use spar_device::{Launch, Target};
use spar_torch::Group;
use spar_worker::{Client, Endpoint, Stop};

use self::process_group::ProcessGroup;

/// Joins the other ranks. Rank 0 then calls `train`, and the others follow its commands on so many threads.
pub(crate) fn run_rank(
    launch: &Launch,
    target: Target,
    threads: usize,
    server: &Endpoint,
    stop: &Stop,
    train: impl FnOnce(&ProcessGroup, &Stop) -> Result<()>,
) -> Result<()> {
    // Ranks that wait for one which never comes must still end with the run.
    let client = Client::impatient(server)?;
    let asked_at = Cell::new(Instant::now());
    let has_finished = || {
        let finished = client.get("status").is_ok_and(|status: Status| status.state == RunState::Finished);
        asked_at.set(Instant::now());
        finished
    };
    let interrupt = || stop.is_set() || (asked_at.get().elapsed() > Duration::from_secs(1) && has_finished());
    let Some(group) = Group::join(launch, spar_torch::tch_device(target.device), &interrupt)? else {
        return Ok(());
    };
    tracing::info!("rank {} of {} is ready, on {target}", launch.rank, launch.size);
    if launch.rank == 0 {
        ProcessGroup::lead(group, stop, train)
    } else {
        follower::follow(group, target, threads, stop)
    }
}
