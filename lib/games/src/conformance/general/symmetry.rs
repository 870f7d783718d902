//! Whether a position of a general game and its image under a symmetry play alike.

use std::collections::HashMap;

use super::inputs::{Observed, is_close};
use crate::{
    Action, Position, Symmetry, Turn, after,
    conformance::position::{check_moved_actions, check_moved_pieces, moved_bit_planes, require},
    definition::{Definition, State},
    rules::BoxedDefinition,
};

/// How far the probabilities of one position may differ by rounding.
const TOLERANCE: f32 = 1e-4;
/// The most actions that are played both in a position and in its image.
const MAX_PLAYED_ACTIONS: usize = 32;

/// An error says how the position and its image differ.
pub(super) fn check(
    game: &BoxedDefinition,
    position: &Position,
    actions: &[Action],
    symmetry: Symmetry,
) -> Result<(), &'static str> {
    let geometry = game.spec().geometry;
    let image = position.transformed(symmetry);
    let is_chance = position.turn() == Turn::Chance;
    if symmetry == Symmetry::IDENTITY {
        require(image == *position, "the position changes")?;
        let stays = |&action: &Action| game.transform_action(action, symmetry) == action;
        return require(is_chance || actions.iter().all(stays), "an action changes");
    }
    require(image.turn() == position.turn(), "the turn changes")?;
    let mut returns = position.returns().to_vec().into_iter().zip(image.returns().to_vec());
    require(returns.all(|(own, images)| is_close(own, images)), "the returns change")?;
    check_moved_pieces(position, &image, symmetry, geometry)?;
    if is_chance {
        check_outcomes(position, &image, symmetry)?;
    } else {
        let stride = actions.len().div_ceil(MAX_PLAYED_ACTIONS).max(1);
        check_moved_actions(game, position, &image, actions, stride, symmetry)?;
    }
    match (Observed::of(position, geometry), Observed::of(&image, geometry)) {
        (None, None) => Ok(()),
        (Some(original), Some(image)) if original.seat == image.seat => {
            check_inputs(&original, &image, symmetry)
        }
        _ => Err("the afterstate's seat changes"),
    }
}

/// Outcomes have no images, so this compares the probabilities of the positions that they lead to.
fn check_outcomes(position: &Position, image: &Position, symmetry: Symmetry) -> Result<(), &'static str> {
    let mut surplus: HashMap<Position, f32> = HashMap::new();
    for (outcome, probability) in position.chance_outcomes() {
        *surplus.entry(after(position, outcome).transformed(symmetry)).or_default() += probability;
    }
    for (outcome, probability) in image.chance_outcomes() {
        *surplus.entry(after(image, outcome)).or_default() -= probability;
    }
    require(surplus.values().all(|surplus| surplus.abs() <= TOLERANCE), "chance's outcomes differ")
}

/// Training moves the planes' squares, and leaves flags and scalars as they are.
fn check_inputs(original: &Observed, image: &Observed, symmetry: Symmetry) -> Result<(), &'static str> {
    let geometry = original.batch.geometry();
    require(
        image.inputs().bit_planes == moved_bit_planes(&original.batch, symmetry),
        "the planes do not follow the board",
    )?;
    require(image.inputs().flags == original.inputs().flags, "the flags change")?;
    let squares = geometry.squares();
    let image_reals: Vec<f32> = image.reals().collect();
    for (index, number) in original.reals().enumerate() {
        if index < geometry.real_planes * squares {
            let moved = index - index % squares + symmetry.square(index % squares, geometry);
            require(is_close(number, image_reals[moved]), "the real planes do not follow the board")?;
        } else {
            require(is_close(number, image_reals[index]), "the scalars change")?;
        }
    }
    Ok(())
}
