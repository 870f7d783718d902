//! Claiming, keeping and completing the leased jobs, and the ladder's rounds.

use axum::{
    Json,
    extract::{Path, State},
};
use spar_api::{
    GateJob, Generation, Job, LadderEncounter, LadderRound, MatchId, MatchReport, Tenure, TrainingJob,
    UpsetGame, Verdict, WorkerId,
};
use spar_config::is_player_name;
use spar_games::{Action, Rules};

use super::Live;
use crate::error::{HttpError, Result, blocking};

/// Claims the lease on training. Gives null if another optimizer holds it, or training is over.
#[utoipa::path(
    post, path = "/workers/{worker}/jobs/training",
    params(("worker" = u32, Path)),
    responses((status = 200, body = Option<TrainingJob>)),
)]
pub async fn claim_training(
    State(run): Live,
    Path(worker): Path<WorkerId>,
) -> Result<Json<Option<TrainingJob>>> {
    Ok(Json(run.store().claim_training(worker, run.lease_term()).await?))
}

/// Claims the next gate match. Gives null if none is due, or another evaluator holds the lease.
#[utoipa::path(
    post, path = "/workers/{worker}/jobs/gate",
    params(("worker" = u32, Path)),
    responses((status = 200, body = Option<GateJob>)),
)]
pub async fn claim_gate(State(run): Live, Path(worker): Path<WorkerId>) -> Result<Json<Option<GateJob>>> {
    if run.is_paused() {
        return Ok(Json(None));
    }
    Ok(Json(run.store().claim_gate(worker, run.lease_term()).await?))
}

/// Extends the lease on a job. Fails if the epoch is no longer the current one.
#[utoipa::path(
    post, path = "/leases/{job}/renew",
    params(("job" = inline(Job), Path)),
    request_body = Tenure,
    responses((status = 200)),
)]
pub async fn renew(State(run): Live, Path(job): Path<Job>, Json(tenure): Json<Tenure>) -> Result<Json<()>> {
    Ok(Json(run.store().renew(job, tenure.epoch, run.lease_term()).await?))
}

/// Says that training has reached the run's limit.
#[utoipa::path(post, path = "/finish", request_body = Tenure, responses((status = 200)))]
pub async fn end_training(State(run): Live, Json(tenure): Json<Tenure>) -> Result<Json<()>> {
    run.end_training(tenure.epoch).await.map(Json)
}

/// Ends a match, and promotes its winner.
#[utoipa::path(
    post, path = "/matches/{id}/result",
    params(("id" = u32, Path)),
    request_body = MatchReport,
    responses((status = 200)),
)]
pub async fn finish_match(
    State(run): Live,
    Path(id): Path<MatchId>,
    Json(report): Json<MatchReport>,
) -> Result<Json<()>> {
    let is_supported = match report.result.verdict {
        Verdict::Stronger | Verdict::Ahead => report.result.favours_candidate(),
        Verdict::Close => report.result.pairs.sum(|score| score) > 0.0,
        Verdict::Behind | Verdict::Weaker => true,
    };
    if !is_supported {
        return Err(HttpError::bad_request("the verdict promotes a candidate that the pairs do not favour"));
    }
    run.store().finish_match(id, report).await?;
    run.try_to_export_champion().await;
    Ok(Json(()))
}

/// Adds a round of the ladder or more of one, and refits the ratings.
#[utoipa::path(
    post, path = "/workers/{worker}/rounds",
    params(("worker" = u32, Path)),
    request_body = LadderRound,
    responses((status = 200)),
)]
pub async fn add_round(
    State(run): Live,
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
    if round.encounters.is_empty() || round.encounters.len() > 200 || !round.encounters.iter().all(is_sound) {
        return Err(HttpError::bad_request(
            "a round has 1 to 200 encounters, between named players and generations up to its own",
        ));
    }
    expect_own_upsets(*run.rules(), round.generation, round.upset_games.clone()).await?;
    // No sum of squares of a game's returns comes near this, and the sums of all rounds must stay finite.
    if !round.returns.values().all(|moments| moments.sum.abs().max(moments.sum_of_squares.abs()) < 1e100) {
        return Err(HttpError::bad_request("a round's returns are larger than any game's can be"));
    }
    Ok(Json(run.store().add_round(worker, &round).await?))
}

/// Fails unless each game is this champion's, and can be replayed.
async fn expect_own_upsets(rules: Rules, champion: Generation, games: Vec<UpsetGame>) -> Result<()> {
    let is_sound = move |game: &UpsetGame| {
        let mut position = rules.start();
        let is_legal = game.moves.iter().all(|&action| position.play(Action(action)));
        is_legal
            && game.generation == champion
            && game.seat < rules.players()
            && is_player_name(&game.opponent)
    };
    if blocking(move || Ok(games.iter().all(is_sound))).await? {
        return Ok(());
    }
    Err(HttpError::bad_request(
        "a round's upset games are legal games of its own champion against named players",
    ))
}
