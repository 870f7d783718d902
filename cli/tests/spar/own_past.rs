//! `spar compare` on one run, and on `DIR@N`.

use serde_json::Value;
use spar_api::Generation;
use spar_run::RunReader;

use crate::harness::Scratch;

/// With a short run that is not rated, and the number of its newest generation.
fn trained(flags: &str) -> (Scratch, Generation) {
    let scratch = Scratch::new();
    let brief = "--set ladder.pairs=0 --set gate.simulations=0 --set gate.max_pairs=4";
    scratch.succeed(&format!("spar train --run run {brief} {flags}"));
    let newest = scratch.stored_status().generation;
    (scratch, newest)
}

fn samples(comparison: &Value, run: usize) -> &[Value] {
    comparison["runs"][run]["samples"].as_array().unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn one_run_shows_the_gain_from_each_earlier_model_to_its_last() {
    let (scratch, newest) =
        trained("--game tictactoe --set stop.steps=200 --set selfplay.simulation_growth=3");
    let line = format!("spar compare run@{newest} --sims 0 --pairs 40");
    let comparison = scratch.json(&format!("{line} --json -o page.html"));
    let (last, earlier) = samples(&comparison, 0).split_last().unwrap();
    assert!(last["generation"] == newest.0 && last["elo_gain"].is_null(), "{comparison}");
    assert!(!earlier.is_empty(), "{comparison}");

    let run = RunReader::open(&scratch.path("run")).unwrap();
    for sample in earlier {
        // The last model is the anchor, so a gain mirrors the rating.
        assert!((number(&sample["elo_gain"]["low"]) + number(&sample["elo"]["high"])).abs() < 1e-6);
        assert!(sample["score_of_last"].is_object(), "{sample}");
        let generation = serde_json::from_value(sample["generation"].clone()).unwrap();
        let positions = run.generation(generation).unwrap().unwrap().positions;
        assert_eq!(sample["selfplay_simulations"], run.config().simulations(positions));
        assert_eq!(sample["network"], run.model(Some(generation)).unwrap().shape().size());
    }
    let table = scratch.succeed(&line);
    assert_eq!(table.lines().count(), earlier.len() + 3, "{table}");
    for text in [table, scratch.read("page.html")] {
        assert!(text.contains(&format!("Elo gain to generation {newest}")), "{text}");
        assert!(
            text.contains("self-play sims") && text.contains(last["network"].as_str().unwrap()),
            "{text}"
        );
    }
}

#[test]
fn a_generation_stands_for_its_run_up_to_then() {
    let scratch = Scratch::trained();
    let champion = scratch.stored_status().champion;
    let comparison = scratch.json("spar compare run@0 run@1 run --sims 0 --pairs 4 --json");
    let generations =
        |run| Vec::from_iter(samples(&comparison, run).iter().map(|own| own["generation"].clone()));
    assert_eq!(generations(0), [0]);
    assert_eq!(generations(1), [0, 1]);
    assert_eq!(generations(2).pop().unwrap(), champion.0);
    assert!(comparison["runs"][2]["score"].is_object(), "{comparison}");

    scratch.fail("spar compare run@0", 1, &["no model before generation 0"]);
    scratch.fail("spar compare run@999 run", 1, &["run@999", "no generation 999"]);
    scratch.sql("UPDATE generations SET pruned_ms = 1 WHERE number = 1");
    scratch.fail("spar compare run@1", 1, &["generation 1 has been pruned"]);
}

#[test]
fn in_a_game_for_one_the_gain_is_a_paired_difference_of_returns() {
    let (scratch, newest) = trained("--game 2048 --set stop.steps=20");
    let comparison = scratch.json(&format!("spar compare run@{newest} --sims 0 --pairs 6 --json"));
    let [first, .., last] = samples(&comparison, 0) else { panic!("{comparison}") };
    let difference = number(&last["mean_return"]["value"]) - number(&first["mean_return"]["value"]);
    assert!((number(&first["return_gain"]["value"]) - difference).abs() < 1e-6, "{comparison}");

    let table = scratch.succeed(&format!("spar compare run@{newest} --sims 0 --pairs 2"));
    assert!(table.contains("mean return") && !table.contains("Elo"), "{table}");
    let twice = scratch.json(&format!("spar compare run@{newest} run@{newest} --sims 0 --pairs 2 --json"));
    assert_eq!(twice["runs"][1]["return_difference"]["value"], 0.0);
}

#[test]
fn a_run_for_three_is_compared_with_its_past_in_every_seat() {
    let (scratch, newest) = trained("--game pig3,goal=20 --set stop.steps=20");
    let comparison = scratch.json(&format!("spar compare run@{newest} --sims 0 --pairs 4 --json"));
    assert_eq!(comparison["games"], 12);
    assert!(samples(&comparison, 0)[0]["elo_gain"].is_object(), "{comparison}");
}
