//! Games coming in from self-play, and going out to the optimizer.

use axum::{
    Json,
    body::Bytes,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use spar_protocol::{
    api::{Stored, WorkerId},
    frames::{self, PlayedGame},
};

use super::Shared;
use crate::{
    error::{Refusal, Result, blocking},
    store::CheckedGame,
};

pub async fn upload(State(run): Shared, Path(worker): Path<WorkerId>, body: Bytes) -> Result<Json<Stored>> {
    let rules = run.game.rules;
    let games: Vec<CheckedGame> = blocking(move || {
        let games: Vec<PlayedGame> = frames::decode_games(&body).map_err(Refusal::bad_request)?;
        games.iter().map(|game| CheckedGame::new(game, &rules)).collect()
    })
    .await?;
    run.store.add_games(worker, &games).await.map(Json)
}

#[derive(Deserialize)]
pub struct Cursor {
    #[serde(default)]
    after_position: u64,
}

pub async fn page(State(run): Shared, Query(cursor): Query<Cursor>) -> Result<Vec<u8>> {
    Ok(frames::encode_games(&run.store.games_after(cursor.after_position).await?))
}
