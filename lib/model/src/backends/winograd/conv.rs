//! A 3x3 convolution with ReLU, and its gradients, on tiles of side `N` and with operands of type `P`.
#![allow(unsafe_code)]
#![allow(clippy::needless_range_loop, reason = "closures would not inherit the instruction set")]

use super::{
    tiling::{Tile, Tiling},
    transform,
};
use crate::backends::{
    SIMD_BLOCK,
    float::{
        matmul::RawProduct,
        precision::Operands,
        simd::{Floats, MulAdd},
    },
};

/// One layer's work on a few boards. Inputs are padded to whole SIMD blocks, and `outputs` is a whole number of them.
pub(crate) struct Forward<'a> {
    pub tiling: &'a Tiling,
    /// `[points, inputs, outputs]`, as operands whose lanes hold neighbouring inputs.
    pub filters: &'a [f32],
    pub outputs: usize,
    /// `[boards, outputs]`
    pub bias: &'a [f32],
    pub input: &'a [f32],
    /// If `add`, the result is added to what is here, before ReLU.
    pub output: &'a mut [f32],
    pub add: bool,
    pub scratch: &'a mut [f32],
}

/// The backward pass of a [`Forward`].
pub(crate) struct Backward<'a> {
    pub tiling: &'a Tiling,
    pub outputs: usize,
    pub input: &'a [f32],
    pub output: &'a [f32],
    /// The gradient after ReLU, which is replaced by that before it.
    pub output_gradient: &'a mut [f32],
    /// Added to: `[points, inputs, outputs]`.
    pub filter_gradient: &'a mut [f32],
    /// Replaced: `[boards, outputs]`.
    pub bias_gradient: &'a mut [f32],
    /// The filters as `[points, outputs, inputs]`, and the input's gradient, which is added to. The stem has none.
    pub to_input: Option<(&'a [f32], &'a mut [f32])>,
    pub scratch: &'a mut [f32],
}

/// One job's sizes, checked against its buffers. The scratch is `[tiles of all boards, points + 1, lanes]`, twice.
#[derive(Clone, Copy)]
struct ScratchLayout<'a, const N: usize> {
    tiling: &'a Tiling,
    boards: usize,
    /// The inputs, padded.
    width: usize,
    lanes: usize,
}

impl<'a, const N: usize> ScratchLayout<'a, N> {
    #[inline(always)]
    fn checked(
        tiling: &'a Tiling,
        inputs: usize,
        outputs: usize,
        [bias, input, output, scratch]: [usize; 4],
    ) -> Self {
        let boards = bias / outputs;
        let width = inputs.next_multiple_of(SIMD_BLOCK);
        assert!(outputs.is_multiple_of(SIMD_BLOCK) && scratch >= tiling.scratch(boards, width.max(outputs)));
        assert!(input == boards * tiling.board(inputs) && output == boards * tiling.board(outputs));
        Self { tiling, boards, width, lanes: width.max(outputs) }
    }

    #[inline(always)]
    fn tile_stride(&self) -> usize {
        (N * N + 1) * self.lanes
    }

    #[inline(always)]
    fn tiles(&self) -> usize {
        self.boards * self.tiling.tiles.len()
    }

    /// Each tile's number in the scratch, its board and its squares.
    #[inline(always)]
    fn each_tile(&self) -> impl Iterator<Item = (usize, (usize, &'a Tile))> + use<'a, N> {
        let tiles = &self.tiling.tiles;
        (0..self.boards).flat_map(move |board| tiles.iter().map(move |tile| (board, tile))).enumerate()
    }

    /// Transforms the input into `points`. A lane holds neighbouring tiles if `BY_TILE`, and else neighbouring channels.
    #[inline(always)]
    unsafe fn transform_input<P: Operands, const BY_TILE: bool>(&self, input: &[f32], points: *mut f32) {
        let Self { width, lanes, .. } = *self;
        for (tile, (board, squares)) in self.each_tile() {
            let offset = (if BY_TILE { tile / P::PER_LANE } else { tile }) * self.tile_stride();
            for channel in (0..width).step_by(P::LANES) {
                // SAFETY: the layout was checked, and a tile's squares lie within a board.
                unsafe {
                    let from = input.as_ptr().add(board * self.tiling.board(width) + channel);
                    let mut rows = [[P::Floats::splat(0.0); 6]; 6];
                    for y in 0..N {
                        for x in 0..N {
                            rows[y][x] = P::Floats::load(from.add(usize::from(squares[y][x]) * width));
                        }
                        rows[y] = transform::input::<_, N>(rows[y]);
                    }
                    for x in 0..N {
                        let line = transform::input::<_, N>(column(&rows, x));
                        for y in 0..N {
                            let to = points.add(offset + (y * N + x) * lanes);
                            if BY_TILE {
                                P::store_among_rows(line[y], to.add(channel), tile % P::PER_LANE == 0);
                            } else {
                                P::store_in_row(line[y], to, channel);
                            }
                        }
                    }
                }
            }
        }
    }

    /// One row of a tile's points.
    #[inline(always)]
    unsafe fn row<V: Floats>(&self, points: *const f32, y: usize) -> [V; 6] {
        // SAFETY: the caller points at a tile.
        unsafe {
            let mut row = [V::splat(0.0); 6];
            for x in 0..N {
                row[x] = V::load(points.add((y * N + x) * self.lanes));
            }
            row
        }
    }

    /// Multiplies one point of every tile by its filters, which are `[points, depth, width]`.
    #[inline(always)]
    unsafe fn multiply_by_filters<P: Operands>(
        &self,
        point: usize,
        [tiles, result]: [*mut f32; 2],
        filters: &[f32],
        [depth, width]: [usize; 2],
    ) {
        // SAFETY: the caller points at two scratches of this layout, and `filters` has the size that it says.
        unsafe {
            let right = filters.as_ptr().add(point * depth * width);
            let product = RawProduct {
                left: tiles.add(point * self.lanes),
                left_strides: [self.tile_stride(), 1],
                right,
                right_stride: width,
                result: result.add(point * self.lanes),
                result_stride: self.tile_stride(),
                rows: self.tiles(),
                depth,
                width,
                add: false,
                next: (right.add(depth * width), depth * width),
            };
            product.run::<P>();
        }
    }
}

#[inline(always)]
fn column<V: Copy, const ROWS: usize, const COLS: usize>(rows: &[[V; COLS]; ROWS], x: usize) -> [V; ROWS] {
    let mut column = [rows[0][x]; ROWS];
    for y in 1..ROWS {
        column[y] = rows[y][x];
    }
    column
}

/// # Safety
/// The CPU must have `P`'s instruction set.
#[inline(always)]
pub(crate) unsafe fn forward<P: Operands>(job: Forward<'_>) {
    // SAFETY: as for the caller.
    unsafe {
        if job.tiling.side == 5 { forward_on_tiles::<P, 5>(job) } else { forward_on_tiles::<P, 6>(job) }
    }
}

#[inline(always)]
unsafe fn forward_on_tiles<P: Operands, const N: usize>(job: Forward<'_>) {
    let Forward { tiling, filters, outputs, bias, input, output, add, scratch } = job;
    let depth = filters.len() / (N * N) / outputs;
    let sizes = [bias.len(), input.len(), output.len(), scratch.len()];
    let layout = ScratchLayout::<N>::checked(tiling, depth * P::PER_LANE, outputs, sizes);
    let products = scratch.as_mut_ptr();
    // SAFETY: the layout was checked, and a tile's squares lie within a board.
    unsafe {
        // Each point's products replace the inputs of the point before, which are still in the cache.
        let points = products.add(layout.lanes);
        layout.transform_input::<P, false>(input, points);
        for point in 0..N * N {
            layout.multiply_by_filters::<P>(point, [points, products], filters, [depth, outputs]);
        }
        // Adding -0 changes no float, so the compiler leaves it out.
        let no_bias = P::Floats::splat(-0.0);
        for (tile, (board, squares)) in layout.each_tile() {
            for channel in (0..outputs).step_by(P::LANES) {
                let from = products.add(tile * layout.tile_stride() + channel);
                let to = output.as_mut_ptr().add(board * tiling.board(outputs) + channel);
                let bias = P::Floats::load(bias.as_ptr().add(board * outputs + channel));
                let mut rows = [[no_bias; 4]; 6];
                for y in 0..N {
                    rows[y] = transform::output::<_, N>(layout.row(from, y), no_bias);
                }
                for x in 0..N - 2 {
                    let line = transform::output::<_, N>(column(&rows, x), bias);
                    for y in 0..N - 2 {
                        let to = to.add(usize::from(squares[y + 1][x + 1]) * outputs);
                        let sum = if add { line[y].add(P::Floats::load(to)) } else { line[y] };
                        sum.gated(sum).store(to);
                    }
                }
            }
        }
    }
    for board in output.chunks_exact_mut(tiling.board(outputs)) {
        board[tiling.squares * outputs..].fill(0.0);
    }
}

/// # Safety
/// The CPU must have `P`'s instruction set.
#[inline(always)]
pub(crate) unsafe fn backward<P: Operands>(job: Backward<'_>) {
    // SAFETY: as for the caller.
    unsafe {
        if job.tiling.side == 5 { backward_on_tiles::<P, 5>(job) } else { backward_on_tiles::<P, 6>(job) }
    }
}

#[inline(always)]
unsafe fn backward_on_tiles<P: Operands, const N: usize>(job: Backward<'_>) {
    let Backward {
        tiling,
        outputs,
        input,
        output,
        output_gradient,
        filter_gradient,
        bias_gradient,
        to_input,
        scratch,
    } = job;
    let inputs = filter_gradient.len() / (N * N) / outputs;
    let sizes = [bias_gradient.len(), input.len(), output.len(), scratch.len()];
    let layout = ScratchLayout::<N>::checked(tiling, inputs, outputs, sizes);
    let ScratchLayout { width, lanes, .. } = layout;
    let stride = layout.tile_stride();
    assert!(output_gradient.len() == output.len());
    assert!(to_input.as_ref().is_none_or(|(filters, gradient)| {
        (filters.len() * P::PER_LANE, gradient.len(), inputs) == (filter_gradient.len(), input.len(), width)
    }));
    bias_gradient.fill(0.0);
    // SAFETY: the layout was checked, and a tile's squares lie within a board.
    unsafe {
        // The filters' gradient sums over tiles, and the input's over channels. Where operands share a lane, the output's
        // gradient is therefore needed in two layouts.
        let is_paired = P::PER_LANE > 1;
        let tile_rows = layout.tiles().div_ceil(P::PER_LANE);
        let inputs_by_tile = scratch.as_mut_ptr();
        let gradients_by_tile = inputs_by_tile.add(tile_rows * stride);
        let input_products =
            if is_paired { gradients_by_tile.add(tile_rows * stride) } else { inputs_by_tile };
        let gradients_by_channel = if is_paired { input_products.add(lanes) } else { gradients_by_tile };

        let zero = P::Floats::splat(0.0);
        for (tile, (board, squares)) in layout.each_tile() {
            for channel in (0..outputs).step_by(P::LANES) {
                let start = board * tiling.board(outputs) + channel;
                let bias = bias_gradient.as_mut_ptr().add(board * outputs + channel);
                let mut total = P::Floats::load(bias);
                let mut rows = [[zero; 6]; 4];
                for y in 0..N - 2 {
                    let mut row = [zero; 4];
                    for x in 0..N - 2 {
                        let at = start + usize::from(squares[y + 1][x + 1]) * outputs;
                        let gradient = output_gradient.as_mut_ptr().add(at);
                        row[x] = P::Floats::load(gradient).gated(P::Floats::load(output.as_ptr().add(at)));
                        row[x].store(gradient);
                    }
                    total = total.add(row[0].add(row[1]).add(row[2].add(row[3])));
                    rows[y] = transform::output_gradient::<_, N>(row);
                }
                total.store(bias);
                for x in 0..N {
                    let line = transform::output_gradient::<_, N>(column(&rows, x));
                    for y in 0..N {
                        let point = (y * N + x) * lanes;
                        let by_tile = gradients_by_tile.add(tile / P::PER_LANE * stride + point + channel);
                        P::store_among_rows(line[y], by_tile, tile % P::PER_LANE == 0);
                        if is_paired {
                            P::store_in_row(
                                line[y],
                                gradients_by_channel.add(tile * stride + point),
                                channel,
                            );
                        }
                    }
                }
            }
        }
        layout.transform_input::<P, true>(input, inputs_by_tile);
        for point in 0..N * N {
            let for_filters = RawProduct {
                left: inputs_by_tile.add(point * lanes),
                left_strides: [1, stride],
                right: gradients_by_tile.add(point * lanes),
                right_stride: stride,
                result: filter_gradient.as_mut_ptr().add(point * inputs * outputs),
                result_stride: outputs,
                rows: inputs,
                depth: tile_rows,
                width: outputs,
                add: true,
                next: (filter_gradient.as_ptr().add((point + 1) * inputs * outputs), inputs * outputs),
            };
            for_filters.run::<P>();
            if let Some((filters, _)) = &to_input {
                let size = [outputs / P::PER_LANE, inputs];
                layout.multiply_by_filters::<P>(point, [gradients_by_channel, input_products], filters, size);
            }
        }
        let Some((_, input_gradient)) = to_input else { return };
        for (tile, (board, squares)) in layout.each_tile() {
            for channel in (0..inputs).step_by(P::LANES) {
                let from = input_products.add(tile * stride + channel);
                let to = input_gradient.as_mut_ptr().add(board * tiling.board(inputs) + channel);
                let mut rows = [[zero; 6]; 6];
                for y in 0..N {
                    rows[y] = transform::input_gradient::<_, N>(layout.row(from, y));
                }
                for x in 0..N {
                    let line = transform::input_gradient::<_, N>(column(&rows, x));
                    for y in 0..N {
                        let to = to.add(usize::from(squares[y][x]) * inputs);
                        line[y].add(P::Floats::load(to)).store(to);
                    }
                }
            }
        }
    }
}
