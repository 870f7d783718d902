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

use super::Shared;
use crate::{
    error::{Refusal, Result, blocking},
    run::Run,
    store::CheckedGame,
};

pub async fn upload(State(run): Shared, Path(worker): Path<WorkerId>, body: Bytes) -> Result<Json<Stored>> {
    run.store.worker(worker).await?;
    store(&run, body, move |game, rules| CheckedGame::played(worker, game, rules)).await
}

pub async fn import(State(run): Shared, body: Bytes) -> Result<Json<Stored>> {
    store(&run, body, CheckedGame::imported).await
}

async fn store<T: DeserializeOwned>(
    run: &Run,
    body: Bytes,
    check: impl Fn(&T, &Rules) -> Result<CheckedGame> + Send + 'static,
) -> Result<Json<Stored>> {
    let rules = run.game.rules;
    let games: Vec<CheckedGame> = blocking(move || {
        let games: Vec<T> = frames::decode_games(&body).map_err(Refusal::bad_request)?;
        games.iter().map(|game| check(game, &rules)).collect()
    })
    .await?;
    run.store.add_games(&games).await.map(Json)
}

#[derive(Deserialize)]
pub struct Cursor {
    #[serde(default)]
    after_position: u64,
}

pub async fn page(State(run): Shared, Query(cursor): Query<Cursor>) -> Result<Vec<u8>> {
    Ok(frames::encode_games(&run.store.games_after(cursor.after_position).await?))
}
