//! The ResNet's forward pass, which inference and training share.

use spar_encoding::Encoded;

use super::{conv::Forward, layers::Filters, tiling::Tiling};
use crate::{
    Architecture, FloatKernel, Layer, Shape,
    backends::{
        SIMD_BLOCK,
        float::{buffer::Buffer, dense::Dense, rows::Entry, vector_stem::VectorStem},
    },
};

/// Boards go through a layer together until they have about this many tiles. Fewer would read the filters more
/// often, and more would outgrow the caches.
const TILES_AT_ONCE: usize = 16;
/// Products in bf16 are so short that loading and storing their sums would otherwise take longer.
const BF16_TILES_AT_ONCE: usize = 32;

pub(super) struct Block {
    /// Gives the first convolution's bias, from the global pooling of its input.
    pub pool: Dense,
    pub filters: [Filters; 2],
    /// The second convolution's: `[boards at once, channels]`.
    bias: Vec<f32>,
}

pub(super) struct Tower {
    pub kernel: FloatKernel,
    pub shape: Shape,
    pub tiling: Tiling,
    stem: Filters,
    /// Adds the flags and the scalars to the stem's bias.
    pub vector_stem: VectorStem,
    /// `[channels]`
    stem_bias: Vec<f32>,
    /// The position embedding, as a board.
    embedding: Vec<f32>,
    pub blocks: Vec<Block>,
}

/// One thread's working memory for the boards that go through a layer together.
pub(super) struct Scratch {
    pub points: Buffer,
    /// The stem's input.
    pub planes: Buffer,
    /// `[boards, channels]`
    pub means: Buffer,
    pub biases: Buffer,
    pub entries: Vec<Entry>,
}

impl Tower {
    /// A tower without weights.
    pub fn new(shape: Shape, kernel: FloatKernel) -> Self {
        assert_eq!(shape.architecture, Architecture::ResNet);
        let Shape { geometry, channels, .. } = shape;
        let block = |_| Block {
            pool: Dense::new(kernel, &[0.0], &[0.0]),
            filters: [(); 2].map(|()| Filters::unset(shape, channels, kernel)),
            bias: Vec::new(),
        };
        Self {
            kernel,
            shape,
            tiling: Tiling::new(geometry),
            stem: Filters::unset(shape, shape.board_inputs(), kernel),
            vector_stem: VectorStem::new(shape, kernel),
            stem_bias: Vec::new(),
            embedding: Vec::new(),
            blocks: (0..shape.blocks).map(block).collect(),
        }
    }

    /// Takes a flat vector of weights.
    pub fn set(&mut self, weights: &[f32]) {
        let kernel = self.kernel;
        let boards = self.boards_at_once();
        let layout = self.shape.layout();
        let layer = |layer| layout.of(layer).map(|range| &weights[range]);
        self.stem.set(kernel, layer(Layer::Stem)[0], false);
        self.stem_bias = layer(Layer::Stem)[1].to_vec();
        self.vector_stem.set(layer(Layer::VectorStem)[0]);
        self.embedding = layer(Layer::PositionEmbedding)[0].to_vec();
        self.embedding.resize(self.board(), 0.0);
        for (index, block) in self.blocks.iter_mut().enumerate() {
            let [first, second] = [Layer::BlockIn(index), Layer::BlockOut(index)].map(layer);
            block.pool = Dense::new(kernel, layer(Layer::Pool(index))[0], first[1]);
            block.filters[0].set(kernel, first[0], false);
            block.filters[1].set(kernel, second[0], false);
            block.bias = second[1].repeat(boards);
        }
    }

    pub fn boards_at_once(&self) -> usize {
        let tiles = if self.kernel.convolves_in_bf16() { BF16_TILES_AT_ONCE } else { TILES_AT_ONCE };
        tiles.div_ceil(self.tiling.tiles.len())
    }

    /// The floats in one of its boards.
    pub fn board(&self) -> usize {
        self.tiling.board(self.shape.channels)
    }

    pub fn scratch(&self) -> Scratch {
        let boards = self.boards_at_once();
        let channels = self.shape.channels;
        let planes = self.shape.board_inputs();
        Scratch {
            points: Buffer::zeros(self.tiling.scratch(boards, channels.max(planes))),
            planes: Buffer::zeros(boards * self.tiling.board(planes)),
            means: Buffer::zeros(boards * channels),
            biases: Buffer::zeros(boards * channels),
            entries: Vec::new(),
        }
    }

    /// Writes the stem's input into `boards`, and returns the part that it filled.
    pub fn unpack<'a, 'b>(
        &self,
        positions: impl Iterator<Item = Encoded<'b>>,
        boards: &'a mut [f32],
    ) -> &'a [f32] {
        let width = self.shape.board_inputs().next_multiple_of(SIMD_BLOCK);
        let size = self.tiling.board(self.shape.board_inputs());
        let mut filled = 0;
        for (position, board) in positions.zip(boards.chunks_exact_mut(size)) {
            board.fill(0.0);
            self.shape.write_board(position.planes, board, width);
            filled += size;
        }
        &boards[..filled]
    }

    /// Fills `trunk`, which has a board for each position.
    pub fn stem<'a>(
        &self,
        positions: impl Iterator<Item = Encoded<'a>> + Clone,
        trunk: &mut [f32],
        scratch: &mut Scratch,
    ) {
        for board in trunk.chunks_exact_mut(self.board()) {
            board.copy_from_slice(&self.embedding);
        }
        for (position, bias) in positions.clone().zip(scratch.biases.chunks_exact_mut(self.shape.channels)) {
            bias.copy_from_slice(&self.stem_bias);
            self.vector_stem.add_product(position, bias, &mut scratch.entries);
        }
        let input = self.unpack(positions, &mut scratch.planes);
        self.convolve(&self.stem, &scratch.biases, input, trunk, true, &mut scratch.points);
    }

    /// The mean over each board's squares: `[boards, channels]`.
    pub fn global_pool<'a>(&self, boards: &[f32], means: &'a mut [f32]) -> &'a [f32] {
        let board = self.board();
        let channels = self.shape.channels;
        for (board, mean) in boards.chunks_exact(board).zip(means.chunks_exact_mut(channels)) {
            self.kernel.global_pool(&board[..board.len() - channels], mean);
        }
        &means[..boards.len() / board * channels]
    }

    /// Runs a block on `trunk` in place. `branch` gets what lies between its convolutions.
    pub fn block(&self, block: &Block, trunk: &mut [f32], branch: &mut [f32], scratch: &mut Scratch) {
        let means = self.global_pool(trunk, &mut scratch.means);
        block.pool.forward(means, &mut scratch.biases[..means.len()]);
        self.convolve(&block.filters[0], &scratch.biases, trunk, branch, false, &mut scratch.points);
        self.convolve(&block.filters[1], &block.bias, branch, trunk, true, &mut scratch.points);
    }

    fn convolve(
        &self,
        filters: &Filters,
        bias: &[f32],
        input: &[f32],
        output: &mut [f32],
        add: bool,
        scratch: &mut [f32],
    ) {
        let tiling = &self.tiling;
        let filters = &filters.points;
        let outputs = self.shape.channels;
        let bias = &bias[..output.len() / self.board() * outputs];
        self.kernel.forward(Forward { tiling, filters, outputs, bias, input, output, add, scratch });
    }
}
