//! The type of the operands in a convolution's matrix products: fp32, or bf16. Sums are always in fp32.
//!
//! Two bf16 numbers share the 32 bits of a float, and one instruction multiplies both pairs and adds the products. The
//! matrix product only moves those bits about, so it serves for both types, with half the depth for bf16.
#![allow(unsafe_code)]

use super::simd::{Floats, MulAdd};

/// Operands for the matrix product. The methods need the instruction set.
pub(crate) trait Operands: MulAdd {
    /// The vector that they are made from.
    type Floats: Floats;
    /// How many share a lane: 1 or 2.
    const PER_LANE: usize;

    /// Stores a vector at a `column` of the `row` of a matrix whose lanes hold neighbouring columns.
    unsafe fn store_in_row(vector: Self::Floats, row: *mut f32, column: usize);

    /// Stores a vector in a matrix whose lanes hold neighbouring rows. The first of them clears the others, so they
    /// must come in order.
    unsafe fn store_among_rows(vector: Self::Floats, lanes: *mut f32, is_first: bool);
}

impl<V: Floats> Operands for V {
    type Floats = V;
    const PER_LANE: usize = 1;

    #[inline(always)]
    unsafe fn store_in_row(vector: V, row: *mut f32, column: usize) {
        // SAFETY: the caller points at a row that has these columns.
        unsafe { vector.store(row.add(column)) }
    }

    #[inline(always)]
    unsafe fn store_among_rows(vector: V, lanes: *mut f32, _: bool) {
        // SAFETY: the caller points at a vector's lanes.
        unsafe { vector.store(lanes) }
    }
}

/// Half of the last place of a bf16 number, in the bits of a float. Adding it before truncating rounds to the nearest.
const HALF_ULP: u32 = 0x8000;
const UPPER_HALF: u32 = 0xffff_0000;

/// Rounds two numbers to bf16, and returns the lane that holds both.
#[inline(always)]
pub(crate) fn bf16_pair(first: f32, second: f32) -> f32 {
    let round = |number: f32| number.to_bits().wrapping_add(HALF_ULP) & UPPER_HALF;
    f32::from_bits(round(first) >> 16 | round(second))
}

#[cfg(target_arch = "x86_64")]
pub(super) use x86::Bf16Pairs;

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_op_in_unsafe_fn, reason = "each body is only intrinsics, with the method's own contract")]
mod x86 {
    use std::{arch::x86_64::*, mem::transmute};

    use super::{HALF_ULP, MulAdd, Operands};

    /// Sixteen pairs of bf16 numbers as an operand, and sixteen floats as a sum.
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    pub(crate) struct Bf16Pairs(__m512);

    impl MulAdd for Bf16Pairs {
        const LANES: usize = 16;

        #[inline(always)]
        unsafe fn splat(pair: f32) -> Self {
            Self(_mm512_set1_ps(pair))
        }

        #[inline(always)]
        unsafe fn mul_add(self, factor: Self, addend: Self) -> Self {
            let left = transmute::<__m512, __m512bh>(self.0);
            let right = transmute::<__m512, __m512bh>(factor.0);
            Self(_mm512_dpbf16_ps(addend.0, left, right))
        }
    }

    impl Operands for Bf16Pairs {
        type Floats = __m512;
        const PER_LANE: usize = 2;

        #[inline(always)]
        unsafe fn store_in_row(vector: __m512, row: *mut f32, column: usize) {
            row.add(column / 2).cast::<__m256bh>().write_unaligned(_mm512_cvtneps_pbh(vector));
        }

        #[inline(always)]
        unsafe fn store_among_rows(vector: __m512, lanes: *mut f32, is_first: bool) {
            let rounded = _mm512_add_epi32(_mm512_castps_si512(vector), _mm512_set1_epi32(HALF_ULP as i32));
            if is_first {
                _mm512_storeu_si512(lanes.cast(), _mm512_srli_epi32::<16>(rounded));
            } else {
                _mm512_mask_storeu_epi16(lanes.cast(), 0xaaaa_aaaa, rounded);
            }
        }
    }
}
