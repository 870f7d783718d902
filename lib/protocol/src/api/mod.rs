//! The JSON types of the routes under `/api/v1/`. The binary bodies are in [`frames`](crate::frames).

mod control;
mod history;
mod jobs;
mod ladder;
mod names;
mod play;
mod status;
mod work;
mod workers;

use serde::{Deserialize, Serialize};
use spar_model::FileHash;
use utoipa::ToSchema;

pub use self::{
    control::*, history::*, jobs::*, ladder::*, names::*, play::*, status::*, work::*, workers::*,
};

/// The version of the routes and their frames. A server answers this one and every earlier one.
pub const PROTOCOL_VERSION: u32 = 1;

/// Says which version a request is in; without it, the first. Every request has it, since a server may be replaced
/// while its workers run on.
pub const PROTOCOL_HEADER: &str = "spar-protocol";
/// A request with this header is refused by a server of any other run.
pub const RUN_HEADER: &str = "spar-run";

/// The body of every error response.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// For programs.
    pub code: ErrorCode,
    /// For people.
    pub message: String,
}

impl ApiError {
    /// For a model whose weights are so large that its outputs overflow.
    pub fn not_finite(model: FileHash) -> Self {
        let message = format!(
            "model {model} gives outputs that are not finite; stop the run, and go back to weights that work \
             with `spar repair --run DIR`, or with `spar fork DIR@N --run NEW` from an earlier generation"
        );
        Self { code: ErrorCode::NotFinite, message }
    }
}

/// A generation, with the hash that names its immutable file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ModelRef {
    /// Its number.
    pub generation: Generation,
    /// Its file.
    #[schema(value_type = String)]
    pub hash: FileHash,
}
