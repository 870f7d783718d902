//! What each release stored still opens whole, and a file from a later one is refused. `scripts/freeze-release` makes
//! the fixtures, which never change afterwards.

use std::{
    fmt::Write,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use spar_encoding::{Batch, NetworkOutputs};
use spar_games::{Game, GameVisitor};
use spar_model::{Backend, FileHash, Fp32Backend, Model};

use crate::{
    harness::{Scratch, in_repository, is_blessing},
    reference::entries,
};

/// Each release's folder, by name.
pub fn releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(in_repository("cli/tests/released")).unwrap();
    let mut folders: Vec<_> =
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    folders.sort();
    assert!(!folders.is_empty());
    folders
}

pub fn copy_of(release: &Path) -> Scratch {
    let scratch = Scratch::new();
    assert!(
        Command::new("cp").arg("-R").arg(release.join(".")).arg(scratch.path("")).status().unwrap().success()
    );
    scratch
}

/// What the release itself found. Only a file that is missing is ever written.
fn recorded(path: &Path, found: &str) -> String {
    if is_blessing() && !path.exists() {
        fs::write(path, found).unwrap();
    }
    fs::read_to_string(path).unwrap()
}

/// The positions of a game whose moves depend on nothing but the rules.
fn fixed_game<G: Game>(seed: usize) -> impl Iterator<Item = G> {
    let mut ply = seed;
    let next = move |game: &G| {
        ply += 1;
        let action = game.legal_actions().nth(ply * ply * 7 % 101 % game.legal_actions().count())?;
        Some(spar_games::after(game, action)).filter(|game| game.outcome().is_none())
    };
    std::iter::successors(Some(G::start()), next)
}

fn assert_holds(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(_) => {
            entries(then).for_each(|(key, then)| assert_holds(&now[key], then, &format!("{path}.{key}")))
        }
        Value::Array(items) if now.as_array().is_some_and(|now| now.len() == items.len()) => {
            (0..items.len()).for_each(|index| assert_holds(&now[index], &then[index], path))
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn a_released_run_reads_as_it_did_and_resumes() {
    for scratch in releases().iter().map(|release| copy_of(release)) {
        assert!(scratch.succeed("spar check --run run").starts_with("whole"));
        let then: Value = serde_json::from_str(&scratch.read("status.json")).unwrap();
        assert_holds(&scratch.json("spar status --run run --json"), &then, "status");
        assert_eq!(scratch.succeed("spar games export --run run"), scratch.read("games.txt"));
        let curves = scratch.succeed("spar metrics --run run");
        assert!(scratch.read("metrics.csv").lines().all(|line| curves.contains(line)));
        assert!(scratch.succeed("spar report --run run").contains(then["run"].as_str().unwrap()));

        let before = scratch.stored_status();
        assert!(before.network.is_some() && before.simulations.is_some());
        scratch.succeed(&format!("spar train --run run --set stop.steps={}", before.step + 200));
        let after = scratch.stored_status();
        assert!(
            after.run == before.run && after.step == before.step + 200 && after.games > before.games,
            "{after:?}"
        );
        assert!(scratch.succeed("spar games export --run run").starts_with(&scratch.read("games.txt")));
        scratch.succeed("spar check --run run");
    }
}

#[test]
fn a_released_model_gives_the_answers_that_it_gave() {
    for release in releases() {
        let model = Model::from_bytes(&fs::read(release.join("model.safetensors")).unwrap()).unwrap();
        let mut batch = Batch::new(model.shape().geometry);
        let mut answers = NetworkOutputs::default();
        fixed_game::<spar_games::Reversi8>(0)
            .step_by(6)
            .for_each(|game| spar_games::encode(&game, &mut batch));
        Fp32Backend::new(&model).evaluate(&batch, &mut answers).unwrap();
        let now: Vec<f32> =
            answers.iter().flat_map(|answer| [&[answer.value], answer.logits].concat()).collect();
        let then = recorded(&release.join("answers.json"), &(serde_json::to_string(&now).unwrap() + "\n"));
        let then: Vec<f32> = serde_json::from_str(&then).unwrap();
        assert!(
            now.len() == then.len() && now.iter().zip(&then).all(|(now, then)| (now - then).abs() < 1e-4)
        );
        assert!(
            then.iter().any(|answer| answer.abs() > 0.05),
            "an untrained model would pass with any planes"
        );
    }
}

/// Models depend on the planes, stored games on the actions' numbers, and ratings on the heuristic.
#[test]
fn every_released_game_is_encoded_and_judged_as_it_was() {
    struct Digests(String);
    impl GameVisitor for Digests {
        fn visit<G: Game>(&mut self) {
            let mut batch = Batch::new(G::GEOMETRY);
            let mut bytes = Vec::new();
            for game in (0..20).flat_map(fixed_game::<G>) {
                spar_games::encode(&game, &mut batch);
                bytes.extend(game.heuristic().to_le_bytes());
                bytes.extend(game.legal_actions().flat_map(|action| game.action_name(action).into_bytes()));
            }
            bytes.extend(batch.words().iter().flat_map(|word| word.to_le_bytes()));
            writeln!(self.0, "{} {}", G::NAME, FileHash::of(&bytes)).unwrap();
        }
    }
    let mut now = Digests(String::new());
    spar_games::visit_builtin(&mut now);
    for release in releases() {
        recorded(&release.join("encodings.txt"), &now.0)
            .lines()
            .for_each(|line| assert!(now.0.contains(line), "{line}"));
    }
}

#[test]
fn released_configs_and_journals_are_read_as_they_were() {
    for scratch in releases().iter().map(|release| copy_of(release)) {
        let now = scratch.succeed("spar config --config config.toml");
        let settings = |text: &str| {
            let lines = text.lines().filter(|line| line.contains(" = ") && !line.starts_with('#'));
            lines.map(|line| line.split("  #").next().unwrap().to_owned()).collect::<Vec<_>>()
        };
        assert!(
            settings(&scratch.read("config.toml")).iter().all(|setting| settings(&now).contains(setting))
        );
        assert!(
            scratch.succeed("spar train --run staged --config stages.toml --dry-run").contains("# stage 3-")
        );
        let state = scratch.path("state");
        assert!(
            scratch
                .succeed(&format!("XDG_STATE_HOME={} spar cluster up --dry-run", state.display()))
                .contains("spar-server")
        );

        let journal = scratch.read("match/journal.jsonl");
        let resumed =
            scratch.json("spar match model.safetensors random --sims 2 --pairs 3 --out match --json");
        assert!(resumed["games"] == 6 && scratch.read("match/journal.jsonl").starts_with(&journal));
    }
}

#[test]
fn a_file_of_a_later_release_is_refused_by_name_and_left_alone() {
    let scratch = copy_of(&releases()[0]);
    let later = |name: &str, from: &[u8], to: &[u8]| {
        let mut bytes = scratch.read_bytes(name);
        let at = bytes.windows(from.len()).position(|window| window == from).expect(name);
        bytes.splice(at..at + from.len(), to.iter().copied());
        scratch.write(name, bytes);
    };
    let refused =
        |line: &str, code, name| scratch.fail(line, code, &[name, "format version 9", "upgrade spar"]);
    later("match/journal.jsonl", br#""format":1,"game""#, br#""format":9,"rules""#);
    refused("spar match model.safetensors random --sims 2 --out match", 1, "journal.jsonl");
    later("model.safetensors", br#"format\":1,\"game"#, br#"format\":9,\"rule"#);
    refused("spar play model.safetensors", 1, "model.safetensors");
    for (name, line) in [
        ("config.toml", "spar train --config config.toml"),
        ("stages.toml", "spar train --config stages.toml"),
        ("cluster.toml", "spar cluster up --dry-run"),
    ] {
        scratch.write(
            name,
            format!("novelty = true\nformat = 9\n{}", scratch.read(name).replace("format = 1", "")),
        );
        refused(line, 2, name);
    }
    assert!(!scratch.path("runs").exists());

    let checkpoint =
        scratch.file_named_by("SELECT 'checkpoints/' || checkpoint FROM generations ORDER BY number DESC");
    later(checkpoint.to_str().unwrap(), br#"format\":1"#, br#"format\":9"#);
    let error = spar_model::Checkpoint::from_bytes(&fs::read(checkpoint).unwrap()).unwrap_err();
    assert_eq!(error, spar_model::ModelError::Newer(9));
    scratch.sql("UPDATE games SET format = 9");
    refused("spar games export --run run", 1, "stored game");
    scratch.sql("UPDATE _sqlx_migrations SET version = 9");
    let files = scratch.files();
    for line in [
        "spar train --run run",
        "spar-server --run run",
        "spar status --run run",
        "spar backup --run run -o copy",
    ] {
        refused(line, 1, "run.sqlite");
    }
    assert!(scratch.files() == files);
}
