//! The transforms of Winograd's F(4, 3) at the points 0, ±1, ±2 and infinity, and their transposes for gradients.
//!
//! A 3x3 filter `g` and a 6x6 tile of input `d` give a 4x4 tile of output by
//!
//! ```text
//! y = At * ((G * g * Gt) ⊙ (Bt * d * B)) * A
//! ```
//!
//! where `t` transposes and `⊙` multiplies element by element: 36 products instead of 144 (Lavin and Gray, 2016, "Fast
//! Algorithms for Convolutional Neural Networks"). [`FILTER`] applies `G` along both axes. [`input`] applies `Bt`, and
//! [`output`] applies `At`, along one. Summed over the input channels, the `⊙` is one matrix product for each point.
#![allow(unsafe_code)]
#![allow(unsafe_op_in_unsafe_fn, reason = "this is arithmetic alone, which needs just the instruction set")]

use crate::backends::float::simd::Floats;

/// Products in a tile.
pub(super) const POINTS: usize = 36;

/// From a filter's nine taps to its points: `[POINTS, 9]`.
pub(super) const FILTER: [f32; POINTS * 9] = {
    let line: [[f32; 3]; 6] = [
        [1.0 / 4.0, 0.0, 0.0],
        [-1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0],
        [-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
        [1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
        [1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
        [0.0, 0.0, 1.0],
    ];
    let mut matrix = [0.0; POINTS * 9];
    let mut index = 0;
    while index < matrix.len() {
        let point = index / 9;
        let tap = index % 9;
        matrix[index] = line[point / 6][tap / 3] * line[point % 6][tap % 3];
        index += 1;
    }
    matrix
};

/// `factor * a + b`
#[inline(always)]
unsafe fn scaled<V: Floats>(factor: f32, a: V, b: V) -> V {
    a.mul_add(V::splat(factor), b)
}

/// From six inputs to the points.
#[inline(always)]
pub(super) unsafe fn input<V: Floats>(d: [V; 6]) -> [V; 6] {
    let even = scaled(-4.0, d[2], d[4]);
    let odd = scaled(-4.0, d[1], d[3]);
    let far_even = d[4].sub(d[2]);
    let far_odd = d[3].sub(d[1]);
    [
        scaled(4.0, d[0], even.sub(d[2])),
        even.add(odd),
        even.sub(odd),
        scaled(2.0, far_odd, far_even),
        scaled(-2.0, far_odd, far_even),
        scaled(-4.0, far_odd, d[5].sub(d[3])),
    ]
}

/// The transpose of [`input`].
#[inline(always)]
pub(super) unsafe fn input_gradient<V: Floats>(p: [V; 6]) -> [V; 6] {
    let sum = p[1].add(p[2]);
    let difference = p[1].sub(p[2]);
    let far_sum = p[3].add(p[4]);
    let far_difference = p[3].sub(p[4]);
    let zero = V::splat(0.0);
    let near = sum.add(p[0]);
    let far = far_sum.add(p[0]);
    let near_odd = difference.sub(p[5]);
    let far_odd = scaled(-2.0, p[5], far_difference);
    [
        scaled(4.0, p[0], zero),
        scaled(-4.0, near_odd, scaled(-2.0, far_difference, zero)),
        scaled(-4.0, near, zero.sub(far)),
        scaled(2.0, far_odd, near_odd),
        near.add(far_sum),
        p[5],
    ]
}

/// From the products to four outputs.
#[inline(always)]
pub(super) unsafe fn output<V: Floats>(p: [V; 6]) -> [V; 4] {
    let sum = p[1].add(p[2]);
    let difference = p[1].sub(p[2]);
    let far_sum = p[3].add(p[4]);
    let far_difference = p[3].sub(p[4]);
    [
        p[0].add(sum).add(far_sum),
        scaled(2.0, far_difference, difference),
        scaled(4.0, far_sum, sum),
        scaled(8.0, far_difference, difference.add(p[5])),
    ]
}

/// The transpose of [`output`].
#[inline(always)]
pub(super) unsafe fn output_gradient<V: Floats>(y: [V; 4]) -> [V; 6] {
    let even = y[0].add(y[2]);
    let odd = y[1].add(y[3]);
    let far_even = scaled(4.0, y[2], y[0]);
    let far_odd = scaled(4.0, y[3], y[1]);
    [
        y[0],
        even.add(odd),
        even.sub(odd),
        scaled(2.0, far_odd, far_even),
        scaled(-2.0, far_odd, far_even),
        y[3],
    ]
}
