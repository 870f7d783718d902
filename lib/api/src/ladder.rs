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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LadderEncounter {
    /// The two players' names. Generation N is called `@N`.
    pub players: [String; 2],
    /// The results, from the first player's side.
    pub pairs: Tally,
    /// The reason for each game that an outside engine forfeited. The cross table leaves these out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forfeits: Vec<String>,
    /// The part of `pairs` that were spot checks, if any were.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spot_checks: Option<SpotChecks>,
}

/// Games between a champion and a baseline that is rated far below it. They look for blind spots, and the ratings leave
/// them out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SpotChecks {
    /// The results, from the first player's side.
    pub pairs: Tally,
    /// The games that the champion lost.
    pub upsets: u32,
}

/// A game of a spot check that the champion lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct UpsetGame {
    /// The champion.
    pub generation: Generation,
    /// The baseline's name. It had every other seat, or in a game for one earned more with the same dice.
    pub opponent: String,
    /// The champion's seat, from 0.
    pub seat: usize,
    /// The number of every action from the start, the random opening's and chance's included.
    pub moves: Vec<u16>,
}

/// The result of the exam, a test on positions that the game's exact solver has solved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ExamScore {
    /// The number of positions. A mistake was possible in each.
    pub positions: u32,
    /// The moves that turned a win into a draw or a loss, or a draw into a loss.
    pub mistakes: u32,
}

/// `POST /workers/{id}/rounds`: what an evaluator has played so far to rate one champion.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LadderRound {
    /// The champion that was rated.
    pub generation: Generation,
    /// How many slices of games the round has had. A report replaces the same worker's earlier one that had fewer.
    #[serde(default)]
    pub slices: u32,
    /// Its games, and any between earlier champions and baselines.
    pub encounters: Vec<LadderEncounter>,
    /// Its exam result, unless it took none.
    pub exam: Option<ExamScore>,
    /// The game's seats, unless there are two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seats: Option<usize>,
    /// Whether the game has chance.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_chance: bool,
    /// In a game for one, the returns of each player by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub returns: BTreeMap<String, Moments>,
    /// The least and the greatest that those returns can be, if the game has such bounds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub return_bounds: Option<[f32; 2]>,
    /// Some of the games that the champion lost in spot checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub upset_games: Vec<UpsetGame>,
}

/// A champion on the ladder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RatedGeneration {
    /// Its generation and model file.
    pub model: ModelRef,
    /// The optimizer steps behind it.
    pub step: u64,
    /// When it was published, in seconds on the run's clock.
    #[serde(default)]
    pub seconds: f64,
    /// Its rating, if games connect it to the random player.
    pub elo: Option<Estimate>,
    /// Its mean return, in a game for one. That says more than its rating does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean_return: Option<Estimate>,
    /// In a game for one, the returns of its own games.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub returns: Option<Moments>,
    /// Its lead over the champion from which the status measures the gain, in Elo or in a game for one in mean return.
    /// The interval is that of the difference, and so is much narrower than a rating's.
    #[serde(default)]
    pub lead: Option<Estimate>,
    /// What it gained for each doubling of time since about a quarter of its own, in the same unit.
    #[serde(default)]
    pub gain_per_doubling: Option<Estimate>,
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
    /// The latest of the games that the status counts as upsets, newest first.
    #[serde(default)]
    pub upset_games: Vec<UpsetGame>,
}

impl Ladder {
    /// An opponent's rating.
    pub fn elo_of(&self, name: &str) -> Option<Estimate> {
        self.opponents.iter().find(|opponent| opponent.name == name)?.elo
    }

    /// All of one player's pairs against another.
    pub fn tally(&self, player: &str, other: &str) -> Tally {
        let played = self.encounters.iter().find(|played| played.is_between(player, other));
        played.map(|played| played.pairs_of(player)).unwrap_or_default()
    }
}
