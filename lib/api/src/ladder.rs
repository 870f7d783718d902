//! The ladder's JSON. Every rating is in Elo above the random player, with its 95% interval.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spar_rating::{Estimate, Moments, Tally};
use utoipa::ToSchema;

use super::{Generation, ModelRef};

/// What a generation is called on the ladder, as in `DIR@N`.
pub fn generation_name(generation: Generation) -> String {
    format!("@{generation}")
}

/// A pairing: the games between two players of the ladder.
#[doc(alias = "Pairing")]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LadderEncounter {
    /// The two players' names. Generation N is called `@N`.
    pub players: [String; 2],
    /// The results, from the first player's side.
    pub pairs: Tally,
    /// The reason for each game that an outside engine forfeited. The cross table leaves these out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forfeits: Vec<String>,
}

/// The result of the exam, a test on positions that the game's exact solver has solved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ExamScore {
    /// The number of positions. A mistake was possible in each.
    pub positions: u32,
    /// The moves that turned a win into a draw or a loss, or a draw into a loss.
    pub mistakes: u32,
}

/// `POST /workers/{id}/rounds`: what an evaluator played to rate one champion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LadderRound {
    /// The champion that was rated.
    pub generation: Generation,
    /// Its games, and any between baselines.
    pub encounters: Vec<LadderEncounter>,
    /// Its exam result, unless it took none.
    pub exam: Option<ExamScore>,
    /// The game's seats, unless there are two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seats: Option<usize>,
    /// In a game for one, the returns of each player by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub returns: BTreeMap<String, Moments>,
    /// The least and the greatest that those returns can be, if the game has such bounds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub return_bounds: Option<[f32; 2]>,
}

/// A champion on the ladder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RatedGeneration {
    /// Its generation and model file.
    pub model: ModelRef,
    /// The optimizer steps behind it.
    pub step: u64,
    /// Its rating, if games connect it to the random player.
    pub elo: Option<Estimate>,
    /// Its mean return, in a game for one. That says more than its rating does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean_return: Option<Estimate>,
    /// Its exam result, unless it took none.
    pub exam: Option<ExamScore>,
}

/// A baseline or an outside engine on the ladder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RatedOpponent {
    /// Its name, such as `alphabeta:4`.
    pub name: String,
    /// Its rating, if games connect it to the random player.
    pub elo: Option<Estimate>,
    /// Its mean return, in a game for one. That says more than its rating does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean_return: Option<Estimate>,
}

/// `GET /ladder`: the league at the current `ladder.simulations`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Ladder {
    /// The rated champions, oldest first.
    pub generations: Vec<RatedGeneration>,
    /// The baselines and outside engines, weakest first.
    pub opponents: Vec<RatedOpponent>,
    /// The cross table: one entry for each two players that have met.
    pub encounters: Vec<LadderEncounter>,
}

impl Ladder {
    /// An opponent's rating.
    pub fn elo_of(&self, name: &str) -> Option<Estimate> {
        self.opponents.iter().find(|opponent| opponent.name == name)?.elo
    }

    /// All of one player's pairs against another.
    pub fn tally(&self, player: &str, other: &str) -> Tally {
        let own = |played: &LadderEncounter| match &played.players {
            [a, b] if a == player && b == other => Some(played.pairs),
            [a, b] if b == player && a == other => Some(played.pairs.reversed()),
            _ => None,
        };
        self.encounters.iter().find_map(own).unwrap_or_default()
    }
}

/// A champion against one baseline or outside engine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Versus {
    /// The opponent's name.
    pub name: String,
    /// The champion's rating minus the opponent's.
    pub elo: Option<Estimate>,
    /// Games that the two have played with each other.
    pub games: u64,
    /// The champion's mean score in those games, from 0 to 1, if there are any.
    pub score: Option<Estimate>,
    /// The reason for each game that the opponent forfeited.
    pub forfeits: Vec<String>,
}

/// How strong the latest rated champion is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Strength {
    /// The champion's generation. A newer champion may still be waiting to be rated.
    pub generation: Generation,
    /// The optimizer steps behind it.
    pub step: u64,
    /// The simulations per move with which it was rated.
    pub simulations: u32,
    /// Its rating, in Elo above the random player.
    pub elo: Option<Estimate>,
    /// Its mean return, in a game for one. That says more than its rating does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean_return: Option<Estimate>,
    /// Its exam result, unless it took none.
    pub exam: Option<ExamScore>,
    /// The opponents that it is significantly stronger than: the 95% interval of the difference is above zero.
    pub beats: Vec<String>,
    /// Every rated opponent, weakest first.
    pub against: Vec<Versus>,
}
