//! Ratings while a run trains.

use spar_api::{Ladder, RunState};

use crate::harness::{Scratch, binary};

#[test]
fn a_run_ends_on_its_goal_against_an_outside_engine_and_says_what_it_beats() {
    let scratch = Scratch::with_model("tictactoe");
    let opponent =
        format!("--opponent 'guest=gtp:{} engine model --sims 0 --no-solver'", binary("spar").display());
    let goal = "--set stop.opponent=guest --set stop.score=0.7 --set ladder.pairs=20 --set stop.steps=20000 --set ladder.time_share=0.5";
    scratch.fail(&format!("spar train --run run --game tictactoe {goal}"), 2, &["guest", "--opponent"]);
    scratch.fail("spar train --run run --opponent gtp:./absent", 1, &["cannot start"]);
    scratch.fail(
        "spar train --run run --set 'ladder.baselines=[\"random\", \"gtp:sh\"]'",
        2,
        &["ladder.baselines", "gtp:sh"],
    );
    assert!(!scratch.path("run").exists());

    let summary = scratch.succeed(&format!("spar train --run run --game tictactoe {goal} {opponent}"));
    let status = scratch.stored_status();
    let strength = status.strength.unwrap();
    assert_eq!((status.state, strength.generation), (RunState::Finished, status.champion));
    assert!(strength.exam.is_some_and(|exam| exam.positions == 200 && exam.mistakes < 150), "{strength:?}");
    assert!(summary.contains("beats       ") && summary.contains("against guest, over "), "{summary}");
    assert!(status.step < 20_000);
    assert!(strength.beats.contains(&"random".to_owned()), "{strength:?}");
}

#[test]
fn a_broken_engine_is_reported_and_does_not_meet_the_goal() {
    let scratch = Scratch::new();
    scratch.write("engine.sh", "while read -r _; do printf '= z9\\n\\n'; done");
    let flags = "--opponent 'bad=gtp:sh engine.sh' --set stop.opponent=bad --set stop.steps=300";
    let summary = scratch.succeed(&format!("spar train --run run --game tictactoe {flags}"));
    assert!(summary.contains("forfeited 2: it played the illegal move \"z9\""), "{summary}");
    let status = scratch.stored_status();
    assert_eq!(status.step, 300);
    let bad = status.strength.unwrap().against.into_iter().find(|versus| versus.name == "bad").unwrap();
    assert_eq!((bad.score, bad.elo), (None, None));
}

#[test]
fn runs_with_different_seeds_share_their_baselines_ratings_and_claim_only_what_they_played() {
    let train = |seed: u64| {
        let scratch = Scratch::new();
        let flags =
            "--set ladder={time_share=1,exam_positions=0} --set 'ladder.baselines=[\"random\",\"greedy\"]'";
        scratch.succeed(&format!(
            "spar train --run run --game tictactoe --set seed={seed} --set stop.steps=600 {flags}"
        ));
        let strength = scratch.stored_status().strength.unwrap();
        for versus in &strength.against {
            let has_beaten = versus.score.is_some_and(|score| score.low > 0.5);
            assert_eq!(strength.beats.contains(&versus.name), has_beaten, "{strength:?}");
        }
        assert!(strength.gain.is_some() && strength.margin_among_runs.is_some(), "{strength:?}");
        let ladder: Ladder = serde_json::from_str(&scratch.sql("SELECT ladder FROM ratings")[0]).unwrap();
        (ladder.tally("greedy", "random"), ladder.elo_of("greedy").unwrap().value.round())
    };
    let first = train(1);
    assert_eq!(first.0.pairs(), 50);
    assert_eq!(first, train(2));
}

#[test]
fn a_baseline_that_would_take_hours_does_not_hold_up_the_ratings() {
    let scratch = Scratch::new();
    let flags = "--set 'ladder.baselines=[\"random\",\"mcts:1000000\"]' --set ladder.simulations=0 --set stop.steps=30";
    scratch.succeed(&format!(
        "spar train --run run --game gomoku9 --set network={{blocks=1,channels=16}} {flags}"
    ));
    let status = scratch.stored_status();
    let strength = status.strength.unwrap();
    assert_eq!(strength.generation, status.champion);
    assert!(strength.against.iter().map(|versus| &versus.name).eq(["random"]), "{strength:?}");
}
