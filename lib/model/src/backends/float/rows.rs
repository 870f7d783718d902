//! Products of a matrix with a sparse vector, which touch only some of the matrix's rows.
//!
//! A `matrix` is `[rows, width]` and a `vector` is `[width]`, where `width` is a whole number of SIMD blocks. Each of
//! the `entries` is the index of a row, with a number.
#![allow(unsafe_code)]
#![allow(clippy::needless_range_loop, reason = "closures would not inherit the instruction set")]

use super::simd::Floats;
use crate::backends::SIMD_BLOCK;

/// The index of a row, and the number that goes with it.
pub(crate) type Entry = (usize, f32);

/// One product.
pub(crate) enum RowProduct<'a> {
    /// `vector += number * matrix[row]` for each entry, in order.
    Gather { matrix: &'a [f32], entries: &'a [Entry], vector: &'a mut [f32] },
    /// `matrix[row] += number * vector` for each entry.
    Scatter { matrix: &'a mut [f32], entries: &'a [Entry], vector: &'a [f32] },
    /// `number += dot(matrix[row], vector)` for each entry.
    Dot { matrix: &'a [f32], entries: &'a mut [Entry], vector: &'a [f32] },
}

/// # Safety
/// The CPU must have `V`'s instruction set.
#[inline(always)]
pub(super) unsafe fn multiply<V: Floats>(product: RowProduct<'_>) {
    // SAFETY: the caller has the instruction set.
    unsafe {
        match product {
            RowProduct::Gather { matrix, entries, vector } => gather::<V>(matrix, entries, vector),
            RowProduct::Scatter { matrix, entries, vector } => scatter::<V>(matrix, entries, vector),
            RowProduct::Dot { matrix, entries, vector } => dot::<V>(matrix, entries, vector),
        }
    }
}

#[inline(always)]
unsafe fn gather<V: Floats>(matrix: &[f32], entries: &[Entry], vector: &mut [f32]) {
    let width = vector.len();
    assert!(width.is_multiple_of(SIMD_BLOCK));
    let mut column = 0;
    while column < width {
        // SAFETY: the caller has the instruction set.
        column += unsafe {
            match (width - column) / V::LANES {
                8.. => gather_strip::<V, 8>(matrix, entries, vector, column),
                4.. => gather_strip::<V, 4>(matrix, entries, vector, column),
                2.. => gather_strip::<V, 2>(matrix, entries, vector, column),
                _ => gather_strip::<V, 1>(matrix, entries, vector, column),
            }
        };
    }
}

/// Sums `VECTORS` vectors of each row in registers, and returns how many columns that was.
#[inline(always)]
unsafe fn gather_strip<V: Floats, const VECTORS: usize>(
    matrix: &[f32],
    entries: &[Entry],
    vector: &mut [f32],
    column: usize,
) -> usize {
    let width = vector.len();
    let columns = VECTORS * V::LANES;
    let result = vector[column..][..columns].as_mut_ptr().cast::<[V; VECTORS]>();
    // SAFETY: every pointer is to a slice of `columns` floats.
    unsafe {
        let mut sums = result.read_unaligned();
        for &(row, number) in entries {
            let terms = matrix[row * width + column..][..columns].as_ptr();
            let factor = V::splat(number);
            for x in 0..VECTORS {
                sums[x] = factor.mul_add(V::load(terms.add(x * V::LANES)), sums[x]);
            }
        }
        result.write_unaligned(sums);
    }
    columns
}

#[inline(always)]
unsafe fn scatter<V: Floats>(matrix: &mut [f32], entries: &[Entry], vector: &[f32]) {
    let width = vector.len();
    assert!(width.is_multiple_of(SIMD_BLOCK));
    for &(row, number) in entries {
        let sums = matrix[row * width..][..width].chunks_exact_mut(V::LANES);
        for (sum, term) in sums.zip(vector.chunks_exact(V::LANES)) {
            // SAFETY: each chunk is one vector.
            unsafe {
                V::splat(number)
                    .mul_add(V::load(term.as_ptr()), V::load(sum.as_ptr()))
                    .store(sum.as_mut_ptr());
            }
        }
    }
}

#[inline(always)]
unsafe fn dot<V: Floats>(matrix: &[f32], entries: &mut [Entry], vector: &[f32]) {
    let width = vector.len();
    assert!(width.is_multiple_of(SIMD_BLOCK));
    for (row, number) in entries {
        let weights = matrix[*row * width..][..width].chunks_exact(V::LANES);
        // SAFETY: each chunk is one vector.
        unsafe {
            let mut sums = V::splat(0.0);
            for (weight, input) in weights.zip(vector.chunks_exact(V::LANES)) {
                sums = V::load(weight.as_ptr()).mul_add(V::load(input.as_ptr()), sums);
            }
            *number += sums.sum();
        }
    }
}
