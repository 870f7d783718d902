//! Why a model is refused.

use super::FORMAT_VERSION;

/// Why bytes or weights are not a usable model.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    /// The container cannot be read.
    #[error("it is truncated or not a safetensors file ({0})")]
    Unreadable(String),
    /// A safetensors file of some other program.
    #[error("it is a safetensors file, but not one of spar's ({0})")]
    Foreign(String),
    /// A model file was given where a checkpoint is needed to resume training.
    #[error("it is a model, not a checkpoint")]
    NotACheckpoint,
    /// Written by a later spar.
    #[error("it has format version {0}, and this spar reads up to {FORMAT_VERSION}; upgrade spar")]
    Newer(u32),
    /// Its header names an architecture that this build does not have.
    #[error("it has the architecture {0:?}, which this spar does not know; upgrade spar")]
    UnknownArchitecture(String),
    /// The tensors do not match the shape that the header declares.
    #[error("its tensors do not fit its declared shape: {0}")]
    Tensors(String),
    /// The named tensor holds a NaN or an infinity.
    #[error("{0} is not finite")]
    NotFinite(String),
    /// A valid model of the same game, but under other options.
    #[error("it is a model for other options of {game}: its {differences}")]
    OtherOptions {
        /// The game's name, without options.
        game: String,
        /// Each option that differs, with the model's value and the one that is needed.
        differences: String,
    },
    /// A valid model, but for another game or shape.
    #[error("it is a model for {found}, but one for {expected} is needed")]
    Mismatch {
        /// The game and sizes that are needed.
        expected: String,
        /// The model's own game and sizes.
        found: String,
    },
}
