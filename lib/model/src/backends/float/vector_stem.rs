//! The layer that reads a tower's vector of inputs, as a sum of the rows of those that are not zero.

use spar_encoding::Encoded;

use super::{
    buffer::Buffer,
    rows::{Entry, RowProduct},
};
use crate::{FloatKernel, Shape};

/// The weight of [`Layer::VectorStem`](crate::Layer::VectorStem).
pub(crate) struct VectorStem {
    kernel: FloatKernel,
    shape: Shape,
    /// `[vector_inputs, channels]`
    weight: Buffer,
}

impl VectorStem {
    /// A layer without weights. It has no rows if the tower has no vector of inputs, and then does nothing.
    pub fn new(shape: Shape, kernel: FloatKernel) -> Self {
        Self { kernel, shape, weight: Buffer::zeros(shape.vector_inputs() * shape.channels) }
    }

    pub fn set(&mut self, weight: &[f32]) {
        self.weight.copy_from_slice(weight);
    }

    /// Adds the product for a position to `output`, which is `[channels]`. `entries` is working memory.
    #[inline(always)]
    pub fn add_product(&self, position: Encoded<'_>, output: &mut [f32], entries: &mut Vec<Entry>) {
        if self.list_entries(position, entries) {
            self.kernel.multiply_rows(RowProduct::Gather { matrix: &self.weight, entries, vector: output });
        }
    }

    /// Adds a position's share to the weight's `gradient`.
    #[inline(always)]
    pub fn backward(
        &self,
        position: Encoded<'_>,
        from_output: &[f32],
        gradient: &mut [f32],
        entries: &mut Vec<Entry>,
    ) {
        if self.list_entries(position, entries) {
            self.kernel.multiply_rows(RowProduct::Scatter { matrix: gradient, entries, vector: from_output });
        }
    }

    /// Returns whether there are any.
    #[inline(always)]
    fn list_entries(&self, position: Encoded<'_>, entries: &mut Vec<Entry>) -> bool {
        entries.clear();
        self.shape.push_vector_entries(position.planes, entries);
        !entries.is_empty()
    }
}
