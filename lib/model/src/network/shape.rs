//! The sizes of a network.

use std::fmt;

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

impl Shape {
    /// The most blocks that spar supports.
    pub const MAX_BLOCKS: usize = 64;
    /// The most channels that spar supports.
    pub const MAX_CHANNELS: usize = 512;

    /// Whether the sizes are within spar's limits.
    pub(crate) fn is_supported(&self) -> bool {
        self.geometry.is_supported()
            && matches!(self.blocks, 1..=Self::MAX_BLOCKS)
            && matches!(self.channels, 16..=Self::MAX_CHANNELS)
            && matches!(self.value_units, 1..=1024)
            && self.channels.is_multiple_of(16)
    }

    /// Whether it is `other`, or can grow into it by gaining blocks and channels.
    pub fn fits_within(&self, other: Self) -> bool {
        self.geometry == other.geometry
            && self.value_units == other.value_units
            && self.blocks <= other.blocks
            && self.channels <= other.channels
    }

    /// The smallest shape that both fit within, if they differ only in blocks and channels.
    #[must_use]
    pub fn covering(self, other: Self) -> Self {
        Self { blocks: self.blocks.max(other.blocks), channels: self.channels.max(other.channels), ..self }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{} ({} value units) on {}", self.blocks, self.channels, self.value_units, self.geometry)
    }
}
