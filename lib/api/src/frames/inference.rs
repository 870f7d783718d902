//! The frames of remote inference: a batch of encoded positions, and the network's outputs for it.

use half::f16;
use spar_encoding::{Batch, Geometry, NetworkOutput, NetworkOutputs, bits};

use crate::codec::{FrameError, malformed};

/// The most positions in one request for inference.
pub const MAX_REQUEST_POSITIONS: usize = 4096;

/// Each position's inputs and then its legal mask, as 64-bit words.
pub fn encode_positions(batch: &Batch) -> Vec<u8> {
    batch.words().iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The inverse of [`encode_positions`].
pub fn decode_positions(geometry: Geometry, bytes: &[u8]) -> Result<Batch, FrameError> {
    let (words, []) = bytes.as_chunks() else { return Err(malformed("positions", "not whole words")) };
    Batch::from_words(geometry, words.iter().copied().map(u64::from_le_bytes).collect())
        .map_err(|error| malformed("positions", error))
}

/// Each position's values and then its legal moves' logits, as 16-bit floats.
///
/// The logits are shifted so that the largest is zero, where those floats are most precise. A softmax is not changed by
/// such a shift.
pub fn encode_outputs<'a>(outputs: impl Iterator<Item = NetworkOutput<'a>>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(32 * outputs.size_hint().0);
    for output in outputs {
        let largest = output.logits.iter().copied().fold(f32::MIN, f32::max);
        for value in output.values() {
            bytes.extend(f16::from_f32(value).to_le_bytes());
        }
        for logit in output.logits {
            bytes.extend(f16::from_f32((logit - largest).max(f16::MIN.to_f32())).to_le_bytes());
        }
    }
    bytes
}

/// The inverse of [`encode_outputs`]. The legal masks of `batch` say how many logits each position has.
pub fn decode_outputs(batch: &Batch, bytes: &[u8], outputs: &mut NetworkOutputs) -> Result<(), FrameError> {
    let wrong_length = || malformed("answers", "their length does not fit the positions");
    let number = |&bytes: &[u8; 2]| f16::from_le_bytes(bytes).to_f32();
    let (mut numbers, []) = bytes.as_chunks() else { return Err(wrong_length()) };
    outputs.clear();
    for position in batch.iter() {
        let values = numbers.split_off(..batch.geometry().values()).ok_or_else(wrong_length)?;
        let logits = numbers.split_off(..bits::count(position.legal)).ok_or_else(wrong_length)?;
        outputs.push_values(values.iter().map(number), logits.iter().map(number));
    }
    if numbers.is_empty() { Ok(()) } else { Err(wrong_length()) }
}
