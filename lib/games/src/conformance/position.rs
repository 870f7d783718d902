//! What must hold in each position by itself.

use std::collections::HashSet;

use spar_encoding::{Batch, Geometry, bits};

use super::fault::FaultKind;
use crate::{
    Action, Symmetry, after,
    definition::{Definition, Spec, State},
    encode,
};

pub(super) fn require<E>(holds: bool, otherwise: E) -> Result<(), E> {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub(super) fn check_spec(game: &impl Definition) -> Result<(), FaultKind> {
    let Spec { name, family, is_general, geometry, symmetries, .. } = game.spec();
    // A general game's name goes on with its options.
    let name = if is_general { family } else { name };
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-".contains(c);
    require(name.chars().all(is_plain) && !name.is_empty() && !name.starts_with('-'), FaultKind::BadName)?;
    require(geometry.is_supported(), FaultKind::UnsupportedGeometry)?;
    require(symmetries.first() == Some(&Symmetry::IDENTITY), FaultKind::IdentityNotFirst)?;
    require(symmetries.iter().all(|symmetry| symmetry.fits(geometry)), FaultKind::SymmetryDoesNotFit)?;
    require(game.start().outcome().is_none(), FaultKind::OverAtStart)
}

/// Any other character means something in a transcript or in PGN, and `1-0` and `0-1` are results there.
fn can_be_written(name: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    name.split('-').all(is_word) && !["1-0", "0-1"].contains(&name)
}

pub(super) fn check_names(state: &impl State, actions: &[Action]) -> Result<(), FaultKind> {
    let names: HashSet<String> = actions.iter().map(|&action| state.action_name(action)).collect();
    require(names.len() == actions.len(), FaultKind::DuplicateActionName)?;
    match names.into_iter().filter(|name| !can_be_written(name)).min() {
        Some(name) => Err(FaultKind::UnwritableActionName(name)),
        None => Ok(()),
    }
}

pub(super) fn check_position<D: Definition>(game: &D, state: &D::State) -> Result<(), FaultKind> {
    let Spec { geometry, symmetries, .. } = game.spec();
    let actions: Vec<Action> = state.legal_actions().collect();
    require(actions.is_empty() == state.outcome().is_some(), FaultKind::ActionsDisagreeWithOutcome)?;
    require(actions.is_sorted_by(|a, b| a < b), FaultKind::UnsortedActions)?;
    require(actions.iter().all(|action| action.index() < geometry.actions()), FaultKind::ActionOutOfRange)?;
    check_names(state, &actions)?;
    require(state.heuristic().unsigned_abs() <= 100_000, FaultKind::HeuristicOutOfRange)?;
    if !actions.is_empty() {
        Batch::from_words(geometry, encoded(state, geometry).words().to_vec())
            .map_err(FaultKind::MalformedEncoding)?;
    }
    let mut squares =
        actions.iter().map(|&action| state.footprint(action)).flat_map(|on| [on.from, on.to]).flatten();
    require(squares.all(|square| square < geometry.squares()), FaultKind::FootprintOffBoard)?;
    for &symmetry in symmetries {
        check_symmetry(game, state, &actions, symmetry)
            .map_err(|how| FaultKind::WrongSymmetry(how, symmetry))?;
    }
    Ok(())
}

/// An error says how the position and its image differ.
fn check_symmetry<D: Definition>(
    game: &D,
    state: &D::State,
    actions: &[Action],
    symmetry: Symmetry,
) -> Result<(), &'static str> {
    let geometry = game.spec().geometry;
    let image = state.transformed(symmetry);
    require(image.outcome() == state.outcome(), "the outcome changes")?;
    require(image.to_move() == state.to_move(), "the player to move changes")?;
    check_moved_pieces(state, &image, symmetry, geometry)?;
    check_moved_actions(game, state, &image, actions, 1, symmetry)?;
    let planes_follow =
        || encoded(&image, geometry).get(0).planes == moved_bit_planes(&encoded(state, geometry), symmetry);
    require(actions.is_empty() || planes_follow(), "the planes do not follow the board")
}

pub(super) fn check_moved_pieces<S: State>(
    state: &S,
    image: &S,
    symmetry: Symmetry,
    geometry: Geometry,
) -> Result<(), &'static str> {
    let has_moved = |square| image.owner_seat(symmetry.square(square, geometry)) == state.owner_seat(square);
    require((0..geometry.squares()).all(has_moved), "pieces are misplaced")
}

/// Compares the legal actions, and what follows from one in every `stride` of them.
pub(super) fn check_moved_actions<D: Definition>(
    game: &D,
    state: &D::State,
    image: &D::State,
    actions: &[Action],
    stride: usize,
    symmetry: Symmetry,
) -> Result<(), &'static str> {
    let mut images: Vec<Action> =
        actions.iter().map(|&action| game.transform_action(action, symmetry)).collect();
    let legal: Vec<Action> = image.legal_actions().collect();
    require(images.iter().all(|image| legal.binary_search(image).is_ok()), "a legal action becomes illegal")?;
    for (&action, &action_image) in actions.iter().zip(&images).step_by(stride) {
        let played = after(state, action);
        let image_played = after(image, action_image);
        require(played.transformed(symmetry) == image_played, "a move leads elsewhere")?;
    }
    images.sort();
    require(legal == images, "the legal actions differ")
}

/// The bit planes of a batch's only position, seen through a symmetry. Training moves the bits in this way, instead of
/// encoding the transformed position.
pub(super) fn moved_bit_planes(original: &Batch, symmetry: Symmetry) -> Vec<u64> {
    let geometry = original.geometry();
    let inputs = geometry.split_inputs(original.get(0).planes);
    let mut moved = vec![0; inputs.bit_planes.len()];
    for (plane, from) in inputs.each_bit_plane(geometry).enumerate() {
        for square in bits::of(from).take_while(|&square| square < geometry.squares()) {
            bits::set(&mut moved[plane * geometry.plane_words()..], symmetry.square(square, geometry));
        }
    }
    moved
}

pub(super) fn encoded(state: &impl State, geometry: Geometry) -> Batch {
    let mut batch = Batch::new(geometry);
    encode(state, &mut batch);
    batch
}
