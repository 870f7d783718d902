//! A batch as one tensor, so that it reaches a GPU in one upload.

use spar_encoding::Geometry;
use spar_model::{Head, PerHead};
use tch::{Device, Kind, Tensor};

use crate::data::samples::Samples;

/// A batch, and for a GPU the same in pinned memory if that was made ahead.
pub(crate) struct PreparedBatch {
    pub samples: Samples,
    pub staged: Option<Tensor>,
}

impl From<Samples> for PreparedBatch {
    fn from(samples: Samples) -> Self {
        Self { samples, staged: None }
    }
}

impl PreparedBatch {
    /// Starts the upload on the current stream. libtorch keeps the pinned memory until it is done.
    pub fn upload(&self, device: Device) -> Tensor {
        let upload = |staged: &Tensor| staged.to_device_(device, Kind::Int, true, false);
        match &self.staged {
            Some(staged) => upload(staged),
            None => upload(&stage(&self.samples, device)),
        }
    }
}

/// One row of int32 for each sample: its position's words, and then the bits of its targets.
pub(crate) fn stage(samples: &Samples, device: Device) -> Tensor {
    let geometry = samples.positions.geometry();
    let widths = Head::ALL.map(|head| head.target_width(geometry));
    // An even width keeps every row's words aligned.
    let row_width = (2 * geometry.position_words() + widths.iter().sum::<usize>()).next_multiple_of(2);
    let mut rows = Vec::with_capacity(samples.positions.len() * row_width);
    for (index, words) in samples.positions.words().chunks(geometry.position_words()).enumerate() {
        rows.extend(words.iter().flat_map(|&word| spar_torch::halves(word)));
        for (target, width) in samples.targets.iter().zip(widths) {
            rows.extend(target[index * width..][..width].iter().map(|number| number.to_bits().cast_signed()));
        }
        rows.resize((index + 1) * row_width, 0);
    }
    spar_torch::pinned(Tensor::from_slice(&rows).view([-1, row_width as i64]), device)
}

/// Views of staged rows.
pub(crate) struct Columns {
    /// `[batch, position_words]` of int64.
    pub positions: Tensor,
    /// Each is `[batch, head.target_width(geometry)]`.
    pub targets: PerHead<Tensor>,
}

impl Columns {
    pub fn of(rows: &Tensor, geometry: Geometry) -> Self {
        let words = geometry.position_words() as i64;
        let floats = rows.view_dtype(Kind::Float);
        let mut end = 2 * words;
        let targets = Head::ALL.map(|head| {
            let start = end;
            end += head.target_width(geometry) as i64;
            floats.slice(1, start, end, 1)
        });
        Self { positions: rows.view_dtype(Kind::Int64).narrow(1, 0, words), targets }
    }
}
