//! Every built-in general game conforms, and the suite names the faults of games that do not.

use std::{env, process::Command};

use spar_games::{
    conformance::{Violation, check_general},
    definition::DefinitionWithPanicContext,
    general::GeneralDefinition,
    *,
};

use crate::faulty::Race;

/// As `spar doctor` finds it in a user's game.
fn violation(options: &str) -> Violation {
    let definition = DefinitionWithPanicContext(GeneralDefinition::<Race>::new(options).unwrap());
    Rules::new(definition).unwrap().check(10).expect_err(options)
}

fn expect(fault: &str, words: &str, moves: usize) {
    let violation = violation(&format!("fault={fault}"));
    assert!(violation.problem.contains(words) && violation.moves.len() == moves, "{fault}: {violation}");
    assert!(!violation.problem.contains("panic"), "{violation}");
}

#[test]
fn every_builtin_game_conforms() {
    let general: Vec<Rules> = builtin_rules().into_iter().filter(|rules| rules.is_general).collect();
    assert!(general.len() >= 5);
    for rules in general {
        rules.check(if rules.geometry.squares() > 64 { 1 } else { 10 }).unwrap();
    }
    check_general::<Go7>("komi=9,komi_spread=5,handicap=3", 2).unwrap();
    check_general::<Backgammon>("gammons=true,start=6:2 bar:1; 6:15", 10).unwrap();
    check_general::<Pig3>("goal=5", 10).unwrap();
}

#[test]
fn a_sound_game_conforms_even_if_it_ends_at_an_adjudicated_cap() {
    for options in
        ["", "fault=no-afterstates", "fault=scores", "fault=verdict,cap=7", "fault=next-wins+meant"]
    {
        check_general::<Race>(options, 10).unwrap();
    }
}

#[test]
fn a_broken_contract_is_named_with_its_shortest_line() {
    expect("sum", "probabilities do not sum to one, but to 0.9", 7);
    expect("negative", "has the probability -0.5", 1);
    expect("undeclared-chance", "add Setup::with_chance", 1);
    expect("large-return", "returns is out of range", 8);
    expect("short-returns", "returns has the wrong length", 8);
    expect("short-returns+scores", "returns has the wrong length", 8);
    expect("large-verdict", "adjudicate is out of range", 0);
    expect("nan", "the observation is not finite", 6);
    expect("growing", "the observation changes shape", 6);
    expect("seats-from-one", "turn names seat 3, which does not exist", 4);
    expect("afterstate-seat", "afterstate_seat names seat 3", 1);
    expect("owner", "owner names seat 3", 0);
    expect("stuck", "has no legal action", 6);
    expect("large-action", "action 2 is out of range", 0);
    expect("illegal-candidate", "candidate_actions gives action 1, which legal_actions does not", 0);
    expect("unreadable-text", "position_text gives", 6);
    expect("unreadable-start", "training_start gives", 0);
}

#[test]
fn a_broken_contract_prints_no_panic() {
    let test = "conformance::a_broken_contract_is_named_with_its_shortest_line";
    let output =
        Command::new(env::current_exe().unwrap()).args([test, "--exact", "--nocapture"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"));
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
}

#[test]
fn hidden_randomness_is_named_with_the_advice_of_a_chance_node() {
    for (fault, words) in [
        ("random-start", "in the state: the start differs"),
        ("seed+no-symmetry", "in the state: the text and the observation are the same"),
        ("seed+no-symmetry+no-afterstates", "in the state: the text and the observation are the same"),
        ("random-move", "in a move: playing"),
        ("drawn-early", "in chance_outcomes"),
        ("noise", "in observe"),
    ] {
        let Violation { problem, moves, .. } = violation(&format!("fault={fault}"));
        assert!(problem.starts_with(&format!("randomness is hidden {words}")), "{problem}");
        assert!(problem.contains("chance node") && !problem.contains("plane"), "{problem}");
        assert!(moves.len() <= 7, "{fault}: {moves:?}");
    }
}

#[test]
fn an_observation_that_says_too_little_is_named() {
    expect("blind", "the observation omits part of the state", 5);
    expect("blind+no-afterstates", "the observation omits part of the state", 4);
    expect("unmarked", "an afterstate looks like a decision", 1);
}

#[test]
fn a_wrong_symmetry_is_named_for_each_kind_of_input_and_for_chance() {
    expect("lopsided-bit", "the planes do not follow", 1);
    expect("lopsided-real", "the real planes do not follow", 1);
    expect("lopsided-flag", "the flags change", 1);
    expect("lopsided-scalar", "the scalars change", 1);
    expect("biased", "chance's outcomes differ", 1);
}

#[test]
fn faults_in_what_is_shown_and_guessed_are_named() {
    expect("one-name", "share a name", 1);
    expect("small-picture", "the footprint of b1 names cell 1", 0);
    expect("fourth-piece", "a piece of seat 3", 0);
    expect("late-heuristic", "None in others", 6);
}

#[test]
fn suspicious_endings_are_named() {
    expect("relative", "wrong seats: the same player wins", 8);
    expect("next-wins", "wrong seats: whoever moves last loses", 8);
    assert!(violation("cap=7").problem.contains("300 of 300 random games reach the cap of 7 moves"));
}

#[test]
fn a_fault_far_from_the_start_keeps_its_kind_while_its_line_is_shortened() {
    // A random game has about 240 moves. The shortest has 176.
    let violation = violation("goal=60,fault=large-return");
    assert!(violation.problem.contains("returns is out of range"), "{violation}");
    assert!((176..=200).contains(&violation.moves.len()), "{}", violation.moves.len());
    let start = crate::rules::<Race>("goal=60").start();
    assert_eq!(crate::after_names(&start, &violation.moves.join(" ")).turn(), Turn::Over);
}

#[test]
fn a_panic_and_a_bad_option_are_faults_too() {
    assert!(violation("fault=panic").problem.contains("play(Action(0)) panicked (half way)"));
    assert!(check_general::<Race>("gaol=4", 1).unwrap_err().problem.contains("there is no option"));
}
