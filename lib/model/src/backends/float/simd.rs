//! The float routines, compiled for each instruction set and chosen at run time.
#![allow(unsafe_code)]

use std::{array, fmt};

use spar_encoding::NetworkOutputs;

use super::{
    matmul::{self, Product},
    rows::{self, RowProduct},
};
use crate::backends::{
    play_heads::PlayHeads,
    pooling,
    winograd::conv::{self, Backward, Forward},
};

/// A vector with the layout of `[f32; LANES]`, and all that the matrix product needs of it. Its methods need its
/// instruction set.
pub(crate) trait MulAdd: Copy {
    /// 8 or 16.
    const LANES: usize;

    unsafe fn splat(value: f32) -> Self;
    /// `self * factor + addend`
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self;
}

/// The same with the other operations on floats.
pub(crate) trait Floats: MulAdd {
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn sub(self, other: Self) -> Self;
    /// Zero in each lane where `gate` is zero or less. A NaN in `gate` lets the lane through, so that it is noticed.
    unsafe fn gated(self, gate: Self) -> Self;
    /// The sum of the lanes.
    unsafe fn sum(self) -> f32;

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        // SAFETY: the caller points at `LANES` readable floats.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: the caller points at `LANES` writable floats.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }
}

#[derive(Clone, Copy)]
enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

/// The float routines for an instruction set that this CPU has.
#[derive(Clone, Copy)]
pub struct FloatKernel {
    instruction_set: InstructionSet,
    convolves_in_bf16: bool,
    // These need the instruction set. A `FloatKernel` is only handed out after that has been detected.
    forward: unsafe fn(Forward<'_>),
    backward: unsafe fn(Backward<'_>),
    multiply: unsafe fn(Product<'_>),
    multiply_rows: unsafe fn(RowProduct<'_>),
    global_pool: unsafe fn(&[f32], &mut [f32]),
    push_output: unsafe fn(&mut PlayHeads, &[f32], &[u64], &mut NetworkOutputs),
}

macro_rules! kernel {
    ($name:ident, $floats:ty $(, $feature:literal)?) => {{
        $(#[target_feature(enable = $feature)])?
        unsafe fn forward(job: Forward<'_>) {
            // SAFETY: this function is compiled for the instruction set, and needs it to be called.
            unsafe { conv::forward::<$floats>(job) }
        }
        $(#[target_feature(enable = $feature)])?
        unsafe fn backward(job: Backward<'_>) {
            // SAFETY: as above.
            unsafe { conv::backward::<$floats>(job) }
        }
        $(#[target_feature(enable = $feature)])?
        unsafe fn multiply(product: Product<'_>) {
            // SAFETY: as above.
            unsafe { matmul::multiply::<$floats>(product) }
        }
        $(#[target_feature(enable = $feature)])?
        unsafe fn multiply_rows(product: RowProduct<'_>) {
            // SAFETY: as above.
            unsafe { rows::multiply::<$floats>(product) }
        }
        $(#[target_feature(enable = $feature)])?
        unsafe fn global_pool(rows: &[f32], mean: &mut [f32]) {
            pooling::global_pool(rows, mean);
        }
        $(#[target_feature(enable = $feature)])?
        unsafe fn push_output(heads: &mut PlayHeads, trunk: &[f32], legal: &[u64], outputs: &mut NetworkOutputs) {
            heads.push_output(trunk, legal, outputs);
        }
        let instruction_set = InstructionSet::$name;
        FloatKernel { instruction_set, convolves_in_bf16: false, forward, backward, multiply, multiply_rows, global_pool, push_output }
    }};
}

impl FloatKernel {
    /// Every kernel that this CPU can run, fastest first.
    pub fn available() -> Vec<Self> {
        let mut kernels = Vec::new();
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{__m256, __m512};
            if is_x86_feature_detected!("avx512f") {
                kernels.push(kernel!(Avx512, __m512, "avx512f"));
            }
            if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
                kernels.push(kernel!(Avx2, __m256, "avx2,fma"));
            }
        }
        kernels.push(Self::portable());
        kernels
    }

    /// The kernel that every CPU can run.
    pub(crate) fn portable() -> Self {
        kernel!(Portable, [f32; 8])
    }

    /// The fastest kernel that this CPU can run.
    pub fn best() -> Self {
        Self::available()[0]
    }

    /// The fastest kernel with its convolutions' products in bf16, if this CPU has an instruction for those.
    pub fn bf16() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("avx512bw") {
            let forward = x86::forward_in_bf16;
            let backward = x86::backward_in_bf16;
            return Some(Self { convolves_in_bf16: true, forward, backward, ..Self::best() });
        }
        None
    }

    pub(crate) fn convolves_in_bf16(self) -> bool {
        self.convolves_in_bf16
    }

    /// The name of its instruction set.
    pub fn name(self) -> &'static str {
        match self.instruction_set {
            _ if self.convolves_in_bf16 => "avx512-bf16",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => "avx2",
            InstructionSet::Portable => "portable",
        }
    }

    /// Runs `work`, compiled for this instruction set as far as it is inlined. Rust neither fuses nor reorders float
    /// operations, so plain loops become faster and keep their results.
    #[inline(always)]
    pub fn vectorized<T>(self, work: impl FnOnce() -> T) -> T {
        match self.instruction_set {
            // SAFETY: the kernel exists, so its instruction set was detected.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { x86::with_avx512(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { x86::with_avx2(work) },
            InstructionSet::Portable => work(),
        }
    }

    /// Replaces `result`, `[rows, columns]`, by the product of `left`, `[rows, depth]`, and `right`, `[depth, columns]`.
    /// All are row-major. Equal inputs give equal bits.
    ///
    /// # Panics
    /// If a matrix is empty, the sizes do not fit, or `columns` is not a multiple of 16.
    pub fn matrix_product(self, left: &[f32], right: &[f32], result: &mut [f32], columns: usize) {
        let rows = result.len() / columns;
        let depth = right.len() / columns;
        assert_eq!([left.len(), right.len(), result.len()], [rows * depth, depth * columns, rows * columns]);
        self.multiply(Product { left, strides: [depth, 1], right, result, width: columns, add: false });
    }

    pub(crate) fn forward(self, job: Forward<'_>) {
        // SAFETY: the kernel exists, so its instruction set was detected.
        unsafe { (self.forward)(job) }
    }

    pub(crate) fn backward(self, job: Backward<'_>) {
        // SAFETY: as above.
        unsafe { (self.backward)(job) }
    }

    pub(crate) fn multiply(self, product: Product<'_>) {
        // SAFETY: as above.
        unsafe { (self.multiply)(product) }
    }

    pub(crate) fn multiply_rows(self, product: RowProduct<'_>) {
        // SAFETY: as above.
        unsafe { (self.multiply_rows)(product) }
    }

    pub(crate) fn global_pool(self, rows: &[f32], mean: &mut [f32]) {
        // SAFETY: as above.
        unsafe { (self.global_pool)(rows, mean) }
    }

    pub(crate) fn push_output(
        self,
        heads: &mut PlayHeads,
        trunk: &[f32],
        legal: &[u64],
        outputs: &mut NetworkOutputs,
    ) {
        // SAFETY: as above.
        unsafe { (self.push_output)(heads, trunk, legal, outputs) }
    }
}

impl fmt::Debug for FloatKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

macro_rules! floats {
    ($type:ty, |$a:ident, $b:ident, $c:ident| splat $splat:expr, add $add:expr, sub $sub:expr,
     mul_add $mul_add:expr, gated $gated:expr, sum $sum:expr) => {
        #[allow(
            unsafe_op_in_unsafe_fn,
            reason = "each body is only intrinsics, with the method's own contract"
        )]
        impl MulAdd for $type {
            const LANES: usize = size_of::<$type>() / 4;

            #[inline(always)]
            unsafe fn splat($a: f32) -> Self {
                $splat
            }
            #[inline(always)]
            unsafe fn mul_add(self, $b: Self, $c: Self) -> Self {
                let $a = self;
                $mul_add
            }
        }

        #[allow(unsafe_op_in_unsafe_fn, reason = "as above")]
        impl Floats for $type {
            #[inline(always)]
            unsafe fn add(self, $b: Self) -> Self {
                let $a = self;
                $add
            }
            #[inline(always)]
            unsafe fn sub(self, $b: Self) -> Self {
                let $a = self;
                $sub
            }
            #[inline(always)]
            unsafe fn gated(self, $b: Self) -> Self {
                let $a = self;
                $gated
            }
            #[inline(always)]
            unsafe fn sum(self) -> f32 {
                let $a = self;
                $sum
            }
        }
    };
}

/// Every 64-bit ARM core fuses these. On an x86 that gets the portable kernel, fusing is a slow library call.
#[inline(always)]
fn mul_add(a: f32, b: f32, c: f32) -> f32 {
    if cfg!(target_arch = "aarch64") { a.mul_add(b, c) } else { a * b + c }
}

floats!([f32; 8], |a, b, c| splat [a; 8], add array::from_fn(|i| a[i] + b[i]), sub array::from_fn(|i| a[i] - b[i]),
    mul_add array::from_fn(|i| mul_add(a[i], b[i], c[i])),
    gated array::from_fn(|i| if b[i] <= 0.0 { 0.0 } else { a[i] }),
    sum ((a[0] + a[4]) + (a[2] + a[6])) + ((a[1] + a[5]) + (a[3] + a[7])));

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Backward, Floats, Forward, MulAdd, conv};
    use crate::backends::float::precision::Bf16Pairs;

    floats!(__m512, |a, b, c| splat _mm512_set1_ps(a), add _mm512_add_ps(a, b), sub _mm512_sub_ps(a, b),
        mul_add _mm512_fmadd_ps(a, b, c),
        gated _mm512_maskz_mov_ps(_mm512_cmp_ps_mask::<_CMP_NLE_UQ>(b, _mm512_setzero_ps()), a),
        sum _mm512_reduce_add_ps(a));
    floats!(__m256, |a, b, c| splat _mm256_set1_ps(a), add _mm256_add_ps(a, b), sub _mm256_sub_ps(a, b),
    mul_add _mm256_fmadd_ps(a, b, c),
    gated _mm256_and_ps(_mm256_cmp_ps::<_CMP_NLE_UQ>(b, _mm256_setzero_ps()), a),
    sum {
        let four = _mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps::<1>(a));
        let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
        _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
    });

    #[target_feature(enable = "avx512bw,avx512bf16")]
    pub(super) unsafe fn forward_in_bf16(job: Forward<'_>) {
        // SAFETY: this function is compiled for the instruction set, and needs it to be called.
        unsafe { conv::forward::<Bf16Pairs>(job) }
    }

    #[target_feature(enable = "avx512bw,avx512bf16")]
    pub(super) unsafe fn backward_in_bf16(job: Backward<'_>) {
        // SAFETY: as above.
        unsafe { conv::backward::<Bf16Pairs>(job) }
    }

    #[target_feature(enable = "avx512f")]
    pub(super) fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
}
