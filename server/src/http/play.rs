//! Boards and moves for the browser. A game in play is only its list of moves, so the server holds nothing of it.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use spar_api::{Advice, BoardLook, Exhibition, Generation, Line, PastedGame, Question};
use spar_engine::SearchLimits;
use spar_games::Action;

use super::Served;
use crate::{
    error::{HttpError, Result, blocking},
    play::boards::{self, Playthrough},
};

const MAX_SIMULATIONS: u32 = 100_000;
const MAX_SEARCH_TIME: Duration = Duration::from_secs(2);

/// How the game is drawn.
#[utoipa::path(get, path = "/board", responses((status = 200, body = BoardLook)))]
pub async fn board(State(run): Served) -> Json<BoardLook> {
    Json(boards::look(run.rules()))
}

/// A stored game, with its searches.
#[utoipa::path(get, path = "/games/{index}", params(("index" = u64, Path)), responses((status = 200, body = Line)))]
pub async fn stored_game(State(run): Served, Path(index): Path<u64>) -> Result<Json<Line>> {
    Ok(Json(Playthrough::of_record(run.rules(), &run.store().game(index).await?)?.line()))
}

#[derive(Deserialize)]
pub struct Moves {
    #[serde(default)]
    moves: String,
}

/// The positions along a comma-separated list of action numbers, and the legal moves at its end.
#[utoipa::path(get, path = "/line", params(("moves" = Option<String>, Query)), responses((status = 200, body = Line)))]
pub async fn line(State(run): Served, Query(Moves { moves }): Query<Moves>) -> Result<Json<Line>> {
    let action = |text: &str| {
        text.parse().map(Action).map_err(|_| HttpError::bad_request("a move is an action's number"))
    };
    let actions: Vec<Action> = moves.split_terminator(',').map(action).collect::<Result<_>>()?;
    Ok(Json(Playthrough::of_actions(run.rules(), actions)?.line()))
}

/// The same for a game in a text format, such as a transcript, GGF or PGN.
#[utoipa::path(post, path = "/line", request_body = PastedGame, responses((status = 200, body = Line)))]
pub async fn read_line(State(run): Served, Json(pasted): Json<PastedGame>) -> Result<Json<Line>> {
    blocking(move || Ok(Json(Playthrough::of_text(run.rules(), &pasted.text)?.line()))).await
}

/// Searches a position with a generation's model, and gives its best move, value and policy.
#[utoipa::path(
    post, path = "/generations/{number}/think",
    params(("number" = u32, Path)),
    request_body = Question,
    responses((status = 200, body = Advice)),
)]
pub async fn think(
    State(run): Served,
    Path(number): Path<Generation>,
    Json(Question { moves, simulations, solver }): Json<Question>,
) -> Result<Json<Advice>> {
    if simulations > MAX_SIMULATIONS {
        return Err(HttpError::bad_request(format!("there may be at most {MAX_SIMULATIONS} simulations")));
    }
    let position = Playthrough::of_actions(run.rules(), moves.into_iter().map(Action))?.position;
    if position.outcome().is_some() {
        return Err(HttpError::bad_request("the game is over"));
    }
    let found = run.store().generation(number).await?;
    let found = found.ok_or_else(|| HttpError::not_found(format_args!("generation {number}")))?;
    if found.pruned {
        return Err(HttpError::stale(format!("the model of generation {number} has been pruned")));
    }
    run.view()
        .analysis()
        .analyze(found.model, position, SearchLimits::counted(simulations, solver).within(MAX_SEARCH_TIME))
        .await
        .map(Json)
}

/// A demo game of the champion against itself, which advances for as long as someone polls it.
#[utoipa::path(get, path = "/exhibition", responses((status = 200, body = Exhibition)))]
pub async fn exhibition(State(run): Served) -> Result<Json<Exhibition>> {
    run.view().demo_game().current().await.map(Json)
}
