//! The leased jobs, and what their holders report.

use std::fmt;

use serde::{Deserialize, Serialize};
use spar_model::{FileHash, Head, HeadLoss, PerHead};
use spar_rating::Tally;
use utoipa::ToSchema;

use super::{Epoch, MatchId, ModelRef, Verdict};

/// The answer to `POST /workers/{id}/jobs/training`, or null while another worker holds the lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TrainingJob {
    /// The epoch of the lease. A write under an earlier epoch is refused.
    pub epoch: Epoch,
    /// The newest generation, which training goes on from.
    pub head: ModelRef,
    /// Its checkpoint. Generation 0 has none.
    #[schema(value_type = Option<String>)]
    pub checkpoint: Option<FileHash>,
}

/// The answer to `POST /workers/{id}/jobs/gate`, or null if there is nothing for this worker to gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct GateJob {
    /// The epoch of the lease. A write under an earlier epoch is refused.
    pub epoch: Epoch,
    /// The match's number, under which its result is reported.
    pub id: MatchId,
    /// The generation that challenges the champion.
    pub candidate: ModelRef,
    /// The champion when the match was opened.
    pub champion: ModelRef,
}

/// Proof of holding a lease: its epoch, which is a fencing token. The body of `POST /leases/{job}/renew` and of `POST /finish`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[doc(alias = "FencingToken")]
pub struct Tenure {
    /// The lease that the sender believes it holds.
    pub epoch: Epoch,
}

macro_rules! declare_losses {
    ($($(#[$doc:meta])+ $head:ident {
        name: $name:ident,
        output: $output:ident,
        loss: $loss:ident $loss_doc:literal,
        $($other_columns:tt)*
    })+) => {
        /// Mean losses, unweighted.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
        // A report from before a head existed reads as 0 for it.
        #[serde(default)]
        pub struct Losses {
            $(#[doc = $loss_doc] pub $name: f64,)+
        }

        impl From<PerHead<f64>> for Losses {
            fn from([$($name),+]: PerHead<f64>) -> Self {
                Self { $($name),+ }
            }
        }

        impl Losses {
            /// One head's loss.
            pub fn of(self, head: Head) -> f64 {
                [$(self.$name),+][head]
            }
        }
    };
}

spar_model::with_head_table!(declare_losses);

impl Losses {
    /// Guessing evenly among 65,536 actions costs 11 nats. Only a network whose logits have blown up loses this much.
    const DIVERGED_NATS: f64 = 50.0;

    /// Whether they show weights that are of no use for play or for further training.
    pub fn have_diverged(self) -> bool {
        Head::ALL.into_iter().any(|head| {
            let loss = self.of(head);
            let is_in_nats = head.usual_loss() == HeadLoss::SoftmaxCrossEntropy;
            !loss.is_finite() || (is_in_nats && loss > Self::DIVERGED_NATS)
        })
    }

    /// Like [`by_head`](Self::by_head), without the auxiliary heads that have no output, as in a game with no board.
    pub fn measured(self) -> impl Iterator<Item = (&'static str, f64)> {
        let is_measured = move |&head: &Head| head.is_used_in_play() || self.of(head) != 0.0;
        Head::ALL.into_iter().filter(is_measured).map(move |head| (head.name(), self.of(head)))
    }

    /// Each head's name and loss.
    pub fn by_head(self) -> PerHead<(&'static str, f64)> {
        Head::ALL.map(|head| (head.name(), self.of(head)))
    }
}

/// What the optimizer measured on the way to a generation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct TrainingReport {
    /// The mean losses of the steps since the previous generation.
    pub training: Option<Losses>,
    /// The mean losses on held-out games.
    pub validation: Option<Losses>,
    /// The last step's learning rate.
    pub learning_rate: f64,
    /// The mean L2 norm of the gradient before clipping.
    pub gradient_norm: f64,
    /// Batches that were dropped because their gradient was not finite.
    pub skipped_batches: u64,
    /// Positions in the replay window.
    pub window: u64,
}

impl TrainingReport {
    /// Whether the training or the validation losses have diverged.
    pub fn has_diverged(&self) -> bool {
        self.training.into_iter().chain(self.validation).any(Losses::have_diverged)
    }
}

/// `POST /matches/{id}/result`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MatchReport {
    /// The epoch of the lease. A write under an earlier epoch is refused.
    pub epoch: Epoch,
    /// The games' results and the verdict.
    pub result: MatchResult,
}

/// The evidence and the outcome of a gate's match.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MatchResult {
    /// Pentanomial counts: how many pairs of games gave the candidate each possible score.
    pub pairs: Tally,
    /// How many of the games differ from one another.
    pub distinct_games: u32,
    /// The SPRT's log-likelihood ratio of "stronger" against "weaker".
    pub llr: f64,
    /// How the match was decided, which says whether the candidate is promoted.
    pub verdict: Verdict,
    /// How many games were played, in a game for three or more. In any other, a pair is two games.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub games: Option<u64>,
    /// The candidate's and the champion's mean returns, if the match was decided on them and not on `pairs`: in a game
    /// for one, or for two with graded returns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean_returns: Option<[f64; 2]>,
}

impl MatchResult {
    /// How many games were played.
    pub fn game_count(&self) -> u64 {
        self.games.unwrap_or(2 * self.pairs.pairs())
    }

    /// Whether the games show the candidate to be at least level with the champion.
    pub fn favours_candidate(&self) -> bool {
        let is_level = self.mean_returns.map_or(self.pairs.mean() >= 0.5, |[own, other]| own >= other);
        self.pairs.pairs() > 0 && is_level
    }
}

impl fmt::Display for MatchResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.mean_returns {
            Some([own, other]) => write!(f, "a mean return of {own:.2} against {other:.2}")?,
            None => write!(f, "{:.2}", self.pairs.mean())?,
        }
        write!(f, " over {} games ({})", self.game_count(), self.verdict)
    }
}

#[cfg(test)]
mod tests {
    use utoipa::PartialSchema;

    use super::*;

    #[test]
    fn losses_have_a_described_key_for_each_head_and_read_a_missing_one_as_zero() {
        let schema = serde_json::to_value(Losses::schema()).unwrap();
        for head in Head::ALL {
            assert!(schema["properties"][head.name()]["description"].is_string(), "{schema}");
            let losses: Losses = serde_json::from_value(serde_json::json!({ head.name(): 1.5 })).unwrap();
            assert_eq!(losses, Losses::from(Head::ALL.map(|other| if other == head { 1.5 } else { 0.0 })));
        }
    }
}
