//! How much of a batch fits in a device's memory, and in a CUDA graph.

use std::time::{Duration, Instant};

use spar_model::Shape;

/// The largest batch that gets a CUDA graph: 4,096 positions of Reversi at 64 channels. A larger one's kernels outlast
/// their launches anyway, and its graph would keep much memory.
pub fn max_graph_batch(shape: Shape) -> usize {
    const MAX_ACTIVATIONS: usize = 1 << 24;
    let trunk = shape.trunk_rows() * shape.channels;
    let actions =
        if shape.architecture.is_spatial() { shape.geometry.extra_actions } else { shape.geometry.actions() };
    MAX_ACTIVATIONS / trunk.max(shape.vector_inputs()).max(actions)
}

/// The memory may have been short only for a moment, as while another process tuned its kernels.
const LIFETIME: Duration = Duration::from_secs(600);

/// A limit that halves when memory runs out, and lapses after a while so that whole batches are tried again.
#[derive(Clone, Copy, Debug, Default)]
pub struct BatchLimit(Option<(usize, Instant)>);

impl BatchLimit {
    /// How many of a batch's positions to run at once.
    pub fn part_of(self, batch_size: usize) -> usize {
        let in_force = self.0.filter(|(_, lowered_at)| lowered_at.elapsed() < LIFETIME);
        in_force.map_or(batch_size, |(limit, _)| limit.min(batch_size))
    }

    /// Halves the parts of such a batch. Returns false if they are single positions already.
    pub fn halve(&mut self, batch_size: usize) -> bool {
        let part = self.part_of(batch_size);
        self.0 = Some((part.div_ceil(2), Instant::now()));
        part > 1
    }
}
