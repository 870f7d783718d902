//! What must hold in each position of a general game by itself.

use spar_encoding::Geometry;

use super::{GeneralFault, inputs::Observed, symmetry};
use crate::{
    Action, Position, Turn, after,
    conformance::{
        fault::FaultKind,
        position::{check_names, require},
    },
    definition::{Definition, Spec, State},
    rules::BoxedDefinition,
};

/// About how many moves are played again in each position, and the most times for one move.
const REPEATED_MOVES: usize = 64;
const MAX_REPEATS: usize = 24;
/// How often a question about a position is asked again.
const REPEATED_QUESTIONS: usize = 3;

pub(super) fn check_position(game: &BoxedDefinition, position: &Position) -> Result<(), FaultKind> {
    let Spec { geometry, symmetries, .. } = game.spec();
    // Randomness would make any later check fail for a misleading reason.
    check_answers_repeat(position, geometry)?;
    let actions: Vec<Action> = position.legal_actions().collect();
    check_moves_repeat(position, &actions)?;

    check_names(position, &actions)?;
    if let Some(illegal) = position.candidate_actions().find(|action| actions.binary_search(action).is_err())
    {
        return Err(GeneralFault::IllegalCandidate(illegal.index()).into());
    }
    check_position_text(game, position)?;
    let lacks_margin = geometry.has_margin && position.turn() == Turn::Over && position.margin().is_none();
    require(!lacks_margin, GeneralFault::NoMargin)?;
    if position.turn() != Turn::Over {
        // The cap could fall on any position, and the adapter checks what this gives.
        position.adjudication();
        let has_heuristic = game.start().heuristic_returns().is_some();
        require(position.heuristic_returns().is_some() == has_heuristic, GeneralFault::PartialHeuristic)?;
    }
    check_drawing(position, &actions, geometry)?;
    for &symmetry in symmetries {
        symmetry::check(game, position, &actions, symmetry)
            .map_err(|how| GeneralFault::WrongSymmetry(how, symmetry))?;
    }
    Ok(())
}

fn check_position_text(game: &BoxedDefinition, position: &Position) -> Result<(), GeneralFault> {
    let Some(text) = position.position_text() else { return Ok(()) };
    let why = match game.parse_position(&text).map(|read| read.position_text()) {
        Ok(again) if again.as_ref() == Some(&text) => return Ok(()),
        Ok(again) => format!("it reads it as {:?}", again.unwrap_or_default()),
        Err(why) => why,
    };
    Err(GeneralFault::UnreadableText { method: "position_text", text, why })
}

fn check_answer_repeats<T: PartialEq>(method: &'static str, ask: impl Fn() -> T) -> Result<(), GeneralFault> {
    let first = ask();
    require((0..REPEATED_QUESTIONS).all(|_| ask() == first), GeneralFault::RandomAnswer(method))
}

fn check_answers_repeat(position: &Position, geometry: Geometry) -> Result<(), GeneralFault> {
    check_answer_repeats("turn", || position.turn())?;
    let method = if position.turn() == Turn::Chance { "chance_outcomes" } else { "legal_actions" };
    check_answer_repeats(method, || position.legal_actions().collect::<Vec<_>>())?;
    check_answer_repeats("returns", || position.returns())?;
    check_answer_repeats("observe", || Observed::of(position, geometry).map(|observed| observed.batch))
}

fn check_moves_repeat(position: &Position, actions: &[Action]) -> Result<(), GeneralFault> {
    let repeats = (REPEATED_MOVES / actions.len().max(1)).clamp(1, MAX_REPEATS);
    for &action in actions {
        let first = after(position, action);
        if (0..repeats).any(|_| after(position, action) != first) {
            return Err(GeneralFault::RandomMove(position.action_name(action)));
        }
    }
    Ok(())
}

/// Asks for all that the dashboard shows.
fn check_drawing(position: &Position, actions: &[Action], geometry: Geometry) -> Result<(), GeneralFault> {
    position.text();
    for square in 0..geometry.squares() {
        position.owner_seat(square);
    }
    let picture = position.picture();
    if let Some(picture) = &picture {
        let mut seats = picture.cells.iter().filter_map(|cell| cell.piece);
        if let Some(seat) = seats.find(|&seat| seat >= geometry.players) {
            return Err(GeneralFault::PieceOfNoSeat(seat));
        }
        let notes = picture.seat_notes.len();
        require(notes <= geometry.players, GeneralFault::TooManySeatNotes(notes))?;
    }
    let cells = picture.map_or(geometry.squares(), |picture| picture.cells.len());
    for &action in actions {
        let footprint = position.footprint(action);
        if let Some(cell) = [footprint.from, footprint.to].into_iter().flatten().find(|&cell| cell >= cells) {
            return Err(GeneralFault::FootprintOffPicture {
                action: position.action_name(action),
                cell,
                cells,
            });
        }
    }
    Ok(())
}
