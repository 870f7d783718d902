//! The conformance check of a game's rules, in as many random games as take a few seconds.

use std::panic;

use anyhow::{Result, ensure};
use spar_games::{Rules, builtin_rules, conformance::Violation};
use spar_interpreter::Examination;

/// Shrinking a failure to a short line of moves may make the game panic thousands of times.
fn check_quietly(rules: &Rules, games: usize) -> Result<(), Violation> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| ()));
    let checked = rules.check(games);
    panic::set_hook(hook);
    checked
}

pub fn check(rules: &Rules) -> Result<String> {
    if rules.is_in_python() {
        let python = spar_interpreter::require(rules.name)?;
        let (checked, doubts) = python.examine(rules.name, Examination::Thorough)?;
        ensure!(doubts.is_empty(), doubts.join("\n"));
        return Ok(checked);
    }
    // A general game's cap may lie far beyond the length of its games, and it is asked more in each position.
    let (moves, most_games) =
        if rules.is_general { (rules.max_moves.min(1000), 50) } else { (rules.max_moves, 500) };
    let work = moves.max(1) * rules.geometry.actions().max(1) * rules.symmetries.len().max(1);
    let games = (20_000_000 / work).clamp(2, most_games);
    check_quietly(rules, games)?;
    Ok(format!("{} conforms, near the start and in {games} random games", rules.name))
}

/// Briefly checks a user's general game in Rust. Hidden randomness would otherwise show only as rejected games, or as a model
/// that knows one deal. Some checks are statistical, so a fault does not stop the run.
pub fn warn_of_faults(rules: &Rules) {
    let is_builtin = || builtin_rules().iter().any(|builtin| builtin.family == rules.family);
    if rules.is_general
        && !rules.is_in_python()
        && !is_builtin()
        && let Err(violation) = check_quietly(rules, 2)
    {
        tracing::warn!(
            "the rules fail the doctor's check, so training may fail or learn nothing: {violation}"
        );
    }
}
