//! Floats that start on a cache line, so that no vector straddles two.

use std::ops::{Deref, DerefMut, Range};

use crate::backends::SIMD_BLOCK;

pub(crate) struct Buffer {
    floats: Vec<f32>,
    aligned: Range<usize>,
}

impl Buffer {
    pub fn zeros(len: usize) -> Self {
        let floats = vec![0.0; len + SIMD_BLOCK];
        let start = floats.as_ptr().align_offset(SIMD_BLOCK * size_of::<f32>()).min(SIMD_BLOCK);
        Self { floats, aligned: start..start + len }
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.floats[self.aligned.clone()]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.floats[self.aligned.clone()]
    }
}
