//! Inference on the float kernels.

use spar_encoding::{Batch, NetworkOutputs};

use super::tower::{Scratch, Tower};
use crate::{
    Backend, BackendError, FloatKernel, Model,
    backends::{backend::expect_geometry, float::buffer::Buffer, play_heads::PlayHeads},
};

/// This many positions go through one block before the next, whose filters then replace its own in the cache.
const POSITIONS_AT_ONCE: usize = 32;

/// A model in fp32, transformed for one thread.
pub(crate) struct WinogradBackend {
    tower: Tower,
    heads: PlayHeads,
    scratch: Scratch,
    trunk: Buffer,
    branch: Buffer,
}

impl WinogradBackend {
    /// Transforms a model for a given kernel.
    pub fn new(model: &Model, kernel: FloatKernel) -> Self {
        let mut tower = Tower::new(model.shape(), kernel);
        tower.set(model.weights());
        Self {
            heads: PlayHeads::new(model),
            scratch: tower.scratch(),
            trunk: Buffer::zeros(POSITIONS_AT_ONCE * tower.board()),
            branch: Buffer::zeros(tower.boards_at_once() * tower.board()),
            tower,
        }
    }
}

impl Backend for WinogradBackend {
    fn evaluate(&mut self, batch: &Batch, outputs: &mut NetworkOutputs) -> Result<(), BackendError> {
        let Self { tower, heads, scratch, trunk, branch } = self;
        expect_geometry(tower.shape.geometry, batch)?;
        outputs.clear();
        let board = tower.board();
        let group_size = tower.boards_at_once();
        for first in (0..batch.len()).step_by(POSITIONS_AT_ONCE) {
            let trunk = &mut trunk[..POSITIONS_AT_ONCE.min(batch.len() - first) * board];
            for (start, boards) in (first..).step_by(group_size).zip(trunk.chunks_mut(group_size * board)) {
                let positions = (start..start + boards.len() / board).map(|index| batch.get(index));
                tower.stem(positions, boards, scratch);
            }
            for block in &tower.blocks {
                for boards in trunk.chunks_mut(group_size * board) {
                    tower.block(block, boards, &mut branch[..boards.len()], scratch);
                }
            }
            for (index, squares) in (first..).zip(trunk.chunks_exact(board)) {
                tower.kernel.push_output(
                    heads,
                    &squares[..board - tower.shape.channels],
                    batch.get(index).legal,
                    outputs,
                );
            }
        }
        Ok(())
    }

    fn name(&self) -> String {
        format!("winograd-{}", self.tower.kernel.name())
    }
}
