//! The sizes of a network, and the names and order of its parameters.

use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};
use spar_encoding::Geometry;

/// Everything that fixes the number of weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// The game's board, planes and actions.
    pub geometry: Geometry,
    /// Residual blocks, of two convolutions each.
    pub blocks: usize,
    /// Channels in the tower; a multiple of 16.
    pub channels: usize,
    /// Units in the hidden layer of the value head.
    pub value_units: usize,
}

/// A layer: a weight and, unless it says otherwise, a bias.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// The input planes, then a plane of ones that shows where the board ends: `[channels, planes + 1, 3, 3]`.
    Stem,
    /// The first convolution of a block: `[channels, channels, 3, 3]`.
    BlockIn(usize),
    /// The second, whose output is added to the block's input: `[channels, channels, 3, 3]`.
    BlockOut(usize),
    /// Added to the stem's output, so that the tower knows which square is which: `[squares, channels]`. No bias.
    Squares,
    /// From the mean of a block's input to an addition to its first bias, so that every square sees the whole
    /// board: `[channels, channels]`. No bias.
    Pool(usize),
    /// Each square's logits: `[action_planes, channels]`.
    Policy,
    /// Each square's final owner, before tanh: `[1, channels]`. Only training uses it.
    Ownership,
    /// The logits of the next position's policy: `[action_planes, channels]`. Only training uses it.
    Reply,
    /// From the mean over the squares: `[value_units, channels]`.
    Hidden,
    /// The value before tanh, then the logits of the extra actions: `[1 + extra_actions, value_units]`.
    Value,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stem => f.write_str("stem"),
            Self::BlockIn(block) => write!(f, "blocks.{block}.conv1"),
            Self::BlockOut(block) => write!(f, "blocks.{block}.conv2"),
            Self::Squares => f.write_str("squares"),
            Self::Pool(block) => write!(f, "blocks.{block}.pool"),
            Self::Reply => f.write_str("reply"),
            Self::Policy => f.write_str("policy"),
            Self::Ownership => f.write_str("ownership"),
            Self::Hidden => f.write_str("hidden"),
            Self::Value => f.write_str("value"),
        }
    }
}

/// One tensor, and its place in the flat vector of all weights.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// The layer that it belongs to.
    pub layer: Layer,
    /// Its dimensions, outputs first. A bias has one.
    pub dims: Vec<usize>,
    /// Where it lies in the flat vector.
    pub range: Range<usize>,
}

impl Parameter {
    /// Whether it is a bias.
    pub fn is_bias(&self) -> bool {
        self.dims.len() == 1
    }

    /// Its name in a file, such as `blocks.0.conv1.weight`.
    pub fn name(&self) -> String {
        format!("{}.{}", self.layer, if self.is_bias() { "bias" } else { "weight" })
    }
}

/// Finds layers in the flat vector.
pub(crate) struct Layout(Vec<Parameter>);

impl Layout {
    /// A layer's weight and its bias, which may be empty.
    pub fn of(&self, layer: Layer) -> [Range<usize>; 2] {
        let mut ranges = self.0.iter().filter(|parameter| parameter.layer == layer).map(|p| p.range.clone());
        [ranges.next().expect("the layer belongs to the shape"), ranges.next().unwrap_or(0..0)]
    }
}

impl Shape {
    /// The most blocks that spar supports.
    pub const MAX_BLOCKS: usize = 64;
    /// The most channels that spar supports.
    pub const MAX_CHANNELS: usize = 512;

    /// Whether the sizes are within spar's limits.
    pub(crate) fn is_supported(&self) -> bool {
        self.geometry.is_supported()
            && matches!(
                (self.blocks, self.channels, self.value_units),
                (1..=Self::MAX_BLOCKS, 16..=Self::MAX_CHANNELS, 1..=1024)
            )
            && self.channels.is_multiple_of(16)
    }

    /// Every tensor in the order of the flat vector: each layer's weight, then its bias.
    pub fn parameters(&self) -> Vec<Parameter> {
        let Self { geometry, blocks, channels, value_units } = *self;
        let tower = (0..blocks).flat_map(|block| [Layer::BlockIn(block), Layer::BlockOut(block)]);
        let layers = [(Layer::Stem, vec![channels, geometry.planes + 1, 3, 3])]
            .into_iter()
            .chain(tower.map(|layer| (layer, vec![channels, channels, 3, 3])))
            .chain([(Layer::Squares, vec![geometry.squares(), channels])])
            .chain((0..blocks).map(|block| (Layer::Pool(block), vec![channels, channels])))
            .chain([
                (Layer::Policy, vec![geometry.action_planes, channels]),
                (Layer::Ownership, vec![1, channels]),
                (Layer::Reply, vec![geometry.action_planes, channels]),
                (Layer::Hidden, vec![value_units, channels]),
                (Layer::Value, vec![1 + geometry.extra_actions, value_units]),
            ]);
        let mut end = 0;
        let place = |(layer, dims): (Layer, Vec<usize>)| {
            let start = end;
            end += dims.iter().product::<usize>();
            Parameter { layer, dims, range: start..end }
        };
        let tensors = |(layer, dims): (Layer, Vec<usize>)| {
            let bias = (!matches!(layer, Layer::Squares | Layer::Pool(_))).then(|| (layer, vec![dims[0]]));
            [(layer, dims)].into_iter().chain(bias)
        };
        layers.flat_map(tensors).map(place).collect()
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout(self.parameters())
    }

    /// The multiplications and additions of one position, counted as for direct convolutions on a padded board.
    pub fn operations(&self) -> usize {
        let uses = |parameter: &Parameter| match parameter.layer {
            _ if parameter.is_bias() => 0,
            Layer::Squares => 0,
            Layer::Pool(_) | Layer::Hidden | Layer::Value => 1,
            _ => self.geometry.squares(),
        };
        self.parameters().iter().map(|parameter| 2 * parameter.range.len() * uses(parameter)).sum()
    }

    /// The length of the flat vector.
    pub fn weight_count(&self) -> usize {
        self.parameters().last().map_or(0, |parameter| parameter.range.end)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{} ({} value units) on {}", self.blocks, self.channels, self.value_units, self.geometry)
    }
}
