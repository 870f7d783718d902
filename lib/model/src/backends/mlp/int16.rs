//! A dense layer on 16-bit integers, of which a CPU with VNNI multiplies twice as many at once as of floats.
//!
//! int8 would be faster still, but too coarse for games in which the values of rival moves differ by a thousandth.
//! Weights have a scale for each output, and activations, which are never negative, one for each position:
//!
//! ```text
//! w = scale * q_w      q_w = round(w / scale)   in -32767..=32767, and so small that no sum can overflow
//! x = step * q_x       step = max(x) / 8191     q_x = round(x / step)
//! ```
//!
//! Two integers share the 32 bits of a float: those of input `i`, and of input `i + inputs / 2`. The matrix product
//! only moves those bits about, so it serves for these too, with another instruction at its core.
#![allow(unsafe_code)]

use super::network::{Linear, POSITIONS_AT_ONCE, Scratch};
use crate::{
    Int8Kernel,
    backends::{
        SIMD_BLOCK,
        float::{buffer::Buffer, matmul::Product},
    },
};

const MAX_ACTIVATION: f32 = 8191.0;
const MAX_WEIGHT: f32 = 32767.0;

/// The matrix product on pairs of integers, for an instruction set that this CPU has.
#[derive(Clone, Copy)]
pub(crate) struct Int16Kernel {
    pub name: &'static str,
    multiply: unsafe fn(Product<'_>),
}

impl Int16Kernel {
    /// The kernel for the same instruction set, if that has VNNI.
    pub fn beside(int8: Int8Kernel) -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        let multiply = x86::multiply_for(int8.instruction_set());
        #[cfg(not(target_arch = "x86_64"))]
        let multiply = None;
        Some(Self { name: int8.name(), multiply: multiply? })
    }
}

/// A linear layer whose inputs are a whole number of SIMD blocks. Its outputs are padded to one.
pub(super) struct Int16Dense {
    kernel: Int16Kernel,
    inputs: usize,
    /// `[inputs / 2, padded outputs]`
    pairs: Buffer,
    /// These two are `[padded outputs]`.
    scales: Buffer,
    bias: Buffer,
}

impl Int16Dense {
    pub fn zeros(kernel: Int16Kernel, inputs: usize, outputs: usize) -> Self {
        assert!(inputs.is_multiple_of(SIMD_BLOCK));
        let width = outputs.next_multiple_of(SIMD_BLOCK);
        let pairs = Buffer::zeros(inputs / 2 * width);
        Self { kernel, inputs, pairs, scales: Buffer::zeros(width), bias: Buffer::zeros(width) }
    }
}

impl Linear for Int16Dense {
    fn set(&mut self, [weight, bias]: [&[f32]; 2]) {
        let width = self.width();
        // Rounding adds at most a half to each weight, and the other half is room for the error of the float sum.
        let max_total = i32::MAX as f32 / MAX_ACTIVATION - self.inputs as f32;
        for (output, row) in weight.chunks_exact(self.inputs).enumerate() {
            let total: f32 = row.iter().map(|weight| weight.abs()).sum();
            let scale = (largest(row) / MAX_WEIGHT).max(total / max_total).max(f32::MIN_POSITIVE);
            self.scales[output] = scale;
            let (low, high) = row.split_at(self.inputs / 2);
            for ((pair, low), high) in self.pairs[output..].iter_mut().step_by(width).zip(low).zip(high) {
                *pair = rounded_pair(low / scale, high / scale);
            }
        }
        self.bias[..bias.len()].copy_from_slice(bias);
    }

    fn width(&self) -> usize {
        self.bias.len()
    }

    #[inline(always)]
    fn apply(&self, input: &[f32], output: &mut [f32], scratch: &mut Scratch) {
        let half = self.inputs / 2;
        let width = self.width();
        let left = &mut scratch.pairs[..input.len() / 2];
        let mut steps = [0.0; POSITIONS_AT_ONCE];
        for (step, row) in steps.iter_mut().zip(input.chunks_exact(self.inputs)) {
            *step = largest(row) / MAX_ACTIVATION;
        }
        for ((step, row), pairs) in
            steps.iter().zip(input.chunks_exact(self.inputs)).zip(left.chunks_exact_mut(half))
        {
            let factor = step.max(f32::MIN_POSITIVE).recip();
            let (low, high) = row.split_at(half);
            for ((pair, low), high) in pairs.iter_mut().zip(low).zip(high) {
                *pair = rounded_pair(low * factor, high * factor);
            }
        }

        let product =
            Product { left, strides: [half, 1], right: &self.pairs, result: output, width, add: false };
        // SAFETY: the kernel exists, so its instruction set was detected.
        unsafe { (self.kernel.multiply)(product) };

        for (step, row) in steps.iter().zip(output.chunks_exact_mut(width)) {
            for ((number, scale), bias) in row.iter_mut().zip(&*self.scales).zip(&*self.bias) {
                *number = number.to_bits().cast_signed() as f32 * (scale * step) + bias;
            }
        }
    }
}

/// The largest magnitude, or a NaN if there is one. Magnitudes order like their bits, and integer maxima vectorise.
#[inline(always)]
fn largest(numbers: &[f32]) -> f32 {
    f32::from_bits(numbers.iter().map(|number| number.abs().to_bits()).fold(0, u32::max))
}

/// Two numbers, rounded to 16-bit integers, in the bits of a float.
#[inline(always)]
fn rounded_pair(low: f32, high: f32) -> f32 {
    // Adding 1.5 * 2^23 leaves the nearest integer in the low bits of the mantissa, in two's complement.
    const ROUND: f32 = 12_582_912.0;
    f32::from_bits((low + ROUND).to_bits() & 0xffff | (high + ROUND).to_bits() << 16)
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use crate::backends::{
        float::{
            matmul::{self, Product},
            simd::MulAdd,
        },
        int8::InstructionSet,
    };

    pub(super) fn multiply_for(instruction_set: InstructionSet) -> Option<unsafe fn(Product<'_>)> {
        match instruction_set {
            InstructionSet::Avx512Vnni => Some(multiply_512),
            InstructionSet::AvxVnni => Some(multiply_256),
            InstructionSet::Avx512 | InstructionSet::Avx2 | InstructionSet::Portable => None,
        }
    }

    macro_rules! kernel {
        ($multiply:ident, $features:literal, $vector:ty, $splat:ident, $dot:ident) => {
            /// Each lane holds a pair of 16-bit integers, or one 32-bit sum.
            impl MulAdd for $vector {
                const LANES: usize = size_of::<$vector>() / 4;

                #[inline(always)]
                unsafe fn splat(pair: f32) -> Self {
                    // SAFETY: the caller has the instruction set.
                    unsafe { $splat(pair.to_bits().cast_signed()) }
                }

                #[inline(always)]
                unsafe fn mul_add(self, factor: Self, addend: Self) -> Self {
                    // SAFETY: as above.
                    unsafe { $dot(addend, self, factor) }
                }
            }

            #[target_feature(enable = $features)]
            unsafe fn $multiply(product: Product<'_>) {
                // SAFETY: this function is compiled for the instruction set, and needs it to be called.
                unsafe { matmul::multiply::<$vector>(product) }
            }
        };
    }

    kernel!(multiply_512, "avx512f,avx512vnni", __m512i, _mm512_set1_epi32, _mm512_dpwssd_epi32);
    kernel!(multiply_256, "avx2,avxvnni", __m256i, _mm256_set1_epi32, _mm256_dpwssd_avx_epi32);
}
