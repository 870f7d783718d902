//! Joining, heartbeats and leaving.

use axum::{
    Json,
    extract::{Path, State},
};
use spar_protocol::{
    Endpoint,
    api::{Directive, ErrorCode, Hello, Role, Welcome, Work, WorkerId},
};
use tokio::sync::MutexGuard;

use super::Shared;
use crate::{
    error::{Refusal, Result},
    run::Run,
};

/// Joins the run, and gives an id and the config.
#[utoipa::path(post, path = "/workers", request_body = Hello, responses((status = 200, body = Welcome)))]
pub async fn join(State(run): Shared, Json(hello): Json<Hello>) -> Result<Json<Welcome>> {
    check(&run, &hello)?;
    let in_force = run.in_force();
    let _admitted = admit(&run, hello.role).await?;
    let worker = run.store.add_worker(&hello, in_force.revision).await?;
    run.roster.add(worker, hello, Some(Work::default()));
    Ok(Json(Welcome {
        worker,
        run: run.id.clone(),
        config: in_force.config.clone(),
        network: run.dir.network(),
        directive: run.directive(&in_force).await?,
    }))
}

/// Keeps a deterministic run to one self-play worker, if the result is held until this one is on the roster.
async fn admit(run: &Run, role: Role) -> Result<Option<MutexGuard<'_, ()>>> {
    if !run.in_force().config.deterministic || role != Role::SelfPlay {
        return Ok(None);
    }
    let admitting = run.admitting.lock().await;
    if run.roster.has_any(role) {
        // The first may just have been killed, so the second is told to try again.
        return Err(Refusal::new(ErrorCode::Overloaded, "a deterministic run has only one self-play worker"));
    }
    Ok(Some(admitting))
}

fn check(run: &Run, hello: &Hello) -> Result<()> {
    // These names are printed on terminals.
    let mut names = [&hello.host, &hello.device].into_iter().chain(&hello.address).chain(hello.games.keys());
    if names.any(|name| name.len() > 255 || name.contains(char::is_control)) {
        return Err(Refusal::bad_request(
            "a name or an address is at most 255 bytes, with no control characters",
        ));
    }
    let has_address = hello.address.as_ref().map(|address| address.parse::<Endpoint>().is_ok());
    if has_address != (hello.role == Role::Inference).then_some(true) {
        return Err(Refusal::bad_request(
            "an inference server gives its URL as its address, and no other role has one",
        ));
    }
    let (game, geometry) = (run.game.rules.name, run.game.rules.geometry);
    let theirs = match hello.games.get(game) {
        Some(theirs) if *theirs != geometry => format!("encodes it in another way than as {geometry}"),
        None if !hello.games.is_empty() => {
            format!("plays only {}", hello.games.keys().map(String::as_str).collect::<Vec<_>>().join(", "))
        }
        _ => return Ok(()),
    };
    Err(Refusal::new(ErrorCode::WrongRun, format!("this run's game is {game}, and the worker {theirs}")))
}

/// Reports work, and gives the model to play and the run's state.
#[utoipa::path(
    post, path = "/workers/{worker}/heartbeat",
    params(("worker" = u32, Path)),
    request_body = Work,
    responses((status = 200, body = Directive)),
)]
pub async fn heartbeat(
    State(run): Shared,
    Path(id): Path<WorkerId>,
    Json(work): Json<Work>,
) -> Result<Json<Directive>> {
    run.store.note_heartbeat(id);
    if !run.roster.beat(id, work) {
        // It joined before this server started, or was silent for a while.
        let hello = run.store.worker(id).await?;
        let _admitted = admit(&run, hello.role).await?;
        run.roster.add(id, hello, None);
    }
    run.directive(&run.in_force()).await.map(Json)
}

/// Leaves the run, and frees the worker's leases.
#[utoipa::path(delete, path = "/workers/{worker}", params(("worker" = u32, Path)), responses((status = 200)))]
pub async fn leave(State(run): Shared, Path(id): Path<WorkerId>) -> Json<()> {
    run.store.release(id);
    run.roster.remove(id);
    Json(())
}

/// The URLs of the live inference servers.
#[utoipa::path(get, path = "/inference-servers", responses((status = 200, body = Vec<String>)))]
pub async fn inference_servers(State(run): Shared) -> Json<Vec<String>> {
    Json(run.roster.inference_servers())
}
