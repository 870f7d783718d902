//! The frame in which the optimizer publishes a new generation.

use serde::{Deserialize, Serialize};

use crate::{
    Epoch, Generation, TrainingReport,
    codec::{FrameError, malformed},
};

/// The metadata that is sent with the files of a new generation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PublicationHeader {
    /// The epoch of the sender's training lease.
    pub epoch: Epoch,
    /// The generation that training continued from, which must still be the newest.
    pub parent: Generation,
    /// The losses and other statistics since that generation.
    pub report: TrainingReport,
}

/// The body of `POST /generations`: a JSON header, a model file and a checkpoint file, each after its 64-bit length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Publication<'a> {
    /// Who publishes it, and what it follows.
    pub header: PublicationHeader,
    /// The model file: the weights that play.
    pub model: &'a [u8],
    /// The checkpoint file: all that is needed to resume training.
    pub checkpoint: &'a [u8],
}

impl<'a> Publication<'a> {
    /// The bytes of the request's body.
    pub fn encode(&self) -> Vec<u8> {
        let header = serde_json::to_vec(&self.header).expect("a header is plain data");
        [&header, self.model, self.checkpoint]
            .map(|part| [&(part.len() as u64).to_le_bytes(), part].concat())
            .concat()
    }

    /// The inverse of [`encode`](Self::encode). The files themselves are not checked.
    pub fn decode(mut bytes: &'a [u8]) -> Result<Self, FrameError> {
        let not_three_parts = || malformed("publication", "it is not three whole parts");
        let header = take_part(&mut bytes).ok_or_else(not_three_parts)?;
        let model = take_part(&mut bytes).ok_or_else(not_three_parts)?;
        let checkpoint = take_part(&mut bytes).ok_or_else(not_three_parts)?;
        if !bytes.is_empty() {
            return Err(not_three_parts());
        }
        let header = serde_json::from_slice(header).map_err(|error| malformed("publication", error))?;
        Ok(Self { header, model, checkpoint })
    }
}

/// Splits off a 64-bit length and that many bytes.
fn take_part<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?);
    bytes.split_off(..usize::try_from(length).ok()?)
}
