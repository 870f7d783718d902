//! Boards and moves for the browser. A game in play is only its list of moves, so the server holds nothing of it.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use spar_api::{Advice, BoardLook, Exhibition, Generation, Line, MoveList, PastedGame, Question};
use spar_engine::SearchLimits;
use spar_games::{Action, Rules, Turn};
use utoipa::IntoParams;

use super::Served;
use crate::{
    error::{HttpError, Result, blocking},
    play::{self, Playthrough, Window},
};

const MAX_SIMULATIONS: u32 = 100_000;
const MAX_SEARCH_TIME: Duration = Duration::from_secs(2);

/// Which moves of a game an answer describes.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Span {
    /// How many moves to leave out at the start.
    from: Option<usize>,
    /// The most moves to describe.
    limit: Option<usize>,
}

impl Span {
    fn window(&self, rules: &Rules) -> Window {
        Window::new(rules, self.from.unwrap_or(0), self.limit)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Dice {
    /// A seed with which to draw any outcomes of chance that are due after the moves.
    dice: Option<u64>,
}

/// How the game is drawn.
#[utoipa::path(get, path = "/board", responses((status = 200, body = BoardLook)))]
pub async fn board(State(run): Served) -> Result<Json<BoardLook>> {
    blocking(move || Ok(Json(play::look(run.rules())))).await
}

/// A stored game, with its searches.
#[utoipa::path(
    get, path = "/games/{index}",
    params(("index" = u64, Path), Span),
    responses((status = 200, body = Line)),
)]
pub async fn stored_game(
    State(run): Served,
    Path(index): Path<u64>,
    Query(span): Query<Span>,
) -> Result<Json<Line>> {
    let record = run.store().game(index).await?;
    blocking(move || play::stored_line(run.rules(), &record, span.window(run.rules())).map(Json)).await
}

#[derive(Deserialize)]
pub struct Moves {
    #[serde(default)]
    moves: String,
}

/// The positions along a comma-separated list of action numbers, and the legal moves at its end.
#[utoipa::path(
    get, path = "/line",
    params(("moves" = Option<String>, Query), Span, Dice),
    responses((status = 200, body = Line)),
)]
pub async fn line(
    run: Served,
    Query(Moves { moves }): Query<Moves>,
    span: Query<Span>,
    dice: Query<Dice>,
) -> Result<Json<Line>> {
    let number =
        |text: &str| text.parse().map_err(|_| HttpError::bad_request("a move is an action's number"));
    let moves = moves.split_terminator(',').map(number).collect::<Result<_>>()?;
    long_line(run, span, dice, Json(MoveList { moves })).await
}

/// The same as `GET /line`, for a list of any length.
#[utoipa::path(
    post, path = "/line/moves",
    params(Span, Dice),
    request_body = MoveList,
    responses((status = 200, body = Line)),
)]
pub async fn long_line(
    State(run): Served,
    Query(span): Query<Span>,
    Query(Dice { dice }): Query<Dice>,
    Json(MoveList { moves }): Json<MoveList>,
) -> Result<Json<Line>> {
    blocking(move || {
        let rules = run.rules();
        let mut replay = Playthrough::of_actions(rules, moves.into_iter().map(Action), span.window(rules))?;
        if let Some(seed) = dice {
            replay.play_chance(seed)?;
        }
        Ok(Json(replay.line(0)))
    })
    .await
}

/// The same for a game in a text format, such as a transcript, GGF or PGN.
#[utoipa::path(
    post, path = "/line",
    params(Span),
    request_body = PastedGame,
    responses((status = 200, body = Line)),
)]
pub async fn read_line(
    State(run): Served,
    Query(span): Query<Span>,
    Json(pasted): Json<PastedGame>,
) -> Result<Json<Line>> {
    let rules = *run.rules();
    blocking(move || Ok(Json(Playthrough::of_text(&rules, &pasted.text, span.window(&rules))?.line(0)))).await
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
    let rules = *run.rules();
    let position = blocking(move || play::position_after(&rules, moves.into_iter().map(Action))).await?;
    match position.turn() {
        Turn::Seat(_) => {}
        Turn::Chance => {
            return Err(HttpError::bad_request("it is chance's turn; add its outcome to the moves"));
        }
        Turn::Over => return Err(HttpError::bad_request("the game is over")),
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
#[utoipa::path(
    get, path = "/exhibition",
    params(("from" = Option<usize>, Query)),
    responses((status = 200, body = Exhibition)),
)]
pub async fn exhibition(State(run): Served, Query(span): Query<Span>) -> Result<Json<Exhibition>> {
    run.view().demo_game().current(span.from.unwrap_or(0)).await.map(Json)
}
