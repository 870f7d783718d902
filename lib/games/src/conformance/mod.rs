//! The checks that every game must pass.

mod encodings;
mod fault;
mod general;
mod lines;
mod position;
mod results;
mod shrink;

use std::collections::{HashSet, VecDeque};

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

use self::{
    encodings::SeenEncodings,
    fault::{Fault, FaultKind, catch_panic},
    shrink::shrink,
};
use crate::{
    Action, Game, GeneralGame, Rules, after,
    definition::{Definition, GameDefinition, State},
    general::GeneralDefinition,
    rules::BoxedDefinition,
};

/// A broken promise of [`Game`] or [`GeneralGame`], with moves from the start that show it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{game}: {problem}. It shows {}", if moves.is_empty() { "at the start".into() } else { format!("after {}", moves.join(" ")) })]
#[non_exhaustive]
pub struct Violation {
    /// The game's name.
    pub game: &'static str,
    /// What is wrong, and what to do about it.
    pub problem: String,
    /// The names of the moves that lead there.
    pub moves: Vec<String>,
}

/// Checks every position near the start of `G`, and those of `games` seeded random games.
///
/// A fault near the start comes with the shortest line that shows it, and any other with one from which no move
/// or pair of moves can be left out. A panic in the game is a fault too.
pub fn check<G: Game>(games: usize) -> Result<(), Violation> {
    check_definition(&GameDefinition::<G>::NEW, games)
}

/// [`check`], for a general game with these options, which are `KEY=VALUE,...` or empty.
///
/// Positions may repeat. Randomness outside chance nodes is a fault.
pub fn check_general<G: GeneralGame>(options: &str, games: usize) -> Result<(), Violation> {
    let set_up = || {
        let definition = GeneralDefinition::<G>::new(options).map_err(|why| why.to_string())?;
        Rules::new(definition).map_err(|why| why.to_string())
    };
    let rules = catch_panic(|| set_up().map_err(FaultKind::Setup));
    rules
        .map_err(|kind| Violation { game: G::NAME, problem: kind.to_string(), moves: Vec::new() })?
        .check(games)
}

/// [`check_general`], for a game that is a value.
pub(crate) fn check_boxed(game: &BoxedDefinition, games: usize) -> Result<(), Violation> {
    general::run_checks(game, games).map_err(|fault| violation(game, &fault))
}

/// [`check`], for a game that is a value.
pub(crate) fn check_definition(game: &impl Definition, games: usize) -> Result<(), Violation> {
    run_checks(game, games).map_err(|fault| violation(game, &fault))
}

fn violation(game: &impl Definition, fault: &Fault) -> Violation {
    Violation {
        game: game.spec().name,
        problem: fault.kind.to_string(),
        moves: lines::action_names(game, &fault.line),
    }
}

fn run_checks(game: &impl Definition, games: usize) -> Result<(), Fault> {
    catch_panic(|| position::check_spec(game)).map_err(|kind| kind.after(&[]))?;
    let mut encodings = SeenEncodings::default();
    check_near_start(game, 10 * games, &mut encodings)?;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let cost_per_move = game.spec().geometry.actions() * game.spec().symmetries.len();
    for _ in 0..games {
        let line = lines::random_line(game, &mut rng);
        check_line(game, &line)
            .map_err(|fault| shrink(fault, cost_per_move, &|line| check_line(game, line)))?;
        lines::visit_with_near_misses(game, &line, |state, line| encodings.add(game, state, line))?;
    }
    results::check(game, std::iter::repeat_with(|| lines::random_line(game, &mut rng)))
}

/// Checks the first `positions` positions breadth first, so that the first fault has the shortest line.
fn check_near_start(
    game: &impl Definition,
    positions: usize,
    encodings: &mut SeenEncodings,
) -> Result<(), Fault> {
    let mut queue = VecDeque::from([Vec::new()]);
    let mut seen = HashSet::new();
    while seen.len() < positions
        && let Some(line) = queue.pop_front()
    {
        let replay = || {
            let mut state = game.start();
            let mut earlier = Vec::new();
            for &action in &line {
                let next = after(&state, action);
                earlier.push(state);
                state = next;
            }
            if earlier.contains(&state) { Err(FaultKind::Repetition) } else { Ok(state) }
        };
        let state = catch_panic(replay).map_err(|kind| kind.after(&line))?;
        if seen.insert(state.clone()) {
            catch_panic(|| position::check_position(game, &state)).map_err(|kind| kind.after(&line))?;
            encodings.add(game, &state, &line)?;
            queue.extend(state.legal_actions().map(|action| [&line[..], &[action]].concat()));
        }
    }
    Ok(())
}

/// Checks each position of a line, for as far as the line is legal.
fn check_line(game: &impl Definition, line: &[Action]) -> Result<(), Fault> {
    let mut state = game.start();
    let mut seen = HashSet::new();
    for played in 0..=line.len() {
        let step = || {
            if played > 0 {
                state.play(line[played - 1]);
            }
            if !seen.insert(state.clone()) {
                return Err(FaultKind::Repetition);
            }
            if played > game.spec().max_moves {
                return Err(FaultKind::TooLong);
            }
            position::check_position(game, &state)?;
            Ok(state.legal_actions().any(|legal| Some(&legal) == line.get(played)))
        };
        let next_is_legal = catch_panic(step).map_err(|kind| kind.after(&line[..played]))?;
        if !next_is_legal {
            break;
        }
    }
    Ok(())
}
