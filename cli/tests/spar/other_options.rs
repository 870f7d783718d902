//! What each command does with a model, a run or a file whose game has other options.

use crate::harness::Scratch;

const DIFFERENCE: &str = "goal is 20, not the default";

#[test]
fn a_fork_reports_other_options_and_another_range_of_returns() {
    let said =
        Scratch::with_model("backgammon").succeed("spar fork model --run x --game backgammon,gammons=true");
    for words in ["gammons is true, not the default", "value head starts afresh", "zero-sum returns up to 3"]
    {
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn a_refusal_names_the_options_that_differ_and_a_remedy() {
    let scratch = Scratch::with_model("pig,goal=20");
    scratch.fail("spar match model random --game pig", 1, &[DIFFERENCE, "use --game pig,goal=20"]);

    scratch.succeed("spar fork model --run run");
    scratch.fail("spar train --run run --game pig", 2, &[DIFFERENCE, "resume it with --game pig,goal=20"]);
    let fork = "spar fork run --run other --game \"pig,goal=20,start=1 2 1 0\"";
    scratch.fail(&format!("{fork} --games"), 2, &["start is 1 2 1 0", "leave out --games"]);
    scratch.succeed(fork);
    scratch.fail("spar compare run other", 1, &["start is 1 2 1 0", "the same options"]);
    scratch.fail("spar match run other", 1, &["start is 1 2 1 0", "the same options"]);

    let line = "spar match random greedy --pairs 1 --out saved --game";
    scratch.succeed(&format!("{line} pig,goal=20"));
    scratch.fail(&format!("{line} pig"), 1, &[DIFFERENCE, "resume it with --game pig,goal=20"]);
}

#[test]
fn a_file_of_another_game_is_refused_with_the_game_to_choose() {
    let scratch = Scratch::with_model("pig");
    scratch.write("pig.pgn", "[Variant \"pig,goal=20\"]\n1. roll 1 *");
    scratch.fail("spar analyze model pig.pgn", 1, &[DIFFERENCE, "use a model of pig,goal=20"]);
    scratch.succeed("spar games convert pig.pgn --game pig,goal=20 --to csv -o pig.csv");
    for command in ["convert pig.pgn", "convert pig.pgn --game pig", "import pig.csv --run new"] {
        scratch.fail(&format!("spar games {command}"), 1, &["add --game pig,goal=20"]);
    }
}
