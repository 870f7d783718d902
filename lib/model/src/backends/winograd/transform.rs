//! The transforms of Winograd's F(3, 3) and F(4, 3), and their transposes for gradients.
//!
//! A 3x3 filter `g` and an `N` by `N` tile of input `d` give an `N - 2` by `N - 2` tile of output by
//!
//! ```text
//! y = At * ((G * g * Gt) ⊙ (Bt * d * B)) * A
//! ```
//!
//! where `t` transposes and `⊙` multiplies element by element. For `N = 6` that is 36 products instead of 144 (Lavin and
//! Gray, 2016, "Fast Algorithms for Convolutional Neural Networks"). [`filter_matrix`] applies `G` along both axes.
//! [`input`] applies `Bt`, and [`output`] applies `At`, along one. Summed over the input channels, the `⊙` is one matrix
//! product for each point.
//!
//! The interpolation points are `a`, `-a`, `b`, `-b` and infinity, and for `N = 6` also 0, in that order. Lines have the
//! length that `N = 6` needs, and `N = 5` ignores their last element.
#![allow(unsafe_code)]
#![allow(unsafe_op_in_unsafe_fn, reason = "this is arithmetic alone, which needs just the instruction set")]

use crate::backends::float::simd::Floats;

/// `a` and `b` for tiles of this side. They were chosen to amplify rounding least: with products in bf16, an output's
/// relative error is 0.6% for a side of 5 and 1% for 6. The usual points, ±1 and ±2, would give 2.2%.
const fn points(side: usize) -> [f32; 2] {
    if side == 5 { [0.3125, 1.375] } else { [0.625, 1.5] }
}

/// From a filter's nine taps to its points: `[side * side, 9]`.
pub(super) fn filter_matrix(side: usize) -> Vec<f32> {
    let [a, b] = points(side).map(f64::from);
    let finite = &[a, -a, b, -b, 0.0][..side - 1];
    // The powers of a point, over the denominator of its Lagrange polynomial.
    let row = |&point: &f64| {
        let denominator: f64 =
            finite.iter().filter(|&&other| other != point).map(|other| point - other).product();
        [1.0, point, point * point].map(|power| power / denominator)
    };
    let mut line: Vec<[f64; 3]> = finite.iter().map(row).collect();
    line.insert(4, [0.0, 0.0, 1.0]);
    let entry = |index: usize| {
        let point = index / 9;
        let tap = index % 9;
        (line[point / side][tap / 3] * line[point % side][tap % 3]) as f32
    };
    (0..side * side * 9).map(entry).collect()
}

/// `factor * x + addend`
#[inline(always)]
unsafe fn scaled<V: Floats>(factor: f32, x: V, addend: V) -> V {
    x.mul_add(V::splat(factor), addend)
}

/// From `N` inputs to the points.
#[inline(always)]
pub(super) unsafe fn input<V: Floats, const N: usize>(d: [V; 6]) -> [V; 6] {
    let [a, b] = const { points(N) };
    // All points but 0 read the last five inputs.
    let [e0, e1, e2, e3, e4] = [d[N - 5], d[N - 4], d[N - 3], d[N - 2], d[N - 1]];
    let even_a = scaled(-b * b, e0, e2);
    let odd_a = scaled(-b * b, e1, e3);
    let even_b = scaled(-a * a, e0, e2);
    let odd_b = scaled(-a * a, e1, e3);
    [
        scaled(a, even_a, odd_a),
        scaled(-a, even_a, odd_a),
        scaled(b, even_b, odd_b),
        scaled(-b, even_b, odd_b),
        scaled(-a * a, even_a, scaled(-b * b, e2, e4)),
        scaled(-a * a, scaled(-b * b, d[0], e1), odd_a),
    ]
}

/// The transpose of [`input`].
#[inline(always)]
pub(super) unsafe fn input_gradient<V: Floats, const N: usize>(p: [V; 6]) -> [V; 6] {
    let [a, b] = const { points(N) };
    let zero = V::splat(0.0);
    let even_a = scaled(-a * a, p[4], scaled(a, p[0].sub(p[1]), zero));
    let even_b = p[2].sub(p[3]);
    let odd_a = if N == 6 { p[0].add(p[1]).add(p[5]) } else { p[0].add(p[1]) };
    let odd_b = p[2].add(p[3]);
    let e0 = scaled(-b * b, even_a, scaled(-a * a * b, even_b, zero));
    let e1 = scaled(-b * b, odd_a, scaled(-a * a, if N == 6 { odd_b.add(p[5]) } else { odd_b }, zero));
    let e2 = scaled(-b * b, p[4], scaled(b, even_b, even_a));
    let e3 = odd_a.add(odd_b);
    if N == 6 {
        [scaled(a * a * b * b, p[5], zero), e0, e1, e2, e3, p[4]]
    } else {
        [e0, e1, e2, e3, p[4], zero]
    }
}

/// From the products to `N - 2` outputs, with `bias` added to each.
#[inline(always)]
pub(super) unsafe fn output<V: Floats, const N: usize>(p: [V; 6], bias: V) -> [V; 4] {
    let [a, b] = const { points(N) };
    let sum_a = p[0].add(p[1]);
    let difference_a = p[0].sub(p[1]);
    let sum_b = p[2].add(p[3]);
    let difference_b = p[2].sub(p[3]);
    let first = if N == 6 { p[5].add(bias) } else { bias };
    let last = p[4].add(bias);
    [
        sum_a.add(sum_b).add(first),
        scaled(a, difference_a, scaled(b, difference_b, bias)),
        scaled(a * a, sum_a, scaled(b * b, sum_b, if N == 6 { bias } else { last })),
        scaled(a * a * a, difference_a, scaled(b * b * b, difference_b, last)),
    ]
}

/// The transpose of [`output`].
#[inline(always)]
pub(super) unsafe fn output_gradient<V: Floats, const N: usize>(y: [V; 4]) -> [V; 6] {
    let [a, b] = const { points(N) };
    let even_a = scaled(a * a, y[2], y[0]);
    let even_b = scaled(b * b, y[2], y[0]);
    let odd_a = if N == 6 { scaled(a * a, y[3], y[1]) } else { y[1] };
    let odd_b = if N == 6 { scaled(b * b, y[3], y[1]) } else { y[1] };
    [
        scaled(a, odd_a, even_a),
        scaled(-a, odd_a, even_a),
        scaled(b, odd_b, even_b),
        scaled(-b, odd_b, even_b),
        y[N - 3],
        y[0],
    ]
}
