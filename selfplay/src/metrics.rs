//! What self-play reports in its heartbeats.

use spar_api::Work;
use spar_engine::LeafCounts;

/// Adds a round's evaluations. `batch_capacity` is the most that its batch could have held, or 0 if the server batched it.
pub(crate) fn add_round(work: &mut Work, counts: LeafCounts, batch_capacity: usize) {
    work.evaluations += counts.evaluated as u64;
    work.cached += counts.cached as u64;
    work.batch_room += batch_capacity as u64;
}
