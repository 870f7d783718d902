//! Lost models and checkpoints.

use std::fs;

use spar_model::{FileHash, Model};

use super::{NEWEST_CHECKPOINT, NEWEST_MODEL, truncate};
use crate::harness::Scratch;

/// The model that training went on from after step 100.
const RESUMED_FROM: &str = "SELECT model FROM generations WHERE step <= 100 ORDER BY number DESC";

#[test]
fn training_goes_on_from_the_newest_weights_that_are_whole() {
    let whole = Scratch::quickly_trained(100);
    let models = whole.sql("SELECT model FROM generations ORDER BY number DESC");
    let cases: [(&[&'static str], usize, &str); 3] = [
        (&[NEWEST_MODEL], 0, "is back from its checkpoint"),
        (&[NEWEST_CHECKPOINT], 0, "The checkpoint of generation"),
        (&[NEWEST_MODEL, NEWEST_CHECKPOINT], 1, "is lost, so training goes on from"),
    ];
    for (damaged, source, words) in cases {
        let scratch = whole.copy();
        for file in damaged.iter() {
            truncate(&scratch.file_named_by(file), 1000);
        }
        let log = scratch.train_to(120);
        assert!(log.contains(words), "{log}");
        assert_eq!(scratch.sql(RESUMED_FROM)[0], models[source]);
        assert!(!scratch.sql("SELECT text FROM events WHERE kind = 'repair'").is_empty());
        let quarantine = format!("run/damaged/{}", scratch.names_in("run/damaged")[0]);
        assert_eq!(scratch.names_in(&quarantine).len(), damaged.len());
        scratch.assert_whole();
    }
}

#[test]
fn old_models_are_not_needed_for_training_or_a_backup_and_are_taken_back() {
    let scratch = Scratch::quickly_trained(300);
    // The ladder plays the last rated champions, so it is bound to ask for these.
    let old = scratch.sql(
        "SELECT 'run/models/' || model || '.safetensors' FROM generations
         WHERE number < (SELECT max(number) FROM generations) - 1",
    );
    let saved: Vec<Vec<u8>> = old.iter().map(|name| scratch.read_bytes(name)).collect();
    fs::remove_file(scratch.path(&old[0])).unwrap();
    for name in &old[1..] {
        truncate(&scratch.path(name), 1000);
    }

    let backup = scratch.run_with_input("spar backup --run run -o backup", b"");
    assert!(
        backup.code == 0 && backup.stderr.contains("Lost: the models of generations 0, 1"),
        "{}",
        backup.stderr
    );
    assert!(scratch.train_to(600).contains("Lost: the model"));
    scratch.follow_advice("spar check --run run", "does not match its hash");
    scratch.fail("spar play run@1", 1, &["lost; choose another"]);

    for (name, bytes) in old.iter().zip(saved) {
        scratch.write(name, bytes);
    }
    assert!(scratch.train_to(610).contains("Found again"));
    scratch.succeed("spar export run@1 --format safetensors -o first");
}

#[test]
fn with_no_weights_left_a_repair_keeps_the_games() {
    let scratch = Scratch::quickly_trained(50);
    let games = scratch.succeed("spar games export --run run");
    for folder in ["run/models", "run/checkpoints"] {
        fs::remove_dir_all(scratch.path(folder)).unwrap();
    }
    assert!(
        scratch
            .follow_advice("spar train --run run", "no generation has weights")
            .contains("untrained weights")
    );
    assert_eq!(scratch.succeed("spar games export --run run"), games);
    scratch.train_to(60);
}

#[test]
fn a_fork_starts_from_a_model_or_a_checkpoint_file() {
    let scratch = Scratch::quickly_trained(50);
    let newest = scratch.file_named_by(NEWEST_MODEL);
    for (file, run) in [(&newest, "a"), (&scratch.file_named_by(NEWEST_CHECKPOINT), "b")] {
        scratch.succeed(&format!("spar fork {} --run {run} --set stop.steps=10", file.display()));
        scratch.succeed(&format!("spar export {run} --format safetensors -o {run}.model"));
        assert_eq!(scratch.read_bytes(&format!("{run}.model")), fs::read(&newest).unwrap());
    }
    assert!(scratch.succeed("spar train --run a").contains("parent      the model"));
    scratch.fail("spar fork a.model --run c --games", 2, &["no games"]);
}

#[test]
fn a_model_that_overflows_ends_its_workers_with_advice_that_works() {
    let scratch = Scratch::new();
    scratch.import_random_games(10, "");
    let sound = Model::from_bytes(&fs::read(scratch.file_named_by(NEWEST_MODEL)).unwrap()).unwrap();
    let huge = Model::new(sound.game(), sound.shape(), vec![1e20; sound.weights().len()]).unwrap().to_bytes();
    let hash = FileHash::of(&huge);
    scratch.write(&format!("run/models/{hash}.safetensors"), huge);
    scratch.sql(format!("UPDATE generations SET model = '{hash}'").leak());

    let mut server = scratch.spawn("spar-server --run run");
    for site in ["server", "local"] {
        let line = format!("spar-selfplay --threads 1 --inference {site}");
        scratch.fail(&line, 1, &["not finite", "spar repair --run"]);
    }
    server.stop("TERM");
    scratch.follow_advice("spar check --run run", "not finite");
    scratch.train_to(10);
}

/// Release 0.1.0 published such generations.
#[test]
fn a_run_whose_newest_generations_have_diverged_goes_back_before_them() {
    let scratch = Scratch::quickly_trained(100);
    scratch
        .sql("UPDATE generations SET report = json_set(report, '$.training.policy', 1e12) WHERE number > 1");
    assert!(
        scratch.train_to(120).contains("has diverged, so training goes on from the weights of generation 1")
    );
    assert_eq!(
        scratch.sql(RESUMED_FROM)[0],
        scratch.sql("SELECT model FROM generations WHERE number = 1")[0]
    );
}
