//! Claiming, keeping and completing the leased jobs.

use axum::{
    Json,
    extract::{Path, State},
};
use spar_protocol::api::{GateJob, Job, MatchId, MatchReport, Tenure, TrainingJob, WorkerId};

use super::Shared;
use crate::error::{Refusal, Result};

pub async fn claim_training(
    State(run): Shared,
    Path(worker): Path<WorkerId>,
) -> Result<Json<Option<TrainingJob>>> {
    run.store.claim_training(worker, run.lease_term()).await.map(Json)
}

pub async fn claim_gate(State(run): Shared, Path(worker): Path<WorkerId>) -> Result<Json<Option<GateJob>>> {
    run.store.claim_gate(worker, run.lease_term()).await.map(Json)
}

pub async fn renew(State(run): Shared, Path(job): Path<Job>, Json(tenure): Json<Tenure>) -> Result<Json<()>> {
    run.store.renew(job, tenure.epoch, run.lease_term()).await.map(Json)
}

pub async fn end_training(State(run): Shared, Json(tenure): Json<Tenure>) -> Result<Json<()>> {
    run.store.end_training(tenure.epoch).await.map(Json)
}

pub async fn finish_match(
    State(run): Shared,
    Path(id): Path<MatchId>,
    Json(report): Json<MatchReport>,
) -> Result<Json<()>> {
    let [lost, behind, _, ahead, won] = report.result.pairs.map(u64::from);
    let played = report.result.pairs.iter().any(|&pairs| pairs > 0);
    if report.result.verdict.promotes() && (!played || 2 * won + ahead < 2 * lost + behind) {
        return Err(Refusal::bad_request("the verdict promotes a candidate that the pairs do not favour"));
    }
    run.store.finish_match(id, report).await.map(Json)
}
