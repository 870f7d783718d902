//! The quantised network, and the float work between its convolutions.
//!
//! Everything here is inlined into a kernel's entry point, where the compiler vectorises it.
#![allow(unsafe_code)]

use std::{array, slice};

use spar_encoding::{Answers, Batch, Geometry, bits};

use super::conv::{Lanes, QuantisedConv};
use crate::{
    Layer, Model, Shape, fp32,
    heads::{self, Heads, RUN},
};

/// One cache line of channels.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub(super) struct Run<T>([T; RUN]);

impl<T: Copy> Run<T> {
    pub fn split(values: &[T]) -> Vec<Self> {
        values.as_chunks().0.iter().copied().map(Self).collect()
    }
}

fn flatten(runs: &[Run<f32>]) -> &[f32] {
    // SAFETY: sixteen floats fill a run's 64 bytes exactly, so runs are floats end to end.
    unsafe { slice::from_raw_parts(runs.as_ptr().cast(), runs.len() * RUN) }
}

struct QuantisedLayer {
    conv: QuantisedConv,
    /// `[channels]`
    bias: Vec<Run<f32>>,
    /// What each channel's mean adds to the bias: `[channels, channels]`. Only a block's first layer has it.
    pool: Vec<Run<f32>>,
}

impl QuantisedLayer {
    #[inline(always)]
    fn pooled_bias(&self, mean: &[f32], bias: &mut [Run<f32>]) {
        for (index, (pooled, own)) in bias.iter_mut().zip(&self.bias).enumerate() {
            // Four sums, so that each addition need not wait for the last.
            let mut sums = [own.0, [0.0; RUN], [0.0; RUN], [0.0; RUN]];
            for (rows, means) in self.pool.chunks_exact(4 * self.bias.len()).zip(mean.as_chunks::<4>().0) {
                for part in 0..4 {
                    let row = rows[part * self.bias.len() + index].0;
                    sums[part] = array::from_fn(|i| sums[part][i] + row[i] * means[part]);
                }
            }
            pooled.0 = array::from_fn(|i| (sums[0][i] + sums[1][i]) + (sums[2][i] + sums[3][i]));
        }
    }
}

/// A quantised model with the buffers for one position, which stay in the first-level cache.
pub(super) struct Tower {
    geometry: Geometry,
    stem: QuantisedLayer,
    /// The stem's output on an empty board: its biases, and what the plane of ones adds. `[squares, channels]`
    empty_board: Vec<Run<f32>>,
    blocks: Vec<[QuantisedLayer; 2]>,
    heads: Heads,
    /// The next convolution's input: `[squares, inputs]`.
    bytes: Vec<u8>,
    /// These two are `[channels]`.
    mean: Vec<f32>,
    bias: Vec<Run<f32>>,
    /// These three are `[squares, channels]`.
    sums: Vec<Run<i32>>,
    trunk: Vec<Run<f32>>,
    branch: Vec<Run<f32>>,
}

impl Tower {
    pub fn new(model: &Model) -> Self {
        let Shape { geometry, blocks, channels, .. } = model.shape();
        let quantise = |layer, inputs| {
            let (weight, bias) = model.layer(layer);
            let conv = QuantisedConv::new(weight, channels, inputs, (geometry.rows, geometry.cols));
            let pool =
                if let Layer::BlockIn(block) = layer { model.layer(Layer::Pool(block)).0 } else { &[] };
            let transposed: Vec<f32> =
                (0..pool.len()).map(|i| pool[i % channels * channels + i / channels]).collect();
            QuantisedLayer { conv, bias: Run::split(bias), pool: Run::split(&transposed) }
        };
        let empty = fp32::unpack(geometry, &vec![0; geometry.input_words()]);
        let mut empty_board = fp32::Conv::new(model, Layer::Stem).apply(geometry, &empty);
        empty_board.iter_mut().zip(model.layer(Layer::Squares).0).for_each(|(sum, own)| *sum += own);
        let runs = geometry.squares() * channels / RUN;
        Self {
            geometry,
            stem: QuantisedLayer {
                bias: vec![Run::default(); channels / RUN],
                ..quantise(Layer::Stem, geometry.planes)
            },
            empty_board: Run::split(&empty_board),
            blocks: (0..blocks)
                .map(|b| [Layer::BlockIn(b), Layer::BlockOut(b)].map(|l| quantise(l, channels)))
                .collect(),
            heads: Heads::new(model),
            bytes: vec![0; geometry.squares() * channels.max(geometry.planes.next_multiple_of(4))],
            mean: vec![0.0; channels],
            bias: vec![Run::default(); channels / RUN],
            sums: vec![Run::default(); runs],
            trunk: vec![Run::default(); runs],
            branch: vec![Run::default(); runs],
        }
    }

    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// Appends an answer for each position.
    ///
    /// # Safety
    /// The CPU must have `V`'s instruction set.
    #[inline(always)]
    pub unsafe fn evaluate<V: Lanes>(&mut self, batch: &Batch, answers: &mut Answers) {
        for position in batch.iter() {
            self.unpack(position.planes);
            self.trunk.copy_from_slice(&self.empty_board);
            let layers = [&self.stem].into_iter().chain(self.blocks.iter().flatten());
            let (mut step, last) = (1.0, 2 * self.blocks.len());
            // One loop for all layers, so that the convolution is inlined once. Even layers add to the trunk.
            for (index, layer) in layers.enumerate() {
                // SAFETY: the caller has the instruction set.
                unsafe { layer.conv.apply::<V>(&self.bytes, &mut self.sums) };
                let (top, output) = if index % 2 == 0 {
                    (
                        activate::<true>(&layer.conv, &layer.bias, step, &self.sums, &mut self.trunk),
                        &self.trunk,
                    )
                } else {
                    heads::mean(flatten(&self.trunk), &mut self.mean);
                    layer.pooled_bias(&self.mean, &mut self.bias);
                    (
                        activate::<false>(&layer.conv, &self.bias, step, &self.sums, &mut self.branch),
                        &self.branch,
                    )
                };
                if index < last {
                    step = quantise(flatten(output), top, &mut self.bytes);
                }
            }
            self.heads.answer(flatten(&self.trunk), position.legal, answers);
        }
    }

    /// Bit planes to bytes of 0 and 1.
    #[inline(always)]
    fn unpack(&mut self, planes: &[u64]) {
        let width = self.geometry.planes.next_multiple_of(4);
        self.bytes[..self.geometry.squares() * width].fill(0);
        for (plane, words) in planes.chunks(self.geometry.plane_words()).enumerate() {
            bits::of(words).for_each(|square| self.bytes[square * width + plane] = 1);
        }
    }
}

/// Scales a layer's sums, adds the bias and, if `ADD`, the output's old value, and applies ReLU.
/// Returns the largest result.
#[inline(always)]
fn activate<const ADD: bool>(
    conv: &QuantisedConv,
    bias: &[Run<f32>],
    step: f32,
    sums: &[Run<i32>],
    output: &mut [Run<f32>],
) -> f32 {
    let stride = bias.len();
    // Floats that are not negative order like their bits, and integer maxima vectorise.
    let mut top = [0; RUN];
    for (run, (scale, bias)) in conv.scales.iter().zip(bias).enumerate() {
        let (scale, bias) = (scale.0.map(|scale| scale * step), bias.0);
        for (sums, output) in sums.chunks_exact(stride).zip(output.chunks_exact_mut(stride)) {
            let (sums, old) = (sums[run].0, output[run].0);
            let bits: [i32; RUN] = array::from_fn(|i| {
                let value = sums[i] as f32 * scale[i] + bias[i];
                (if ADD { value + old[i] } else { value }).to_bits().cast_signed().max(0)
            });
            top = array::from_fn(|i| top[i].max(bits[i]));
            output[run].0 = bits.map(|bits| f32::from_bits(bits.cast_unsigned()));
        }
    }
    f32::from_bits(top.into_iter().fold(0, i32::max).cast_unsigned())
}

/// Maps 0..=`top` onto 0..=127. Returns what one step is worth.
#[inline(always)]
fn quantise(values: &[f32], top: f32, bytes: &mut [u8]) -> f32 {
    // Adding 2^23 leaves the nearest integer in the low bits of the mantissa.
    const ROUND: f32 = 8_388_608.0;
    let top = top.max(1e-20);
    let scale = 127.0 / top;
    for (byte, value) in bytes.iter_mut().zip(values) {
        *byte = (value * scale + ROUND).to_bits() as u8;
    }
    top / 127.0
}
