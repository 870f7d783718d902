//! Products of small matrices, with a tile of the result held in registers.
#![allow(unsafe_code)]

use super::simd::MulAdd;
use crate::backends::SIMD_BLOCK;

/// `result = left * right`, or `result += left * right`.
pub(crate) struct Product<'a> {
    /// `[rows, depth]`, read by `strides`.
    pub left: &'a [f32],
    /// From one row of `left` to the next, and from one column to the next.
    pub strides: [usize; 2],
    /// `[depth, width]`
    pub right: &'a [f32],
    /// `[rows, width]`
    pub result: &'a mut [f32],
    /// A whole number of SIMD blocks.
    pub width: usize,
    pub add: bool,
}

/// A product whose matrices may be interleaved in one buffer.
#[derive(Clone, Copy)]
pub(crate) struct RawProduct {
    pub left: *const f32,
    pub left_strides: [usize; 2],
    pub right: *const f32,
    pub right_stride: usize,
    pub result: *mut f32,
    pub result_stride: usize,
    pub rows: usize,
    pub depth: usize,
    pub width: usize,
    pub add: bool,
    /// Floats that the next product will need. They are fetched meanwhile, and need not exist.
    pub next: (*const f32, usize),
}

/// Walks through memory that will be needed soon, at the pace of the arithmetic.
struct Prefetch {
    at: *const u8,
    step: usize,
}

#[inline(always)]
pub(crate) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever its address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

/// # Safety
/// The CPU must have `V`'s instruction set.
#[inline(always)]
pub(crate) unsafe fn multiply<V: MulAdd>(product: Product<'_>) {
    let Product { left, strides, right, result, width, add } = product;
    let rows = result.len() / width;
    let depth = right.len() / width;
    assert!(width.is_multiple_of(SIMD_BLOCK) && rows > 0 && depth > 0);
    assert!((rows - 1) * strides[0] + (depth - 1) * strides[1] < left.len());
    let raw = RawProduct {
        left: left.as_ptr(),
        left_strides: strides,
        right: right.as_ptr(),
        right_stride: width,
        result: result.as_mut_ptr(),
        result_stride: width,
        rows,
        depth,
        width,
        add,
        next: (right.as_ptr(), 0),
    };
    // SAFETY: the sizes were taken from the slices, or checked against them.
    unsafe {
        if rows == 1 && width.is_multiple_of(WIDE_STRIP * V::LANES) {
            raw.run_one_row::<V>()
        } else {
            raw.run::<V>()
        }
    }
}

/// The vectors in a strip of a single row. With fewer, each step would wait for the sums of the last.
const WIDE_STRIP: usize = 8;

impl RawProduct {
    /// # Safety
    /// As for [`run`](Self::run). There must be one row, of a whole number of wide strips.
    #[inline(always)]
    unsafe fn run_one_row<V: MulAdd>(&self) {
        let prefetcher = &mut Prefetch { at: self.right.cast(), step: 0 };
        for column in (0..self.width).step_by(WIDE_STRIP * V::LANES) {
            // SAFETY: the strip lies within `width`.
            unsafe { self.tile::<V, 1, WIDE_STRIP>(0, column, prefetcher) };
        }
    }

    /// # Safety
    /// The CPU must have `V`'s instruction set, `width` must be a whole number of SIMD blocks, every element must lie
    /// within its buffer, and no element of the result may also be an operand's.
    #[inline(always)]
    pub unsafe fn run<V: MulAdd>(&self) {
        let inner_steps = self.rows.div_ceil(if V::LANES == 8 { 6 } else { 8 })
            * self.width.div_ceil(2 * V::LANES)
            * self.depth;
        let prefetcher = &mut Prefetch {
            at: self.next.0.cast(),
            step: (4 * self.next.1 as u32).div_ceil(inner_steps as u32).min(64) as usize,
        };
        let mut column = 0;
        while column < self.width {
            // SAFETY: each strip lies within `width`. AVX-512 has 32 registers, and the others 16.
            column += unsafe {
                match (V::LANES, (self.width - column) / V::LANES) {
                    (8, _) => self.strip::<V, 6, 2>(column, prefetcher),
                    (_, 1) => self.strip::<V, 8, 1>(column, prefetcher),
                    (_, 2 | 4) => self.strip::<V, 8, 2>(column, prefetcher),
                    _ => self.strip::<V, 8, 3>(column, prefetcher),
                }
            };
        }
    }

    /// Computes `VECTORS` vectors of every row, and returns how many columns that was.
    #[inline(always)]
    unsafe fn strip<V: MulAdd, const ROWS: usize, const VECTORS: usize>(
        &self,
        column: usize,
        prefetcher: &mut Prefetch,
    ) -> usize {
        let mut row = 0;
        while row < self.rows {
            // SAFETY: each tile lies within `rows`.
            row += unsafe {
                match self.rows - row {
                    remaining if remaining >= ROWS && remaining != 8 => {
                        self.tile::<V, ROWS, VECTORS>(row, column, prefetcher)
                    }
                    8 if ROWS == 8 => self.tile::<V, ROWS, VECTORS>(row, column, prefetcher),
                    4.. => self.tile::<V, 4, VECTORS>(row, column, prefetcher),
                    _ => self.tile::<V, 1, VECTORS>(row, column, prefetcher),
                }
            };
        }
        VECTORS * V::LANES
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "closures would not inherit the instruction set")]
    unsafe fn tile<V: MulAdd, const ROWS: usize, const VECTORS: usize>(
        &self,
        row: usize,
        column: usize,
        prefetcher: &mut Prefetch,
    ) -> usize {
        let [row_stride, column_stride] = self.left_strides;
        // SAFETY: the tile lies within the matrices, as the caller promised.
        unsafe {
            let result = self.result.add(row * self.result_stride + column);
            let mut sums = [[V::splat(0.0); VECTORS]; ROWS];
            if self.add {
                for y in 0..ROWS {
                    sums[y] = result.add(y * self.result_stride).cast::<[V; VECTORS]>().read_unaligned();
                }
            }
            let mut left = self.left.add(row * row_stride);
            let mut right = self.right.add(column);
            for _ in 0..self.depth {
                prefetch(prefetcher.at);
                prefetcher.at = prefetcher.at.wrapping_add(prefetcher.step);
                let vectors = right.cast::<[V; VECTORS]>().read_unaligned();
                for y in 0..ROWS {
                    let factor = V::splat(*left.add(y * row_stride));
                    for x in 0..VECTORS {
                        sums[y][x] = factor.mul_add(vectors[x], sums[y][x]);
                    }
                }
                left = left.wrapping_add(column_stride);
                right = right.wrapping_add(self.right_stride);
            }
            for y in 0..ROWS {
                result.add(y * self.result_stride).cast::<[V; VECTORS]>().write_unaligned(sums[y]);
            }
        }
        ROWS
    }
}
