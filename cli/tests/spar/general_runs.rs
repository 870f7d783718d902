//! Runs of games with chance, scores and any number of seats, and the commands that read and copy them.

use safetensors::SafeTensors;
use spar_api::History;
use spar_games::GameRecord;

use crate::harness::{Scratch, rules_of, wait_for};

const QUICK: &str = "--set network={blocks=1,channels=32} --set selfplay.simulations=4 --set ladder.pairs=0 \
                     --set gate={max_pairs=2,simulations=2} --set training.batch_size=32";

fn floats(file: &SafeTensors, name: &str) -> Vec<f32> {
    file.tensor(name).unwrap().data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

/// Trains briefly, and then takes the run through every command that copies it or its games.
fn train_and_copy(game: &str) {
    let scratch = Scratch::new();
    scratch.succeed(&format!("spar train --run run --game '{game}' {QUICK} --set stop.steps=20"));
    let status = scratch.stored_status();
    assert_eq!((status.game.as_str(), status.step, &status.alarms[..]), (game, 20, &[][..]));
    assert_eq!(scratch.json("spar check --run run --json")["games"], status.games);
    assert!(scratch.succeed("spar backup --run run -o backup").contains("is whole"));
    assert!(
        scratch.succeed("spar fork run --run fork --games").contains(&format!("with {} games", status.games))
    );
    scratch.succeed("spar check --run fork");

    let transcripts = scratch.succeed("spar games export --run run");
    assert_eq!(transcripts.lines().count() as u64, status.games);
    for format in ["pgn", "csv"] {
        scratch.succeed(&format!("spar games export --run run --to {format} -o games"));
        assert!(
            scratch.succeed(&format!("spar games convert games --game '{game}'")) == transcripts,
            "{format}"
        );
    }
    scratch.succeed(&format!("spar games import games --run seeded --game '{game}'"));
    scratch.succeed("spar check --run seeded");
    assert!(scratch.succeed("spar games export --run seeded") == transcripts);

    scratch.sql("UPDATE games SET result = 7 WHERE id = 1");
    assert_ne!(scratch.run_with_input("spar check --run run", b"").code, 0);
    scratch.succeed("spar repair --run run");
    scratch.succeed("spar check --run run");
    assert!(scratch.succeed("spar games export --run run") == transcripts);
}

#[test]
fn a_run_of_pig_from_a_position_survives_every_copy() {
    train_and_copy("pig,goal=30,start=5 9 2 0");
}

#[test]
fn a_run_for_three_survives_every_copy() {
    train_and_copy("pig3,goal=30");
}

#[test]
fn a_run_for_one_survives_every_copy() {
    train_and_copy("2048");
}

#[test]
fn a_run_of_backgammon_survives_every_copy() {
    train_and_copy("backgammon,gammons=true");
}

#[test]
fn games_without_a_training_position_are_exported_and_forked() {
    let scratch = Scratch::new();
    // Most games end within their random opening, at the start of the run and at the ends of its pages.
    let flags = "--set selfplay.opening_moves=8 --set stop.games=4000";
    scratch.succeed(&format!("spar train --run run --game pig,goal=2 {QUICK} {flags}"));
    let status = scratch.stored_status();
    assert_eq!(scratch.succeed("spar games export --run run").lines().count() as u64, status.games);
    assert!(
        scratch.succeed("spar fork run --run fork --games").contains(&format!("with {} games", status.games))
    );
}

#[test]
fn stages_can_change_an_option_in_a_directory_named_after_the_game() {
    let scratch = Scratch::new();
    let stages = "game = 'pig,goal=30,start=25 25 1 0'\nstop.steps = 10\n\
                  [[stage]]\nname = 'ending'\n[[stage]]\nname = 'whole'\ngame = 'pig,goal=30'\n";
    scratch.write("stages.toml", stages);
    scratch.succeed(&format!("spar train --config stages.toml {QUICK}"));
    let status = scratch.json("spar status --run runs/pig-goal-30-start-25-25-1-0/2-whole --json");
    assert!(
        status["game"] == "pig,goal=30" && status["step"] == 10 && status["parent"].is_object(),
        "{status}"
    );
}

#[test]
fn arrays_hold_every_input_and_each_seats_return_but_no_move_of_chance() {
    let scratch = Scratch::new();
    scratch.write("games.txt", "roll 2 hold roll 1 roll 6\n");
    scratch.succeed("spar games import games.txt --run run --game pig3,goal=5");
    scratch.succeed("spar games arrays --run run -o arrays");
    let bytes = scratch.read_bytes("arrays");
    let file = SafeTensors::deserialize(&bytes).unwrap();
    let mut names = file.names();
    names.sort_unstable();
    assert_eq!(names, ["flags", "game", "legal", "policy", "result", "returns", "scalars", "seat", "value"]);
    assert_eq!(file.tensor("flags").unwrap().shape(), [4, 7]);
    assert_eq!(file.tensor("seat").unwrap().data(), [0, 0, 1, 2].map(i64::to_le_bytes).as_flattened());
    assert_eq!(floats(&file, "policy"), [1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 0.0]);
    assert_eq!(floats(&file, "returns"), [-0.5, -0.5, 1.0].repeat(4));
    assert_eq!([floats(&file, "value"), floats(&file, "result")], [[-1.0, -1.0, -1.0, 1.0]; 2]);
    // The first seat's turn total, where -2 is nothing and 2 is the goal.
    assert!((floats(&file, "scalars")[5 + 3] + 0.4).abs() < 1e-3);
}

#[test]
fn with_points_an_imported_value_is_what_is_still_to_come() {
    let rules = rules_of("2048");
    let mut names = Vec::new();
    let record = GameRecord::random(&rules, &mut spar_search::seeded(&[1]));
    let (end, _) =
        record.replay(&rules, |position, step| names.push(position.action_name(step.action))).unwrap();
    let scratch = Scratch::new();
    scratch.write("games.txt", names.join(" "));
    scratch.succeed("spar games import games.txt --run run --game 2048");
    scratch.succeed("spar games arrays --run run -o arrays");
    let bytes = scratch.read_bytes("arrays");
    let file = SafeTensors::deserialize(&bytes).unwrap();
    assert_eq!(floats(&file, "returns"), vec![end.returns()[0]; record.positions()]);
    for (value, points) in floats(&file, "value").into_iter().zip(floats(&file, "points")) {
        assert!((points + rules.geometry.value_scale().to_return(value) - end.returns()[0]).abs() < 1.0);
    }
}

#[test]
fn a_run_for_one_charts_its_mean_return_and_no_wins() {
    let scratch = Scratch::new();
    let _train = scratch.spawn(&format!("spar train --run run --game 2048 {QUICK}"));
    let series = wait_for("a reading of games", || {
        let History { series } = scratch.client().get("history").ok()?;
        series.contains_key("games/mean_return").then_some(series)
    });
    assert!(!series.contains_key("games/first_player_wins") && !series.contains_key("games/draws"));
}
