//! The ladder's JSON. Every rating is in Elo above the random player, with its 95% interval.

use serde::{Deserialize, Serialize};
use spar_rating::{Estimate, Tally};
use utoipa::ToSchema;

use super::{Generation, ModelRef};

/// Whether this may name a baseline or an outside engine: up to 64 letters, digits and `_ - . : +`.
pub fn is_player_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:+".contains(c))
}

/// What a generation is called on the ladder, as in `DIR@N`.
pub fn generation_name(generation: Generation) -> String {
    format!("@{generation}")
}

/// Games between two players.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LadderEncounter {
    /// Their names.
    pub players: [String; 2],
    /// From the first one's side.
    pub pairs: Tally,
    /// Why an outside engine forfeited each game that it did. The cross table leaves these out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forfeits: Vec<String>,
}

/// The result on the run's own solved positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ExamScore {
    /// Positions, in each of which a mistake was possible.
    pub positions: u32,
    /// Moves that worsened the win, draw or loss.
    pub mistakes: u32,
}

/// `POST /workers/{id}/rounds`: what an evaluator played to rate one champion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LadderRound {
    /// The champion.
    pub generation: Generation,
    /// Its games, and any between baselines.
    pub encounters: Vec<LadderEncounter>,
    /// Its exam, if it got to sit one.
    pub exam: Option<ExamScore>,
}

/// A champion on the ladder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RatedGeneration {
    /// Which.
    pub model: ModelRef,
    /// The optimizer steps behind it.
    pub step: u64,
    /// Its rating, if games connect it to the random player.
    pub elo: Option<Estimate>,
    /// Its exam.
    pub exam: Option<ExamScore>,
}

/// A baseline or an outside engine on the ladder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RatedOpponent {
    /// Its name.
    pub name: String,
    /// Its rating, if games connect it to the random player.
    pub elo: Option<Estimate>,
}

/// `GET /ladder`: the league at the current `ladder.simulations`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Ladder {
    /// Oldest first.
    pub generations: Vec<RatedGeneration>,
    /// Weakest first.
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
    /// The opponent.
    pub name: String,
    /// The champion's rating minus the opponent's.
    pub elo: Option<Estimate>,
    /// Games that the two have played with each other.
    pub games: u64,
    /// The champion's score in those, if there are any.
    pub score: Option<Estimate>,
    /// Why the opponent forfeited any of them.
    pub forfeits: Vec<String>,
}

/// How strong the latest rated champion is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Strength {
    /// Which champion. A newer one may be waiting for its round.
    pub generation: Generation,
    /// The optimizer steps behind it.
    pub step: u64,
    /// Its simulations a move.
    pub simulations: u32,
    /// Its rating.
    pub elo: Option<Estimate>,
    /// Its exam.
    pub exam: Option<ExamScore>,
    /// The opponents whose rating is below its own by more than the interval.
    pub beats: Vec<String>,
    /// Every rated opponent, weakest first.
    pub against: Vec<Versus>,
}
