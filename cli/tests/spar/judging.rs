//! Matches, tournaments, the gate and the ladder in games with chance, scores, and one or three players.

use serde_json::Value;

use crate::harness::Scratch;

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

#[test]
fn a_match_of_a_classic_game_has_mean_returns_too() {
    let report = Scratch::new().json("spar match alphabeta:2 random --pairs 10 --json");
    let mean = 2.0 * report["score"]["value"].as_f64().unwrap() - 1.0;
    let means = numbers(&report["means"]);
    assert!(mean > 0.0 && (means[0] - mean).abs() < 1e-9 && means[1] == -means[0], "{report}");
}

#[test]
fn one_player_gets_its_mean_score_in_a_game_for_one() {
    let scratch = Scratch::new();
    let alone = scratch.json("spar match random --game 2048 --pairs 40 --json");
    let mean = numbers(&alone["means"])[0];
    assert!((800.0..1400.0).contains(&mean) && alone["games"] == 40 && alone["score"].is_null(), "{alone}");
    assert!(alone["mean_intervals"][0]["low"].as_f64().unwrap() < mean);

    let compared = scratch.json("spar match random alphabeta:2 greedy --game 2048 --pairs 6 --json");
    let means = numbers(&compared["means"]);
    assert!(means[1] > means[2] && means[2] > means[0] && compared["games"] == 18, "{compared}");
    assert!(scratch.succeed("spar match greedy --game 2048 --pairs 2").contains("mean return"));
}

#[test]
fn three_players_take_every_seat_and_one_may_be_named_twice() {
    let scratch = Scratch::new();
    let report =
        scratch.json("spar match random mcts:30 random --game reversi3 --pairs 10 --json --out saved");
    let means = numbers(&report["means"]);
    assert!(means[1] > 0.3 && means.iter().sum::<f64>().abs() < 1e-6 && report["games"] == 30, "{report}");
    assert!(numbers(&report["first_places"])[1] > 0.5, "{report}");
    assert_eq!(scratch.read("saved/games.pgn").matches("\"random#2\"").count(), 30);
    assert_eq!(scratch.succeed("spar games convert saved/games.pgn --game reversi3").lines().count(), 30);
}

#[test]
fn a_model_against_its_copies_meets_the_same_dice_and_scores_one_half() {
    let scratch = Scratch::new();
    scratch.succeed("spar train --run run --game pig3 --set stop.steps=20 --set ladder.pairs=0");
    let report = scratch.json("spar match run run run --sims 0 --pairs 8 --json");
    assert_eq!(
        (numbers(&report["means"]), &report["score"]["value"]),
        (vec![0.0; 3], &0.5.into()),
        "{report}"
    );
    assert!(report["games"] == 24 && report["distinct_games"] == 8, "{report}");
}

#[test]
fn a_tournament_with_dice_and_three_seats_resumes_to_the_same_result() {
    let scratch = Scratch::new();
    let line = "spar tournament alphabeta:2 mcts:10 random --game pig3,goal=50 --json";
    scratch.succeed(&format!("{line} --pairs 7 --out saved"));
    let resumed = scratch.json(&format!("{line} --pairs 20 --out saved"));
    assert_eq!(resumed, scratch.json(&format!("{line} --pairs 20 --threads 1")));
    assert!(
        resumed["games"] == 180 && resumed["players"][0]["elo"]["low"].as_f64().unwrap() > 0.0,
        "{resumed}"
    );

    scratch.write(
        "saved/journal.jsonl",
        scratch.read("saved/journal.jsonl").replacen("\"returns\":[", "\"returns\":[0,", 1),
    );
    scratch.fail(&format!("{line} --pairs 20 --out saved"), 1, &["line 2 of journal.jsonl is damaged"]);
}

#[test]
fn a_wrong_count_of_players_or_an_engine_that_cannot_play_is_refused() {
    let scratch = Scratch::new();
    scratch.fail("spar match random", 2, &["reversi is for 2 players, not 1"]);
    scratch.fail("spar match random random random", 2, &["not 3", "spar tournament"]);
    scratch.fail(
        "spar match random greedy --game reversi3",
        2,
        &["is for 3 players, not 2", "more than once"],
    );
    scratch.fail("spar match random other=gtp:true --game pig", 1, &["other cannot play pig"]);
}

#[test]
fn a_run_of_a_game_for_one_is_gated_and_shown_by_its_mean_return() {
    let scratch = Scratch::new();
    let small =
        "--set gate.simulations=0 --set gate.max_pairs=6 --set ladder.simulations=0 --set ladder.pairs=4";
    scratch.succeed(&format!("spar train --run run --game 2048 --set stop.steps=20 {small}"));
    let strength = scratch.stored_status().strength.unwrap();
    assert!(strength.mean_return.unwrap().value > 100.0, "{strength:?}");
    assert!(scratch.succeed("spar status --run run").contains("\nmean return "));
    let results = scratch.sql("SELECT result FROM matches WHERE result IS NOT NULL");
    assert!(
        !results.is_empty() && results.iter().all(|result| result.contains("mean_returns")),
        "{results:?}"
    );

    let comparison = scratch.json("spar compare run run --pairs 4 --sims 0 --json -o page.html");
    let champion = |run: usize| comparison["runs"][run]["samples"].as_array().unwrap().last().unwrap();
    assert!(champion(0)["mean_return"].is_object(), "{comparison}");
    assert_eq!(champion(0)["mean_return"], champion(1)["mean_return"]);
    assert!(scratch.read("page.html").contains("Mean return by games played"));
}

#[test]
fn a_sweep_of_wins_is_not_reported_as_certain() {
    let report = Scratch::new().json("spar match greedy random --game backgammon --pairs 3 --json");
    let interval = &report["mean_intervals"][0];
    assert!(report["means"][0] == 1.0 && interval["high"] == 1.0, "{report}");
    assert!(interval["low"].as_f64().unwrap() < 0.0, "{report}");
}

#[test]
fn a_match_of_a_game_for_one_shows_no_score_but_the_games_own() {
    let scratch = Scratch::new();
    let alone = scratch.json("spar match random --game 2048 --pairs 1 --json");
    assert!(alone["means"][0].is_number() && alone["players"][0]["score"].is_null(), "{alone}");
    assert!(scratch.succeed("spar match random --game 2048 --pairs 1").ends_with("\n1 game.\n"));
    assert!(!scratch.succeed("spar match random greedy --game 2048 --pairs 2").contains("score"));
}

#[test]
fn a_round_of_one_game_is_shown_by_its_mean_return_too() {
    let scratch = Scratch::new();
    let small =
        "--set gate.simulations=0 --set gate.max_pairs=2 --set ladder.simulations=0 --set ladder.pairs=1";
    scratch.succeed(&format!("spar train --run run --game 2048 --set stop.steps=20 {small}"));
    let status = scratch.succeed("spar status --run run");
    assert!(status.contains("\nmean return ") && !status.contains("Elo"), "{status}");
}
