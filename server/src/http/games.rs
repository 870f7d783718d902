//! Games coming in from self-play and from files, and going out to the optimizer.

use axum::{
    Json,
    body::Bytes,
    extract::{Path, Query, State},
};
use serde::{Deserialize, de::DeserializeOwned};
use spar_games::Rules;
use spar_protocol::{
    api::{Stored, WorkerId},
    frames,
};

use super::{Shared, openapi::Frame};
use crate::{
    error::{Refusal, Result, blocking},
    run::Run,
    store::CheckedGame,
};

/// Replaying so little is quicker than handing it to another thread.
const SMALL_UPLOAD_BYTES: usize = 8 << 10;

/// Replays and stores games, all or none, and answers once they are on disk.
#[utoipa::path(
    post, path = "/workers/{worker}/games",
    params(("worker" = u32, Path)),
    request_body(content = Frame, content_type = "application/octet-stream"),
    responses((status = 200, body = Stored)),
)]
pub async fn upload(State(run): Shared, Path(worker): Path<WorkerId>, body: Bytes) -> Result<Json<Stored>> {
    if !run.roster.has(worker) {
        run.store.worker(worker).await?;
    }
    store(&run, body, move |game, rules| CheckedGame::played(worker, game, rules)).await
}

/// Replays and stores games from files.
#[utoipa::path(
    post, path = "/imports",
    request_body(content = Frame, content_type = "application/octet-stream"),
    responses((status = 200, body = Stored)),
)]
pub async fn import(State(run): Shared, body: Bytes) -> Result<Json<Stored>> {
    store(&run, body, CheckedGame::imported).await
}

async fn store<T: DeserializeOwned>(
    run: &Run,
    body: Bytes,
    check: impl Fn(&T, &Rules) -> Result<CheckedGame> + Send + 'static,
) -> Result<Json<Stored>> {
    run.expect_room()?;
    let rules = run.game.rules;
    let is_small = body.len() <= SMALL_UPLOAD_BYTES;
    let replay = move || -> Result<Vec<CheckedGame>> {
        let games: Vec<T> = frames::decode_games(&body).map_err(Refusal::bad_request)?;
        games.iter().map(|game| check(game, &rules)).collect()
    };
    let games = if is_small { replay()? } else { blocking(replay).await? };
    run.store.add_games(games).await.map(Json)
}

#[derive(Deserialize)]
pub struct Cursor {
    #[serde(default)]
    after_position: u64,
}

/// Up to 1,000 games that follow so many of the run's positions. Damaged ones are left out.
#[utoipa::path(
    get, path = "/game-records",
    params(("after_position" = Option<u64>, Query)),
    responses((status = 200, body = Frame, content_type = "application/octet-stream")),
)]
pub async fn page(State(run): Shared, Query(cursor): Query<Cursor>) -> Result<Vec<u8>> {
    let page = run.store.games_after(cursor.after_position, Some(&run.game.rules)).await?;
    if let Some(first) = page.damage.first() {
        run.faults.note_damage(format!("Training leaves out games that are damaged: {first}."));
    }
    Ok(frames::encode_games(&page.games))
}
