//! Channels in aligned SIMD blocks.
#![allow(unsafe_code)]

use std::slice;

use crate::backends::SIMD_BLOCK;

/// One cache line of channels.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub(super) struct SimdBlock<T>(pub [T; SIMD_BLOCK]);

impl<T: Copy> SimdBlock<T> {
    pub fn split(values: &[T]) -> Vec<Self> {
        values.as_chunks().0.iter().copied().map(Self).collect()
    }
}

pub(super) fn flatten(blocks: &[SimdBlock<f32>]) -> &[f32] {
    // SAFETY: sixteen floats fill a block's 64 bytes exactly, so blocks are floats end to end.
    unsafe { slice::from_raw_parts(blocks.as_ptr().cast(), blocks.len() * SIMD_BLOCK) }
}
