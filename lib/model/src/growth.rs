//! A larger network that computes just what a smaller one does, so that training can go on in it.

use crate::{Layer, Model, ModelError, Shape};

impl Shape {
    /// Whether it is `other`, or can grow into it by gaining blocks and channels.
    pub fn fits_within(&self, other: Self) -> bool {
        (self.geometry, self.value_units) == (other.geometry, other.value_units)
            && self.blocks <= other.blocks
            && self.channels <= other.channels
    }

    /// The smallest shape that both fit within, if they differ only in blocks and channels.
    #[must_use]
    pub fn covering(self, other: Self) -> Self {
        Self { blocks: self.blocks.max(other.blocks), channels: self.channels.max(other.channels), ..self }
    }

    /// Copies a flat vector of this shape into one of a `larger` shape. Where an old output meets a new input it
    /// writes zero, and it leaves new outputs as they are.
    ///
    /// # Panics
    /// If the shapes or the vectors do not fit.
    pub(crate) fn embed(&self, flat: &[f32], larger: Self, into: &mut [f32]) {
        assert!(self.fits_within(larger));
        let places = larger.parameters();
        for from in self.parameters() {
            let to =
                places.iter().find(|to| to.name() == from.name()).expect("a larger shape has every layer");
            let (old, new) = (from.range.len() / from.dims[0], to.range.len() / to.dims[0]);
            for (from, to) in flat[from.range].chunks(old).zip(into[to.range.clone()].chunks_mut(new)) {
                to[..old].copy_from_slice(from);
                to[old..].fill(0.0);
            }
        }
    }
}

impl Model {
    /// The same function in a larger shape. New channels and blocks start as in an untrained network, but nothing
    /// listens to them yet.
    pub fn grown(&self, larger: Shape, seed: u64) -> Result<Self, ModelError> {
        self.expect_within(self.game(), larger)?;
        let mut weights = Self::untrained(self.game(), larger, seed).weights().to_vec();
        for parameter in larger.parameters() {
            if matches!(parameter.layer, Layer::BlockOut(block) if block >= self.shape().blocks) {
                weights[parameter.range].fill(0.0);
            }
        }
        self.shape().embed(self.weights(), larger, &mut weights);
        Self::new(self.game(), larger, weights)
    }
}
