//! `spar doctor`. The faults that it finds in games are planted in the conformance suite's own tests.

use std::net::TcpListener;

use crate::harness::Scratch;

#[test]
fn a_healthy_host_passes_every_check() {
    let found = Scratch::new().succeed("spar doctor --game breakthrough");
    assert_eq!(found.lines().filter(|line| line.starts_with("ok ")).count(), 8, "{found}");
}

#[test]
fn each_failure_says_what_to_do() {
    let scratch = Scratch::new();
    let _taken = TcpListener::bind(&scratch.address).unwrap();
    scratch.write("file", "");
    let output = scratch.run_with_input("spar doctor --game tictactoe --device cuda:99 --run file/runs", b"");
    let failures: Vec<&str> = output.stdout.lines().filter(|line| line.starts_with("FAIL")).collect();
    assert_eq!((output.code, failures.len()), (1, 3), "{}", output.stdout);
    assert!(
        failures
            .iter()
            .zip(["--device cpu", "another --run", "--listen"])
            .all(|(line, advice)| line.contains(advice))
    );
}
