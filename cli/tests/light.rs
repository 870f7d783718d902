//! The build without libtorch: `cargo test -p spar --no-default-features --test light`.
#![cfg(not(feature = "libtorch"))]

use std::{
    fs,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Output},
};

use serde_json::Value;
use tempfile::TempDir;

const SHORT_RUN: &str = "spar train --run run --game tictactoe --set stop.steps=100 --set ladder.pairs=0";

/// An empty directory to run commands in.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The line may start with variables, as in a shell. Its program is always `spar`, under the name that is given.
    fn run(&self, line: &str) -> Output {
        let words = shlex::split(line).unwrap();
        let (variables, words) = words.split_at(words.iter().position(|word| !word.contains('=')).unwrap());
        let mut command = Command::new(env!("CARGO_BIN_EXE_spar"));
        command.arg0(&words[0]).args(&words[1..]).current_dir(self.0.path()).env_clear();
        command.env("SPAR_LISTEN", "127.0.0.1:0").env("SPAR_THREADS", "2");
        command.envs(variables.iter().filter_map(|word| word.split_once('=')));
        command.output().unwrap()
    }

    fn succeed(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Expects a usage error that names `origin` and says how to get libtorch.
    fn refuse(&self, line: &str, origin: &str) {
        let output = self.run(line);
        let error = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{line}: {error}");
        for word in [origin, "libtorch", "make build"] {
            assert!(error.contains(word), "{line}: {error}");
        }
    }

    fn status(&self) -> Value {
        serde_json::from_str(&self.succeed("spar status --run run --json")).unwrap()
    }

    fn assert_empty(&self) {
        assert_eq!(fs::read_dir(self.0.path()).unwrap().count(), 0);
    }
}

#[test]
fn it_trains_publishes_generations_and_resumes() {
    let scratch = Scratch::new();
    scratch.succeed(SHORT_RUN);
    let status = scratch.status();
    assert_eq!(status["step"], 100);
    assert!(status["generation"].as_u64().unwrap() > 1, "{status}");
    scratch.succeed("spar train --run run --set stop.steps=120");
    assert_eq!(scratch.status()["step"], 120);
    scratch.succeed("spar check --run run");
}

#[test]
fn a_gpu_is_refused_before_anything_is_created() {
    let scratch = Scratch::new();
    for command in
        [SHORT_RUN, "spar-server --run run", "spar bench", "spar match random random --game tictactoe"]
    {
        for device in ["cuda", "cuda:1"] {
            scratch.refuse(&format!("{command} --device {device}"), "--device");
        }
    }
    scratch.assert_empty();
}

#[test]
fn the_optimizer_refuses_a_gpu_and_ranks_before_it_joins() {
    let scratch = Scratch::new();
    // It never answers, and must never be asked.
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let optimizer = format!("SPAR_SERVER={} spar-optimizer", server.local_addr().unwrap());
    scratch.refuse(&format!("{optimizer} --device cuda"), "--device");
    scratch.refuse(&format!("{optimizer} --nccl"), "--nccl");
    scratch.refuse(&format!("WORLD_SIZE=2 {optimizer}"), "WORLD_SIZE");
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}

#[test]
fn libtorchs_precisions_are_refused_before_a_run_is_created_or_changed() {
    let scratch = Scratch::new();
    for precision in ["fp32", "bf16"] {
        scratch.refuse(&format!("{SHORT_RUN} --set training.precision={precision}"), "training.precision");
    }
    scratch.assert_empty();

    scratch.succeed(SHORT_RUN);
    let config = fs::read(scratch.path("run/config.toml")).unwrap();
    scratch.refuse("spar train --run run --set training.precision=fp32", "training.precision");
    assert_eq!(fs::read(scratch.path("run/config.toml")).unwrap(), config);
}

#[test]
fn the_defaults_for_a_gpu_can_still_be_printed() {
    let scratch = Scratch::new();
    assert_ne!(scratch.succeed("spar config --device cuda"), scratch.succeed("spar config"));
}

#[test]
fn the_doctor_passes_without_its_libtorch_line() {
    let found = Scratch::new().succeed("spar doctor --game tictactoe");
    assert_eq!(found.lines().filter(|line| line.starts_with("ok ")).count(), 7, "{found}");
    assert!(!found.contains("libtorch"), "{found}");
}

#[test]
fn the_benchmark_leaves_out_its_libtorch_baselines() {
    let scratch = Scratch::new();
    let geometry = spar::Registry::builtin().get("reversi").unwrap().rules.geometry;
    let shape = spar_model::Shape::resnet(geometry, 1, 16, 8);
    fs::write(scratch.path("model"), spar_model::Model::random("reversi", shape, 0).to_bytes()).unwrap();
    let text = scratch.succeed("spar bench --model model --period 10ms --json");
    let report: Value = serde_json::from_str(&text).unwrap();
    assert!(report["training_samples_per_second"].as_f64().unwrap() > 0.0, "{text}");
    assert!(!text.contains("libtorch") && !text.contains("usual"), "{text}");
}
