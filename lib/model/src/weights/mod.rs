//! Networks with weights: models and checkpoints, and how they start, grow and move to another board.

pub(crate) mod checkpoint;
mod growth;
pub(crate) mod model;
mod transfer;
