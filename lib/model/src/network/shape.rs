//! The sizes of a network.

use std::fmt;

use serde::{Deserialize, Serialize};
use spar_encoding::Geometry;

use super::{architecture::Architecture, heads::Head, module::ModuleLayout};

/// Everything that fixes the number of weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// The family of its tower. It is left out for the ResNet, whose files thus keep the bytes that 0.1.0 gave them.
    #[serde(default, skip_serializing_if = "Architecture::is_default")]
    pub architecture: Architecture,
    /// The game's board, planes and actions.
    pub geometry: Geometry,
    /// Residual blocks, of two layers each.
    pub blocks: usize,
    /// Channels in the tower; a multiple of 16.
    pub channels: usize,
    /// Units in the hidden layer of the value head.
    pub value_units: usize,
    /// The tensors of a user's module, for which the three sizes above mean nothing. A module's shape without them is
    /// only a bound, within which every module fits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub module: Option<ModuleLayout>,
}

impl Shape {
    /// The most blocks that spar supports.
    pub const MAX_BLOCKS: usize = 64;

    /// A ResNet of these sizes.
    pub const fn resnet(geometry: Geometry, blocks: usize, channels: usize, value_units: usize) -> Self {
        Self { architecture: Architecture::ResNet, geometry, blocks, channels, value_units, module: None }
    }

    /// An MLP of these sizes.
    pub const fn mlp(geometry: Geometry, blocks: usize, channels: usize, value_units: usize) -> Self {
        Self { architecture: Architecture::Mlp, geometry, blocks, channels, value_units, module: None }
    }

    /// A user's module.
    pub const fn module(geometry: Geometry, module: Option<ModuleLayout>) -> Self {
        Self { architecture: Architecture::Module, module, ..Self::mlp(geometry, 1, 16, 1) }
    }

    /// Whether it is a user's module.
    pub fn is_module(&self) -> bool {
        self.architecture == Architecture::Module
    }

    /// Whether release 0.1.0 can run it.
    pub fn is_classic(&self) -> bool {
        self.architecture == Architecture::ResNet && self.geometry.is_classic()
    }

    /// The rows of `[channels]` in each layer's output for one position: one for each square, or one in all.
    pub fn trunk_rows(&self) -> usize {
        if self.architecture.is_spatial() { self.geometry.squares() } else { 1 }
    }

    /// Whether training computes a head's output and its loss. An MLP leaves out an auxiliary head that is not trained,
    /// which could cost as much as a block. The loss of a head that is left out counts as zero.
    pub fn computes(&self, head: Head, is_trained: bool) -> bool {
        head.width(self.geometry) > 0
            && (is_trained || head.is_used_in_play() || self.architecture.is_spatial())
    }

    /// Its blocks and channels as people read them: `2x32` for a ResNet, `2x128 mlp` for an MLP, and a module's name.
    pub fn size(&self) -> String {
        match self.architecture {
            Architecture::ResNet => format!("{}x{}", self.blocks, self.channels),
            Architecture::Module => self.module.map_or_else(|| "module".into(), |layout| layout.name.clone()),
            architecture => format!("{}x{} {architecture}", self.blocks, self.channels),
        }
    }

    /// Whether the sizes are within spar's limits.
    pub(crate) fn is_supported(&self) -> bool {
        self.geometry.is_supported()
            && self.is_module() == self.module.is_some()
            && matches!(self.blocks, 1..=Self::MAX_BLOCKS)
            && (self.geometry.has_board() || !self.architecture.is_spatial())
            && (16..=self.architecture.max_channels()).contains(&self.channels)
            && matches!(self.value_units, 1..=1024)
            && self.channels.is_multiple_of(16)
    }

    /// Whether it is `other`, or can grow into it by gaining blocks and channels.
    pub fn fits_within(&self, other: Self) -> bool {
        self.architecture == other.architecture
            && self.geometry == other.geometry
            && (self.module == other.module || other.module.is_none())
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
        if self.is_module() {
            return write!(f, "{} on {}", self.size(), self.geometry);
        }
        write!(f, "{} ({} value units) on {}", self.size(), self.value_units, self.geometry)
    }
}
