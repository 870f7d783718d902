//! Boards and moves for the browser. A game in play is only its list of moves, so the server holds nothing of it.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use spar_evaluator::Effort;
use spar_games::Action;
use spar_protocol::api::{Advice, BoardLook, Exhibition, Generation, Line, PastedGame, Question};

use super::Shared;
use crate::{
    error::{Refusal, Result, blocking},
    play::boards::{self, Playthrough},
};

const MAX_SIMULATIONS: u32 = 100_000;
const LONGEST_THOUGHT: Duration = Duration::from_secs(2);

/// How the game is drawn.
#[utoipa::path(get, path = "/board", responses((status = 200, body = BoardLook)))]
pub async fn board(State(run): Shared) -> Json<BoardLook> {
    Json(boards::look(&run.game.rules))
}

/// A stored game, with its searches.
#[utoipa::path(get, path = "/games/{index}", params(("index" = u64, Path)), responses((status = 200, body = Line)))]
pub async fn stored_game(State(run): Shared, Path(index): Path<u64>) -> Result<Json<Line>> {
    Ok(Json(Playthrough::of_record(&run.game.rules, &run.store.game(index).await?)?.line()))
}

#[derive(Deserialize)]
pub struct Moves {
    #[serde(default)]
    moves: String,
}

/// The positions along some actions, which commas separate, and the legal moves after them.
#[utoipa::path(get, path = "/line", params(("moves" = Option<String>, Query)), responses((status = 200, body = Line)))]
pub async fn line(State(run): Shared, Query(Moves { moves }): Query<Moves>) -> Result<Json<Line>> {
    let action = |text: &str| {
        text.parse().map(Action).map_err(|_| Refusal::bad_request("a move is an action's number"))
    };
    let actions: Vec<Action> = moves.split_terminator(',').map(action).collect::<Result<_>>()?;
    Ok(Json(Playthrough::of_actions(&run.game.rules, actions)?.line()))
}

/// The positions of a game that is written down, and the legal moves after them.
#[utoipa::path(post, path = "/line", request_body = PastedGame, responses((status = 200, body = Line)))]
pub async fn read_line(State(run): Shared, Json(pasted): Json<PastedGame>) -> Result<Json<Line>> {
    blocking(move || Ok(Json(Playthrough::of_text(&run.game.rules, &pasted.text)?.line()))).await
}

/// A generation's move, and its opinion of the position.
#[utoipa::path(
    post, path = "/generations/{number}/think",
    params(("number" = u32, Path)),
    request_body = Question,
    responses((status = 200, body = Advice)),
)]
pub async fn think(
    State(run): Shared,
    Path(number): Path<Generation>,
    Json(Question { moves, simulations, solver }): Json<Question>,
) -> Result<Json<Advice>> {
    if simulations > MAX_SIMULATIONS {
        return Err(Refusal::bad_request(format!("there may be at most {MAX_SIMULATIONS} simulations")));
    }
    let position = Playthrough::of_actions(&run.game.rules, moves.into_iter().map(Action))?.position;
    if position.outcome().is_some() {
        return Err(Refusal::bad_request("the game is over"));
    }
    let found = run.store.generation(number).await?;
    let found = found.ok_or_else(|| Refusal::not_found(format_args!("generation {number}")))?;
    if found.pruned {
        return Err(Refusal::stale(format!("the model of generation {number} has been pruned")));
    }
    run.advise(found.model, position, Effort::counted(simulations, solver).within(LONGEST_THOUGHT))
        .await
        .map(Json)
}

/// The champion's game against itself, which goes on for as long as someone asks.
#[utoipa::path(get, path = "/exhibition", responses((status = 200, body = Exhibition)))]
pub async fn exhibition(State(run): Shared) -> Result<Json<Exhibition>> {
    run.exhibition().await.map(Json)
}
