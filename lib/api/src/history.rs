//! A run's past: its curves, its generations and its games.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spar_rating::Estimate;
use utoipa::ToSchema;

use super::{Generation, GenerationInfo, MatchInfo, WorkerId};

/// One metric over time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Series {
    /// The time of each reading, in seconds on the run's clock, ascending.
    pub seconds: Vec<f64>,
    /// The metric's value at each of those times.
    pub values: Vec<f32>,
}

/// The answer to `GET /history`: the run's training curves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct History {
    /// Each metric under its name, such as `rating/elo`.
    pub series: BTreeMap<String, Series>,
}

/// An entry of `GET /generations`: a generation with its match and its rating.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LineageEntry {
    /// The generation's own facts.
    #[serde(flatten)]
    pub info: GenerationInfo,
    /// Its match against the champion, if the gate played one.
    pub gate: Option<MatchInfo>,
    /// Whether it has ever been the champion.
    pub promoted: bool,
    /// Its rating on the ladder.
    pub elo: Option<Estimate>,
    /// Its mean return, in a game for one. That says more than its rating does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean_return: Option<Estimate>,
}

/// An entry of `GET /games`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GameInfo {
    /// Its place among the run's games, from 1.
    pub index: u64,
    /// The worker that played it, unless it was imported.
    pub worker: Option<WorkerId>,
    /// The generation that played its last move, unless it was imported.
    pub generation: Option<Generation>,
    /// How many moves it has.
    pub moves: u32,
    /// The result for the first player: 1 for a win, 0 for a draw, -1 for a loss. With more than two seats it is
    /// against the best of the others, and with one it is 0.
    pub result: i8,
    /// Each seat's return, if the list was asked for them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub returns: Option<Vec<f32>>,
    /// When it was stored, in milliseconds since 1970.
    pub created_ms: u64,
}
