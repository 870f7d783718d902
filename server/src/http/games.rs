//! Games coming in from self-play and from files, and going out to the optimizer.

use axum::{
    Extension, Json,
    body::Bytes,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use spar_api::{
    ProtocolVersion, RecordVersion, Stored, WorkerId,
    frames::{FramedGame, ImportedGame, PlayedGame},
};
use spar_games::{GameRecord, Rules};
use spar_run::{RunError, store::CheckedGame};

use super::{Live, openapi::Frame};
use crate::{
    error::{HttpError, Result, blocking},
    run::LiveRun,
};

/// An upload up to this size is quicker to replay in place than to hand to another thread.
const SMALL_UPLOAD_BYTES: usize = 8 << 10;

/// Replays and stores games, all or none, and answers once they are on disk.
#[utoipa::path(
    post, path = "/workers/{worker}/games",
    params(("worker" = u32, Path)),
    request_body(content = Frame, content_type = "application/octet-stream"),
    responses((status = 200, body = Stored)),
)]
pub async fn upload(
    State(run): Live,
    Extension(version): Extension<ProtocolVersion>,
    Path(worker): Path<WorkerId>,
    body: Bytes,
) -> Result<Json<Stored>> {
    if !run.workers().has(worker) {
        run.store().worker(worker).await?;
    }
    let check = move |game: &PlayedGame, rules: &Rules| CheckedGame::played(worker, game, rules);
    store(&run, version, body, |game| &game.record, check).await
}

/// Replays and stores games from files.
#[utoipa::path(
    post, path = "/imports",
    request_body(content = Frame, content_type = "application/octet-stream"),
    responses((status = 200, body = Stored)),
)]
pub async fn import(
    State(run): Live,
    Extension(version): Extension<ProtocolVersion>,
    body: Bytes,
) -> Result<Json<Stored>> {
    store(&run, version, body, |game: &ImportedGame| &game.record, CheckedGame::imported).await
}

async fn store<T: FramedGame + 'static>(
    run: &LiveRun,
    version: ProtocolVersion,
    body: Bytes,
    record: fn(&T) -> &GameRecord,
    check: impl Fn(&T, &Rules) -> std::result::Result<CheckedGame, RunError> + Send + 'static,
) -> Result<Json<Stored>> {
    run.expect_room()?;
    let rules = *run.rules();
    // Python's rules wait for the interpreter's lock, which must not hold up other requests.
    let is_quick = body.len() <= SMALL_UPLOAD_BYTES && !rules.is_in_python();
    let replay = move || -> Result<Vec<CheckedGame>> {
        let games: Vec<T> = version.decode_games(&body).map_err(HttpError::bad_request)?;
        let _positions = GameRecord::prefetch(&rules, games.iter().map(record));
        games.iter().map(|game| Ok(check(game, &rules)?)).collect()
    };
    let games = if is_quick { replay()? } else { blocking(replay).await? };
    Ok(Json(run.store().add_games(games).await?))
}

#[derive(Deserialize)]
pub struct Cursor {
    #[serde(default)]
    after_position: u64,
}

/// Training data: up to 1,000 games that follow the run's first `after_position` positions, or fewer once they
/// reach 4 MiB. Only an empty page is the end. Damaged games are left out, and in protocol 1 so are those that were
/// adjudicated or have another start.
#[utoipa::path(
    get, path = "/game-records",
    params(("after_position" = Option<u64>, Query)),
    responses((status = 200, body = Frame, content_type = "application/octet-stream")),
)]
pub async fn page(
    State(run): Live,
    Extension(version): Extension<ProtocolVersion>,
    Query(cursor): Query<Cursor>,
) -> Result<Vec<u8>> {
    let mut after_position = cursor.after_position;
    loop {
        let mut page = run.store().games_after(after_position, Some(run.rules())).await?;
        if let Some(first) = page.damage.first() {
            run.faults().note_damage(format!("Training leaves out games that are damaged: {first}."));
        }
        let end = page.games.last().map(|last| last.position_end);
        page.games.retain(|game| RecordVersion::needed_for(&game.record) <= version.record_version());
        match end {
            Some(end) if page.games.is_empty() => after_position = end,
            _ => return Ok(version.encode_games(&page.games)),
        }
    }
}
