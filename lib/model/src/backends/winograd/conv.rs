//! A 3x3 convolution with ReLU, and its gradients, on tiles of 4x4 squares.
//!
//! A *board* is `[squares + 1, channels]`. Every square beyond its edge is mapped to the spare last row, so the
//! loops have no branches. That row is zero in activations, and means nothing in gradients.
#![allow(unsafe_code)]
#![allow(clippy::needless_range_loop, reason = "closures would not inherit the instruction set")]

use spar_encoding::Geometry;

use super::transform::{self, POINTS};
use crate::backends::{
    SIMD_BLOCK,
    float::{matmul::RawProduct, simd::Floats},
};

/// The tiles that cover a board.
pub(crate) struct Tiling {
    squares: usize,
    /// The 6x6 squares that each tile reads. It writes the inner 4x4.
    tiles: Vec<[[u16; 6]; 6]>,
}

impl Tiling {
    pub fn new(Geometry { rows, cols, .. }: Geometry) -> Self {
        let square = |row: usize, col: usize| {
            let is_on_board = (1..=rows).contains(&row) && (1..=cols).contains(&col);
            (if is_on_board { (row - 1) * cols + col - 1 } else { rows * cols }) as u16
        };
        let corners = (0..rows).step_by(4).flat_map(|top| (0..cols).step_by(4).map(move |left| (top, left)));
        let tile = |(top, left)| std::array::from_fn(|y| std::array::from_fn(|x| square(top + y, left + x)));
        Self { squares: rows * cols, tiles: corners.map(tile).collect() }
    }

    pub fn tiles(&self) -> usize {
        self.tiles.len()
    }

    /// The floats in a board.
    pub fn board(&self, channels: usize) -> usize {
        (self.squares + 1) * channels.next_multiple_of(SIMD_BLOCK)
    }

    /// The scratch floats that either direction needs for so many boards, of at most so many channels.
    pub fn scratch(&self, boards: usize, channels: usize) -> usize {
        2 * boards * self.tiles() * (POINTS + 1) * channels.next_multiple_of(SIMD_BLOCK)
    }
}

/// One layer's work on a few boards. Inputs are padded to whole SIMD blocks, and `outputs` is a whole number of them.
pub(crate) struct Forward<'a> {
    pub tiling: &'a Tiling,
    /// `[POINTS, inputs, outputs]`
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
    /// Added to: `[POINTS, inputs, outputs]`.
    pub filter_gradient: &'a mut [f32],
    /// Replaced: `[boards, outputs]`.
    pub bias_gradient: &'a mut [f32],
    /// The filters as `[POINTS, outputs, inputs]`, and the input's gradient, which is added to. The stem has none.
    pub to_input: Option<(&'a [f32], &'a mut [f32])>,
    pub scratch: &'a mut [f32],
}

/// One job's sizes, checked against its buffers. The scratch is `[tiles of all boards, POINTS + 1, lanes]`.
#[derive(Clone, Copy)]
struct ScratchLayout<'a> {
    tiling: &'a Tiling,
    boards: usize,
    inputs: usize,
    /// `inputs`, padded.
    width: usize,
    lanes: usize,
}

impl<'a> ScratchLayout<'a> {
    #[inline(always)]
    fn checked(
        tiling: &'a Tiling,
        outputs: usize,
        [filters, bias, input, output, scratch]: [usize; 5],
    ) -> Self {
        let boards = bias / outputs;
        let inputs = filters / POINTS / outputs;
        let width = inputs.next_multiple_of(SIMD_BLOCK);
        assert!(outputs.is_multiple_of(SIMD_BLOCK) && scratch >= tiling.scratch(boards, width.max(outputs)));
        assert!(input == boards * tiling.board(inputs) && output == boards * tiling.board(outputs));
        Self { tiling, boards, inputs, width, lanes: width.max(outputs) }
    }

    #[inline(always)]
    fn tile_stride(&self) -> usize {
        (POINTS + 1) * self.lanes
    }

    #[inline(always)]
    fn tiles(&self) -> usize {
        self.boards * self.tiling.tiles()
    }

    /// Each tile's board, squares, and offset in the scratch.
    #[inline(always)]
    fn each_tile(&self) -> impl Iterator<Item = (usize, &'a [[u16; 6]; 6], usize)> + use<'a> {
        let tiles = &self.tiling.tiles;
        let stride = self.tile_stride();
        let boards = (0..self.boards).flat_map(move |board| tiles.iter().map(move |tile| (board, tile)));
        boards.enumerate().map(move |(index, (board, tile))| (board, tile, index * stride))
    }

    /// Transforms the input into `points`.
    #[inline(always)]
    unsafe fn transform_input<V: Floats>(&self, input: &[f32], points: *mut f32) {
        let Self { width, lanes, .. } = *self;
        for (board, squares, offset) in self.each_tile() {
            for channel in (0..width).step_by(V::LANES) {
                // SAFETY: the layout was checked, and a tile's squares lie within a board.
                unsafe {
                    let from = input.as_ptr().add(board * self.tiling.board(width) + channel);
                    let mut rows = [[V::splat(0.0); 6]; 6];
                    for y in 0..6 {
                        for x in 0..6 {
                            rows[y][x] = V::load(from.add(usize::from(squares[y][x]) * width));
                        }
                        rows[y] = transform::input(rows[y]);
                    }
                    for x in 0..6 {
                        let line = transform::input(column(&rows, x));
                        for y in 0..6 {
                            line[y].store(points.add(offset + (y * 6 + x) * lanes + channel));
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
            for x in 0..6 {
                row[x] = V::load(points.add((y * 6 + x) * self.lanes));
            }
            row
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
/// The CPU must have `V`'s instruction set.
#[inline(always)]
pub(crate) unsafe fn forward<V: Floats>(job: Forward<'_>) {
    let Forward { tiling, filters, outputs, bias, input, output, add, scratch } = job;
    let layout = ScratchLayout::checked(
        tiling,
        outputs,
        [filters.len(), bias.len(), input.len(), output.len(), scratch.len()],
    );
    let ScratchLayout { inputs, lanes, .. } = layout;
    let points = scratch.as_mut_ptr();
    // SAFETY: the layout was checked, and a tile's squares lie within a board.
    unsafe {
        // Each point's products replace the inputs of the point before, which are still in the cache.
        layout.transform_input::<V>(input, points.add(lanes));
        for point in 0..POINTS {
            let product = RawProduct {
                left: points.add((point + 1) * lanes),
                left_strides: [layout.tile_stride(), 1],
                right: filters.as_ptr().add(point * inputs * outputs),
                right_stride: outputs,
                result: points.add(point * lanes),
                result_stride: layout.tile_stride(),
                rows: layout.tiles(),
                depth: inputs,
                width: outputs,
                add: false,
                next: (filters.as_ptr().add((point + 1) * inputs * outputs), inputs * outputs),
            };
            product.run::<V>();
        }
        for (board, squares, offset) in layout.each_tile() {
            for channel in (0..outputs).step_by(V::LANES) {
                let to = output.as_mut_ptr().add(board * tiling.board(outputs) + channel);
                let bias = V::load(bias.as_ptr().add(board * outputs + channel));
                let mut rows = [[bias; 4]; 6];
                for y in 0..6 {
                    rows[y] = transform::output(layout.row::<V>(points.add(offset + channel), y));
                }
                for x in 0..4 {
                    let mut line = column(&rows, x);
                    // The point at 1 counts once towards every output.
                    line[1] = line[1].add(bias);
                    let line = transform::output(line);
                    for y in 0..4 {
                        let to = to.add(usize::from(squares[y + 1][x + 1]) * outputs);
                        let sum = if add { line[y].add(V::load(to)) } else { line[y] };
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
/// The CPU must have `V`'s instruction set.
#[inline(always)]
pub(crate) unsafe fn backward<V: Floats>(job: Backward<'_>) {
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
    let sizes = [filter_gradient.len(), bias_gradient.len(), input.len(), output.len(), scratch.len()];
    let layout = ScratchLayout::checked(tiling, outputs, sizes);
    let ScratchLayout { inputs, width, lanes, .. } = layout;
    let stride = layout.tile_stride();
    assert!(output_gradient.len() == output.len());
    assert!(to_input.as_ref().is_none_or(|(filters, gradient)| {
        (filters.len(), gradient.len(), inputs) == (filter_gradient.len(), input.len(), width)
    }));
    bias_gradient.fill(0.0);
    // SAFETY: the layout was checked, and a tile's squares lie within a board.
    unsafe {
        let points = scratch.as_mut_ptr();
        let gradients = points.add(layout.tiles() * stride);
        for (board, squares, offset) in layout.each_tile() {
            for channel in (0..outputs).step_by(V::LANES) {
                let start = board * tiling.board(outputs) + channel;
                let mut rows = [[V::splat(0.0); 6]; 4];
                for y in 0..4 {
                    let mut row = [V::splat(0.0); 4];
                    for x in 0..4 {
                        let at = start + usize::from(squares[y + 1][x + 1]) * outputs;
                        let gradient = output_gradient.as_mut_ptr().add(at);
                        row[x] = V::load(gradient).gated(V::load(output.as_ptr().add(at)));
                        row[x].store(gradient);
                    }
                    rows[y] = transform::output_gradient(row);
                }
                for x in 0..6 {
                    let line = transform::output_gradient(column(&rows, x));
                    for y in 0..6 {
                        line[y].store(gradients.add(offset + (y * 6 + x) * lanes + channel));
                    }
                }
                // The point at (1, 1) is the sum over the tile.
                let bias = bias_gradient.as_mut_ptr().add(board * outputs + channel);
                V::load(bias).add(V::load(gradients.add(offset + 7 * lanes + channel))).store(bias);
            }
        }
        layout.transform_input::<V>(input, points);
        for point in 0..POINTS {
            let points = points.add(point * lanes);
            let gradients = gradients.add(point * lanes);
            let for_filters = RawProduct {
                left: points,
                left_strides: [1, stride],
                right: gradients,
                right_stride: stride,
                result: filter_gradient.as_mut_ptr().add(point * inputs * outputs),
                result_stride: outputs,
                rows: inputs,
                depth: layout.tiles(),
                width: outputs,
                add: true,
                next: (filter_gradient.as_ptr().add((point + 1) * inputs * outputs), inputs * outputs),
            };
            for_filters.run::<V>();
            if let Some((filters, _)) = &to_input {
                let for_input = RawProduct {
                    left: gradients,
                    left_strides: [stride, 1],
                    right: filters.as_ptr().add(point * inputs * outputs),
                    right_stride: inputs,
                    result: points,
                    result_stride: stride,
                    rows: layout.tiles(),
                    depth: outputs,
                    width: inputs,
                    add: false,
                    next: (filters.as_ptr().add((point + 1) * inputs * outputs), inputs * outputs),
                };
                for_input.run::<V>();
            }
        }
        let Some((_, input_gradient)) = to_input else { return };
        for (board, squares, offset) in layout.each_tile() {
            for channel in (0..inputs).step_by(V::LANES) {
                let to = input_gradient.as_mut_ptr().add(board * tiling.board(inputs) + channel);
                let mut rows = [[V::splat(0.0); 6]; 6];
                for y in 0..6 {
                    rows[y] = transform::input_gradient(layout.row::<V>(points.add(offset + channel), y));
                }
                for x in 0..6 {
                    let line = transform::input_gradient(column(&rows, x));
                    for y in 0..6 {
                        let to = to.add(usize::from(squares[y][x]) * inputs);
                        line[y].add(V::load(to)).store(to);
                    }
                }
            }
        }
    }
}
