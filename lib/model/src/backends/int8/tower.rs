//! The quantised ResNet, and the float work between its convolutions.
//!
//! Everything here is inlined into a kernel's entry point, where the compiler vectorises it.
#![allow(unsafe_code)]

use std::array;

use spar_encoding::{Batch, Geometry, NetworkOutputs};

use super::{
    block::{SimdBlock, flatten},
    conv::{self, BYTE_BLOCK, Lanes, MAX_ACTIVATION, QuantisedConv},
};
use crate::{
    FloatKernel, Int8Backend, Layer, Model, Shape,
    backends::{
        SIMD_BLOCK,
        float::{rows::Entry, vector_stem::VectorStem},
        fp32,
        play_heads::PlayHeads,
        pooling::global_pool,
    },
};

/// What becomes of a convolution's output.
enum Destination {
    /// It is added to the trunk, as the stem's and a block's second convolution's are.
    Trunk,
    /// It starts a residual branch, with a bias from the global pooling of the trunk.
    Branch {
        /// What each channel's mean adds to the bias: `[input channels, output channels]`.
        pool: Vec<SimdBlock<f32>>,
    },
}

struct QuantisedLayer {
    conv: QuantisedConv,
    /// `[channels]`
    bias: Vec<SimdBlock<f32>>,
    destination: Destination,
}

impl QuantisedLayer {
    /// Computes `bias = self.bias + pool * mean`.
    #[inline(always)]
    fn pooled_bias(&self, pool: &[SimdBlock<f32>], mean: &[f32], bias: &mut [SimdBlock<f32>]) {
        for (index, (pooled, own)) in bias.iter_mut().zip(&self.bias).enumerate() {
            // Four sums, so that each addition need not wait for the last.
            let mut sums = [own.0, [0.0; SIMD_BLOCK], [0.0; SIMD_BLOCK], [0.0; SIMD_BLOCK]];
            for (rows, means) in pool.chunks_exact(4 * self.bias.len()).zip(mean.as_chunks::<4>().0) {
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
    /// The stem, and then both convolutions of each block.
    layers: Vec<QuantisedLayer>,
    /// The stem's output on an empty board: its bias, the position embedding, and what the plane of ones adds.
    /// `[squares, channels]`
    empty_board: Vec<SimdBlock<f32>>,
    /// Gives the stem's bias from the flags and the scalars, if there are any.
    vector_stem: Option<VectorStem>,
    entries: Vec<Entry>,

    heads: PlayHeads,
    /// The next convolution's input: `[squares, inputs]`.
    bytes: Vec<u8>,
    conv_scratch: Vec<u8>,
    /// These two are `[channels]`.
    mean: Vec<f32>,
    bias: Vec<SimdBlock<f32>>,
    /// These three are `[squares, channels]`.
    sums: Vec<SimdBlock<i32>>,
    trunk: Vec<SimdBlock<f32>>,
    branch: Vec<SimdBlock<f32>>,
}

impl Tower {
    pub fn new(model: &Model) -> Self {
        assert!(Int8Backend::supports(model.shape()), "int8 cannot run {}", model.shape());
        let Shape { geometry, blocks, channels, .. } = model.shape();
        let quantise = |layer, inputs, destination| {
            let (weight, bias) = model.layer(layer);
            let conv = QuantisedConv::new(weight, channels, inputs, (geometry.rows, geometry.cols));
            QuantisedLayer { conv, bias: SimdBlock::split(bias), destination }
        };
        // The stem's bias and its plane of ones are part of `empty_board`.
        let mut stem = quantise(Layer::Stem, geometry.planes, Destination::Trunk);
        stem.bias.fill(SimdBlock::default());
        let mut layers = vec![stem];
        for block in 0..blocks {
            let (pool, _) = model.layer(Layer::Pool(block));
            let transposed: Vec<f32> =
                (0..pool.len()).map(|i| pool[i % channels * channels + i / channels]).collect();
            let branch = Destination::Branch { pool: SimdBlock::split(&transposed) };
            layers.push(quantise(Layer::BlockIn(block), channels, branch));
            layers.push(quantise(Layer::BlockOut(block), channels, Destination::Trunk));
        }

        let empty = fp32::unpack(model.shape(), &vec![0; geometry.input_words()])
            .board
            .expect("a ResNet has a board");
        let mut empty_board =
            fp32::LayerWeights::of_convolution(model, Layer::Stem).convolve(geometry, &empty);
        let (embedding, _) = model.layer(Layer::PositionEmbedding);
        for (sum, term) in empty_board.iter_mut().zip(embedding) {
            *sum += term;
        }
        let vector_stem = (model.shape().vector_inputs() > 0).then(|| {
            // The portable kernel, so that every int8 kernel gives the same bits.
            let mut stem = VectorStem::new(model.shape(), FloatKernel::portable());
            stem.set(model.layer(Layer::VectorStem).0);
            stem
        });
        let most_inputs = channels.max(geometry.planes.next_multiple_of(4));
        let board_blocks = geometry.squares() * channels / SIMD_BLOCK;
        Self {
            geometry,
            layers,
            empty_board: SimdBlock::split(&empty_board),
            vector_stem,
            entries: Vec::new(),
            heads: PlayHeads::new(model),
            bytes: vec![0; geometry.squares() * most_inputs + BYTE_BLOCK],
            conv_scratch: vec![0; conv::scratch_bytes((geometry.rows, geometry.cols), most_inputs)],
            mean: vec![0.0; channels],
            bias: vec![SimdBlock::default(); channels / SIMD_BLOCK],
            sums: vec![SimdBlock::default(); board_blocks],
            trunk: vec![SimdBlock::default(); board_blocks],
            branch: vec![SimdBlock::default(); board_blocks],
        }
    }

    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// Appends an output for each position.
    ///
    /// # Safety
    /// The CPU must have `V`'s instruction set.
    #[inline(always)]
    pub unsafe fn evaluate<V: Lanes>(&mut self, batch: &Batch, outputs: &mut NetworkOutputs) {
        for position in batch.iter() {
            self.unpack(&position.planes[..self.geometry.flags_start()]);
            if let Some(stem) = &self.vector_stem {
                self.mean.fill(0.0);
                stem.add_product(position, &mut self.mean, &mut self.entries);
                for (bias, sums) in self.layers[0].bias.iter_mut().zip(self.mean.as_chunks().0) {
                    bias.0 = *sums;
                }
            }
            self.trunk.copy_from_slice(&self.empty_board);
            let mut step = 1.0;
            // One loop for all layers, so that the convolution is inlined once.
            for (index, layer) in self.layers.iter().enumerate() {
                // SAFETY: the caller has the instruction set.
                unsafe { layer.conv.apply::<V>(&self.bytes, &mut self.conv_scratch, &mut self.sums) };
                let (largest, activations) = match &layer.destination {
                    Destination::Trunk => {
                        let largest =
                            activate::<true>(&layer.conv, &layer.bias, step, &self.sums, &mut self.trunk);
                        (largest, &self.trunk)
                    }
                    Destination::Branch { pool } => {
                        global_pool(flatten(&self.trunk), &mut self.mean);
                        layer.pooled_bias(pool, &self.mean, &mut self.bias);
                        let largest =
                            activate::<false>(&layer.conv, &self.bias, step, &self.sums, &mut self.branch);
                        (largest, &self.branch)
                    }
                };
                if index + 1 < self.layers.len() {
                    step = quantise(flatten(activations), largest, &mut self.bytes);
                }
            }
            self.heads.push_output(flatten(&self.trunk), position.legal, outputs);
        }
    }

    /// Bit planes to bytes of 0 and 1.
    #[inline(always)]
    fn unpack(&mut self, planes: &[u64]) {
        const SQUARES_AT_ONCE: usize = 32;
        let groups = self.geometry.planes.div_ceil(4);
        let plane_words = self.geometry.plane_words();
        let lanes = &mut self.bytes.as_chunks_mut::<4>().0[..self.geometry.squares() * groups];
        for (part, lanes) in lanes.chunks_mut(SQUARES_AT_ONCE * groups).enumerate() {
            for (group, planes) in planes.chunks(4 * plane_words).enumerate() {
                // Without a branch for each bit, so that the compiler can vectorise it.
                let mut packed = [0_u32; SQUARES_AT_ONCE];
                for (byte, words) in planes.chunks(plane_words).enumerate() {
                    let bits = (words[part / 2] >> (part % 2 * SQUARES_AT_ONCE)) as u32;
                    packed = array::from_fn(|square| packed[square] | (bits >> square & 1) << (8 * byte));
                }
                for (square_lanes, packed) in lanes.chunks_exact_mut(groups).zip(packed) {
                    square_lanes[group] = packed.to_le_bytes();
                }
            }
        }
    }
}

/// Scales a layer's sums, adds the bias and, if `ADD`, the output's old value, and applies ReLU.
/// Returns the largest result.
#[inline(always)]
fn activate<const ADD: bool>(
    conv: &QuantisedConv,
    bias: &[SimdBlock<f32>],
    step: f32,
    sums: &[SimdBlock<i32>],
    output: &mut [SimdBlock<f32>],
) -> f32 {
    let stride = bias.len();
    // Floats that are not negative order like their bits, and integer maxima vectorise.
    let mut largest = [0; SIMD_BLOCK];
    for (block, (scale, bias)) in conv.scales.iter().zip(bias).enumerate() {
        let scale = scale.0.map(|scale| scale * step);
        let bias = bias.0;
        for (sums, output) in sums.chunks_exact(stride).zip(output.chunks_exact_mut(stride)) {
            let sums = sums[block].0;
            let old = output[block].0;
            let bits: [i32; SIMD_BLOCK] = array::from_fn(|i| {
                let value = sums[i] as f32 * scale[i] + bias[i];
                (if ADD { value + old[i] } else { value }).to_bits().cast_signed().max(0)
            });
            largest = array::from_fn(|i| largest[i].max(bits[i]));
            output[block].0 = bits.map(|bits| f32::from_bits(bits.cast_unsigned()));
        }
    }
    f32::from_bits(largest.into_iter().fold(0, i32::max).cast_unsigned())
}

/// Maps 0..=`largest` onto 0..=[`MAX_ACTIVATION`]. Returns the quantisation step.
#[inline(always)]
fn quantise(values: &[f32], largest: f32, bytes: &mut [u8]) -> f32 {
    // Adding 2^23 leaves the nearest integer in the low bits of the mantissa.
    const ROUND: f32 = 8_388_608.0;
    let largest = largest.max(1e-20);
    let scale = f32::from(MAX_ACTIVATION) / largest;
    for (byte, value) in bytes.iter_mut().zip(values) {
        *byte = (value * scale + ROUND).to_bits() as u8;
    }
    largest / f32::from(MAX_ACTIVATION)
}
