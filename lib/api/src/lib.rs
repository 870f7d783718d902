//! The contract between the server and its clients: the JSON types of the routes under `/api/v1/`, the binary
//! [`frames`], the versions of both, and the features that workers state. It does no IO.
//!
//! The doc comments of the JSON types are published in the OpenAPI document and in `docs/routes.md`.

mod codec;
mod control;
mod features;
pub mod frames;
mod history;
mod ids;
mod jobs;
mod ladder;
mod league;
mod names;
mod play;
mod protocol;
mod record;
mod status;
mod strength;
mod work;
mod workers;

use serde::{Deserialize, Serialize};
use spar_model::FileHash;
use utoipa::ToSchema;

pub use spar_config::Setting;

pub use self::{
    control::*, features::*, history::*, ids::*, jobs::*, ladder::*, league::*, names::*, play::*,
    protocol::*, record::*, status::*, strength::*, work::*, workers::*,
};

/// The header that holds the id of the run that a worker has joined. A server of any other run refuses the request.
pub const RUN_HEADER: &str = "spar-run";

/// The environment variable that holds the run's bearer token.
pub const TOKEN_VARIABLE: &str = "SPAR_TOKEN";

/// The body of every error response.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The kind of error, for programs to match on.
    pub code: ErrorCode,
    /// What went wrong, for people. Its wording may change.
    pub message: String,
}

impl ApiError {
    /// The error for a model whose weights are so large that its outputs overflow.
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
    /// The generation's number.
    pub generation: Generation,
    /// The SHA-256 hash of its model file, which `GET /models/{hash}` takes.
    #[schema(value_type = String)]
    pub hash: FileHash,
}
