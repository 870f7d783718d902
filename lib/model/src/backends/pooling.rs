//! Global average pooling, which all CPU backends share.

use std::array;

use super::SIMD_BLOCK;

/// From `[rows, channels]` to each channel's mean, `[channels]`. The channels are whole SIMD blocks.
#[inline(always)]
pub(super) fn global_pool(rows: &[f32], mean: &mut [f32]) {
    let blocks = rows.as_chunks::<SIMD_BLOCK>().0;
    let blocks_in_row = mean.len() / SIMD_BLOCK;
    let row_share = mean.len() as f32 / rows.len() as f32;
    for (index, mean) in mean.as_chunks_mut::<SIMD_BLOCK>().0.iter_mut().enumerate() {
        // Two sums take turns, so that each addition need not wait for the last.
        let mut this_sum = [0.0; SIMD_BLOCK];
        let mut other_sum = [0.0; SIMD_BLOCK];
        for row in blocks.chunks_exact(blocks_in_row) {
            let updated = array::from_fn(|i| this_sum[i] + row[index][i]);
            this_sum = other_sum;
            other_sum = updated;
        }
        *mean = array::from_fn(|i| (this_sum[i] + other_sum[i]) * row_share);
    }
}
