//! Evaluates a large batch in parts, so that a worker that is told to stop need not wait for all of it.

use spar_encoding::{Answers, Batch};
use spar_model::Backend;

use crate::{ClientError, Stop};

/// The kernels work on fewer positions at once, so they lose no speed. Even the largest network takes only seconds.
const PART_POSITIONS: usize = 64;

/// Gives up once `stop` is set, with the error of a request that was cut off.
pub(crate) fn evaluate(
    backend: &mut dyn Backend,
    batch: &Batch,
    answers: &mut Answers,
    stop: &Stop,
) -> anyhow::Result<()> {
    if batch.len() <= PART_POSITIONS {
        return Ok(backend.evaluate(batch, answers)?);
    }
    let mut part = Batch::new(batch.geometry());
    let mut part_answers = Answers::default();
    answers.clear();
    for first in (0..batch.len()).step_by(PART_POSITIONS) {
        if stop.is_set() {
            return Err(ClientError::Unavailable("the network, which was told to stop".into()).into());
        }
        part.clear();
        (first..batch.len().min(first + PART_POSITIONS)).for_each(|index| part.push(batch.get(index)));
        backend.evaluate(&part, &mut part_answers)?;
        part_answers.iter().for_each(|answer| answers.push(answer.value, answer.logits.iter().copied()));
    }
    Ok(())
}
