//! Claiming, keeping and completing the leased jobs, and the ladder's rounds.

use axum::{
    Json,
    extract::{Path, State},
};
use spar_protocol::api::{
    GateJob, Job, LadderEncounter, LadderRound, MatchId, MatchReport, Tenure, TrainingJob, WorkerId,
    is_player_name,
};

use super::Shared;
use crate::error::{Refusal, Result};

/// Claims the training job, or gives null.
#[utoipa::path(
    post, path = "/workers/{worker}/jobs/training",
    params(("worker" = u32, Path)),
    responses((status = 200, body = Option<TrainingJob>)),
)]
pub async fn claim_training(
    State(run): Shared,
    Path(worker): Path<WorkerId>,
) -> Result<Json<Option<TrainingJob>>> {
    run.store.claim_training(worker, run.lease_term()).await.map(Json)
}

/// Claims the gate's next match, or gives null.
#[utoipa::path(
    post, path = "/workers/{worker}/jobs/gate",
    params(("worker" = u32, Path)),
    responses((status = 200, body = Option<GateJob>)),
)]
pub async fn claim_gate(State(run): Shared, Path(worker): Path<WorkerId>) -> Result<Json<Option<GateJob>>> {
    if run.orders.lock().paused {
        return Ok(Json(None));
    }
    run.store.claim_gate(worker, run.lease_term()).await.map(Json)
}

/// Keeps a lease.
#[utoipa::path(
    post, path = "/leases/{job}/renew",
    params(("job" = inline(Job), Path)),
    request_body = Tenure,
    responses((status = 200)),
)]
pub async fn renew(State(run): Shared, Path(job): Path<Job>, Json(tenure): Json<Tenure>) -> Result<Json<()>> {
    run.store.renew(job, tenure.epoch, run.lease_term()).await.map(Json)
}

/// Says that training has reached the run's limit.
#[utoipa::path(post, path = "/finish", request_body = Tenure, responses((status = 200)))]
pub async fn end_training(State(run): Shared, Json(tenure): Json<Tenure>) -> Result<Json<()>> {
    let _commanding = run.commanding.lock().await;
    run.store.end_training(Some(tenure.epoch)).await?;
    // `--time` runs out during a pause too, and the last weights must then be gated.
    run.change_orders(|orders| orders.paused = false);
    Ok(Json(()))
}

/// Ends a match, and promotes its winner.
#[utoipa::path(
    post, path = "/matches/{id}/result",
    params(("id" = u32, Path)),
    request_body = MatchReport,
    responses((status = 200)),
)]
pub async fn finish_match(
    State(run): Shared,
    Path(id): Path<MatchId>,
    Json(report): Json<MatchReport>,
) -> Result<Json<()>> {
    let pairs = report.result.pairs;
    if report.result.verdict.promotes() && (pairs.pairs() == 0 || pairs.mean() < 0.5) {
        return Err(Refusal::bad_request("the verdict promotes a candidate that the pairs do not favour"));
    }
    run.store.finish_match(id, report).await?;
    run.try_to_export_champion().await;
    Ok(Json(()))
}

/// Adds a round of the ladder, and refits the ratings.
#[utoipa::path(
    post, path = "/workers/{worker}/rounds",
    params(("worker" = u32, Path)),
    request_body = LadderRound,
    responses((status = 200)),
)]
pub async fn add_round(
    State(run): Shared,
    Path(worker): Path<WorkerId>,
    Json(round): Json<LadderRound>,
) -> Result<Json<()>> {
    let is_generation = |name: &str| {
        name.strip_prefix('@')
            .and_then(|number| number.parse().ok())
            .is_some_and(|number: u32| number <= round.generation.0)
    };
    let is_sound = |played: &LadderEncounter| {
        played.players.iter().all(|name| is_player_name(name) || is_generation(name))
            && !played.forfeits.iter().any(|reason| reason.contains(char::is_control))
    };
    if !(1..=200).contains(&round.encounters.len()) || !round.encounters.iter().all(is_sound) {
        return Err(Refusal::bad_request(
            "a round has 1 to 200 encounters, between named players and generations up to its own",
        ));
    }
    run.store.add_round(worker, &round).await.map(Json)
}
