//! The checks of a general game. They run on boxed states, so they are compiled once for all games.
//!
//! The adapter already checks each thing that a game says. Here the game is made to say it, and what it says in
//! different places is compared.

mod aliased_states;
mod fault;
mod inputs;
mod position;
mod successors;
mod symmetry;

use std::collections::HashSet;

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

pub(super) use self::fault::GeneralFault;
use self::{aliased_states::AliasedStates, position::check_position};
use super::{
    fault::{Fault, FaultKind, catch_panic},
    lines,
    position::{check_spec, require},
    results,
    shrink::{shrink, shrink_by_runs},
};
use crate::{
    Action, Position, after,
    definition::{Definition, State},
    rules::BoxedDefinition,
};

/// A start that depends on one toss of a coin passes this many setups once in a million checks.
const SETUPS: usize = 20;
/// How many seeds are tried for the starts of training games.
const TRAINING_STARTS: u64 = 200;
/// Positions near the start that are checked for each random game, and the fewest in all.
const NEAR_START_PER_GAME: usize = 20;
const MIN_NEAR_START: usize = 300;
/// Random games stop once they have had this many moves for each game that was asked for.
const MOVES_PER_GAME: usize = 2000;
/// The moves of all the games whose endings are compared.
const MOVES_FOR_ENDINGS: usize = 300_000;
/// Aliased states are looked for in this many moves of a game. Each keeps its line, so the memory grows with the square.
const MOVES_FOR_ALIASES: usize = 1000;
/// What replaying a move costs, in the units of the shrinker's budget.
const COST_PER_MOVE: usize = 4;

/// A position, and the moves from the start that lead to it.
type Reached = (Position, Vec<Action>);

pub(super) fn run_checks(game: &BoxedDefinition, games: usize) -> Result<(), Fault> {
    catch_panic(|| check_setup(game)).map_err(|kind| kind.after(&[]))?;
    let near_start = check_near_start(game, MIN_NEAR_START.max(NEAR_START_PER_GAME * games))?;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let lines: Vec<_> = random_lines(game, &mut rng, MOVES_PER_GAME * games).take(games).collect();
    for line in &lines {
        check_line(game, line).map_err(|fault| shorten(game, fault))?;
    }

    // Comparing positions looks ahead of them, so it comes last, or it would report other faults too early in a line.
    let mut aliased = AliasedStates::new(game);
    if !game.spec().has_history {
        for (position, line) in &near_start {
            aliased.add(position, line)?;
        }
        for line in &lines {
            let line = &line[..line.len().min(MOVES_FOR_ALIASES)];
            lines::visit_with_near_misses(game, line, |position, line| aliased.add(position, line))?;
        }
    }

    let endings: Vec<_> = random_lines(game, &mut rng, MOVES_FOR_ENDINGS).take(results::GAMES).collect();
    for line in &endings {
        check_end(game, line).map_err(|fault| shorten(game, fault))?;
    }
    catch_panic(|| check_cap(game, &endings)).map_err(|kind| kind.after(&[]))?;
    // Returns for the wrong seats also make aliased states differ, and are the more useful thing to report.
    results::check(game, endings.into_iter())?;
    aliased.finish()
}

fn check_setup(game: &BoxedDefinition) -> Result<(), FaultKind> {
    require((0..SETUPS).all(|_| game.starts_alike()), GeneralFault::RandomStart)?;
    for text in (0..TRAINING_STARTS).filter_map(|seed| game.training_start(seed)) {
        if let Err(why) = game.parse_position(&text) {
            return Err(GeneralFault::UnreadableText { method: "training_start", text, why }.into());
        }
    }
    check_spec(game)
}

/// Random games, until they have had `moves` moves in all.
fn random_lines(
    game: &BoxedDefinition,
    rng: &mut Xoshiro256PlusPlus,
    mut moves: usize,
) -> impl Iterator<Item = Vec<Action>> {
    std::iter::from_fn(move || {
        let line = (moves > 0).then(|| lines::random_line(game, rng))?;
        moves = moves.saturating_sub(line.len());
        Some(line)
    })
}

/// Checks the first `positions` positions breadth first, so that the first fault has the shortest line.
fn check_near_start(game: &BoxedDefinition, positions: usize) -> Result<Vec<Reached>, Fault> {
    let mut reached = vec![(game.start(), Vec::new())];
    let mut seen = HashSet::new();
    let mut checked = 0;
    while let Some((position, line)) = reached.get(checked).cloned() {
        let check_and_expand = || {
            check_position(game, &position)?;
            for action in position.legal_actions() {
                let next = after(&position, action);
                if reached.len() < positions && seen.insert(next.clone()) {
                    reached.push((next, [&line[..], &[action]].concat()));
                }
            }
            Ok(())
        };
        catch_panic(check_and_expand).map_err(|kind| kind.after(&line))?;
        checked += 1;
    }
    Ok(reached)
}

/// Checks each position of a line. One that is no longer legal was drawn through a random move, which the check of an
/// earlier position has happened to miss.
fn check_line(game: &BoxedDefinition, line: &[Action]) -> Result<(), Fault> {
    let mut position = game.start();
    for played in 0..=line.len() {
        let check_and_play = || {
            check_position(game, &position)?;
            Ok(line.get(played).is_some_and(|&action| position.play(action)))
        };
        if !catch_panic(check_and_play).map_err(|kind| kind.after(&line[..played]))? {
            break;
        }
    }
    Ok(())
}

/// Checks only the last position that a line reaches by legal moves.
fn check_end(game: &BoxedDefinition, line: &[Action]) -> Result<(), Fault> {
    let mut position = game.start();
    let mut played = 0;
    let replay_and_check = || {
        while played < line.len() && position.play(line[played]) {
            played += 1;
        }
        check_position(game, &position)
    };
    catch_panic(replay_and_check).map_err(|kind| kind.after(&line[..played]))
}

fn shorten(game: &BoxedDefinition, fault: Fault) -> Fault {
    let check = |line: &[Action]| check_end(game, line);
    let fault = shrink_by_runs(fault, COST_PER_MOVE, &check);
    shrink(fault, COST_PER_MOVE, &check)
}

/// A game that reaches its cap with no points and no adjudication is a draw, so there is little to learn if most do.
fn check_cap(game: &BoxedDefinition, lines: &[Vec<Action>]) -> Result<(), FaultKind> {
    let spec = game.spec();
    let is_unscored = |line: &&Vec<Action>| {
        let end = lines::after_legal(&game.start(), line);
        end.is_some_and(|end| end.is_truncated() && end.adjudication().is_none())
    };
    let cut_off = lines.iter().filter(|line| line.len() == spec.max_moves).filter(is_unscored).count();
    let fault = GeneralFault::MostlyCutOff { cut_off, games: lines.len(), cap: spec.max_moves };
    Ok(require(spec.geometry.has_points || 2 * cut_off <= lines.len(), fault)?)
}
