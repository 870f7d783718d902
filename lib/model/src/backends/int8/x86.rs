//! The x86 kernels. They differ only in how four bytes are multiplied and summed.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use spar_encoding::{Batch, NetworkOutputs};

use super::{
    conv::Lanes,
    kernel::{InstructionSet, Int8Kernel},
    tower::Tower,
};

/// Defines a vector type, named as its [`InstructionSet`], and a function that returns its kernel if the CPU has the features.
macro_rules! kernel {
    ($type:ident, [$($feature:tt),+], $vector:ty, tile $tile:literal, $splat:ident, $sub:ident,
     |$sum:ident, $activations:ident, $weights:ident| $dot:expr) => {
        #[derive(Clone, Copy)]
        struct $type($vector);

        impl Lanes for $type {
            const LANES: usize = size_of::<$vector>() / 4;
            const TILE: usize = $tile;

            #[inline(always)]
            unsafe fn splat(lane: i32) -> Self {
                // SAFETY: the caller has the instruction set.
                Self(unsafe { $splat(lane) })
            }

            #[inline(always)]
            unsafe fn sub(self, other: Self) -> Self {
                // SAFETY: the caller has the instruction set.
                Self(unsafe { $sub(self.0, other.0) })
            }

            #[inline(always)]
            unsafe fn dot(self, activations: Self, weights: Self) -> Self {
                let $sum = self.0;
                let $activations = activations.0;
                let $weights = weights.0;
                // SAFETY: the caller has the instruction set.
                Self(unsafe { $dot })
            }
        }

        impl $type {
            fn detect() -> Option<Int8Kernel> {
                $(#[target_feature(enable = $feature)])+
                unsafe fn entry(tower: &mut Tower, batch: &Batch, outputs: &mut NetworkOutputs) {
                    // SAFETY: this function is compiled for the instruction set, and needs it to be called.
                    unsafe { tower.evaluate::<$type>(batch, outputs) }
                }
                let is_available = $(is_x86_feature_detected!($feature))&&+;
                is_available.then_some(Int8Kernel { instruction_set: InstructionSet::$type, entry })
            }
        }
    };
}

// Two vectors of outputs by `tile` squares are held in registers, beside six vectors of weights.
// Nine makes a 9x9 board one tile wide, which is a fifth faster than two.
kernel!(Avx512Vnni, ["avx512bw", "avx512vl", "avx512vnni"], __m512i, tile 9, _mm512_set1_epi32, _mm512_sub_epi32,
    |sum, a, w| _mm512_dpbusd_epi32(sum, a, w));
kernel!(Avx512, ["avx512bw", "avx512vl"], __m512i, tile 8, _mm512_set1_epi32, _mm512_sub_epi32,
    |sum, a, w| _mm512_add_epi32(sum, _mm512_madd_epi16(_mm512_maddubs_epi16(a, w), _mm512_set1_epi16(1))));
kernel!(AvxVnni, ["avx2", "avxvnni"], __m256i, tile 4, _mm256_set1_epi32, _mm256_sub_epi32,
    |sum, a, w| _mm256_dpbusd_avx_epi32(sum, a, w));
kernel!(Avx2, ["avx2"], __m256i, tile 4, _mm256_set1_epi32, _mm256_sub_epi32,
    |sum, a, w| _mm256_add_epi32(sum, _mm256_madd_epi16(_mm256_maddubs_epi16(a, w), _mm256_set1_epi16(1))));

/// The kernels that this CPU can run, fastest first.
pub(super) fn detect() -> impl Iterator<Item = Int8Kernel> {
    [Avx512Vnni::detect(), AvxVnni::detect(), Avx512::detect(), Avx2::detect()].into_iter().flatten()
}
