//! The fp32 kernels and layers that the fast paths of both architectures are built from.

pub(super) mod buffer;
pub(super) mod dense;
pub(super) mod matmul;
pub(super) mod precision;
pub(super) mod rows;
pub(crate) mod simd;
pub(super) mod vector_stem;

/// Adds `terms` to `sums`, as far as the shorter of them goes.
#[inline]
pub(super) fn add(sums: &mut [f32], terms: &[f32]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += term;
    }
}
