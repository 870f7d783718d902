//! What the ladder says of the latest rated champion: how strong it is, and whether training still helps.

use serde::{Deserialize, Serialize};
use spar_rating::{Estimate, Trend};
use utoipa::ToSchema;

use super::{ExamScore, Generation};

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
    /// When it was published, in seconds on the run's clock. The rating's age is the time since.
    #[serde(default)]
    pub seconds: f64,
    /// The simulations per move with which it was rated.
    pub simulations: u32,
    /// Its rating, in Elo above the random player.
    pub elo: Option<Estimate>,
    /// Half the width of the rating's 95% interval among runs of the same game. They share the baselines' ratings, so
    /// this leaves out the errors of those.
    #[serde(default)]
    pub margin_among_runs: Option<f64>,
    /// Its mean return, in a game for one. That says more than its rating does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean_return: Option<Estimate>,
    /// Its exam result, unless it took none.
    pub exam: Option<ExamScore>,
    /// What training has gained lately, once two champions are rated.
    #[serde(default)]
    pub gain: Option<Gain>,
    /// Whether more time is worth it.
    #[serde(default)]
    pub outlook: Outlook,
    /// The opponents that it has beaten in its own games: the 95% interval of its score is above one half.
    pub beats: Vec<String>,
    /// Every rated opponent, weakest first.
    pub against: Vec<Versus>,
    /// The baselines far below it that still win games against the latest champions, weakest first.
    #[serde(default)]
    pub upsets: Vec<Upsets>,
}

/// How much stronger the latest rated champion is than the one of about a quarter of its time. The unit is Elo, or in a
/// game for one the mean return.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Gain {
    /// The earlier champion.
    pub since: Generation,
    /// When that was published, in seconds on the run's clock.
    pub since_seconds: f64,
    /// The whole gain.
    pub total: Estimate,
    /// The gain for each doubling of time.
    pub per_doubling: Estimate,
}

/// Whether to train on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Outlook {
    /// The answer, for programs to match on.
    pub trend: Trend,
    /// The same for people, with the evidence.
    pub text: String,
    /// What to change, if more time alone may not help.
    pub advice: Option<String>,
}

/// The games that a weak baseline has won in the spot checks of the latest champions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Upsets {
    /// The baseline's name.
    pub opponent: String,
    /// The earliest champion that counts. Only those of the second half of the run's time do.
    pub since: Generation,
    /// The games played.
    pub games: u64,
    /// The games that the baseline won. `GET /ladder` has the latest as `upset_games`.
    pub won: u64,
}
