//! Evaluates a large batch in parts, so that a worker that is told to stop need not wait for all of it.

use spar_encoding::{Batch, NetworkOutputs};
use spar_model::Backend;

use crate::{ClientError, Stop};

/// More than the kernels take at once, so splitting costs no speed. The largest network needs only seconds for it.
const PART_POSITIONS: usize = 64;

/// Gives up once `stop` is set, with the error of a request that was cut off.
pub(crate) fn evaluate(
    backend: &mut dyn Backend,
    batch: &Batch,
    outputs: &mut NetworkOutputs,
    stop: &Stop,
) -> anyhow::Result<()> {
    if batch.len() <= PART_POSITIONS {
        return Ok(backend.evaluate(batch, outputs)?);
    }
    let mut part = Batch::new(batch.geometry());
    let mut part_outputs = NetworkOutputs::default();
    outputs.clear();
    for first in (0..batch.len()).step_by(PART_POSITIONS) {
        if stop.is_set() {
            return Err(ClientError::Unavailable("the network, which was told to stop".into()).into());
        }
        part.clear();
        for index in first..batch.len().min(first + PART_POSITIONS) {
            part.push(batch.get(index));
        }
        backend.evaluate(&part, &mut part_outputs)?;
        for output in part_outputs.iter() {
            outputs.push_values(output.values(), output.logits.iter().copied());
        }
    }
    Ok(())
}
