//! The leased jobs, and what their holders report.

use std::fmt;

use serde::{Deserialize, Serialize};
use spar_model::FileHash;
use spar_rating::Tally;
use utoipa::ToSchema;

use super::{Epoch, MatchId, ModelRef, Verdict};

/// The answer to `POST /workers/{id}/jobs/training`, or null while another worker holds the lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TrainingJob {
    /// The lease.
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
    /// The lease.
    pub epoch: Epoch,
    /// The match.
    pub id: MatchId,
    /// The challenger.
    pub candidate: ModelRef,
    /// The champion when the match was opened.
    pub champion: ModelRef,
}

/// The body of `POST /leases/{job}/renew` and of `POST /finish`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Tenure {
    /// The lease that the sender believes it holds.
    pub epoch: Epoch,
}

/// Mean losses, unweighted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Losses {
    /// The policy's cross-entropy, in nats.
    pub policy: f64,
    /// The value's squared error.
    pub value: f64,
    /// The ownership's squared error.
    pub ownership: f64,
    /// The cross-entropy of the move after this one.
    pub reply: f64,
}

impl Losses {
    /// Guessing evenly among 65,536 actions costs 11 nats. Only a network whose logits have blown up loses this much.
    const DIVERGED_NATS: f64 = 50.0;

    /// Whether they show weights that are of no use for play or for further training.
    pub fn have_diverged(self) -> bool {
        let are_finite = self.by_head().iter().all(|(_, loss)| loss.is_finite());
        !are_finite || self.policy.max(self.reply) > Self::DIVERGED_NATS
    }

    /// Each with the name of its head.
    pub fn by_head(self) -> [(&'static str, f64); 4] {
        [("policy", self.policy), ("value", self.value), ("ownership", self.ownership), ("reply", self.reply)]
    }
}

/// What the optimizer measured on the way to a generation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct TrainingReport {
    /// Over the steps since the generation before.
    pub training: Option<Losses>,
    /// On held-out games.
    pub validation: Option<Losses>,
    /// The last step's learning rate.
    pub learning_rate: f64,
    /// The mean length of the gradient before clipping.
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
    /// The lease.
    pub epoch: Epoch,
    /// What happened.
    pub result: MatchResult,
}

/// The evidence and the outcome of a gate's match.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MatchResult {
    /// From the candidate's side.
    pub pairs: Tally,
    /// How many of the games differ from one another.
    pub distinct_games: u32,
    /// The log-likelihood ratio of "stronger" against "weaker".
    pub llr: f64,
    /// The decision.
    pub verdict: Verdict,
}

impl fmt::Display for MatchResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} over {} games ({})", self.pairs.mean(), 2 * self.pairs.pairs(), self.verdict)
    }
}
