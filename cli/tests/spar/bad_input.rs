//! Mistakes get the right exit status and a message that names them, and change nothing.

use std::{fs, net::TcpListener};

use crate::harness::Scratch;

#[test]
fn a_bad_flag_or_setting_exits_2_and_creates_nothing() {
    let scratch = Scratch::new();
    fs::write(scratch.path("bad.toml"), "\u{feff}[selfplay]\r\nsimulatons = 3\r\n").unwrap();
    let mistakes: [(&str, &[&str]); 11] = [
        ("--config bad.toml", &["bad.toml:2", "selfplay.simulatons", "did you mean"]),
        ("--config absent.toml", &["absent.toml"]),
        ("--set nonsense=1", &["nonsense"]),
        ("--set selfplay.simulations", &["KEY=VALUE"]),
        ("--set training.batch_size=0", &["training.batch_size"]),
        ("--game shogi", &["shogi", "reversi, reversi6, connect4, tictactoe"]),
        ("--time 10", &["--time", "unit"]),
        ("--time -5m", &["--time"]),
        ("--time 0s", &["--time"]),
        ("--device gpu", &["--device"]),
        ("--listen nowhere", &["--listen"]),
    ];
    for (flags, words) in mistakes {
        scratch.fail(&format!("spar train {flags}"), 2, words);
    }
    scratch.fail("spar-server --run runs --game shogi", 2, &["shogi"]);
    scratch.fail("spar-selfplay --threads 0", 2, &["--threads"]);
    scratch.fail("spar-evaluator --server ftp://host", 2, &["--server"]);
    assert!(!scratch.path("runs").exists());
}

#[test]
fn bytes_that_are_not_text_are_refused_by_line_unless_in_a_comment() {
    let scratch = Scratch::new();
    let stages =
        |name: &[u8]| [b"game = \"tictactoe\" # \xe9\r\n[[stage]]\r\nimport = \"#", name, b"\"\r\n"].concat();
    scratch.write("latin.toml", stages(b"\xe9"));
    scratch.fail("spar train --config latin.toml --dry-run", 2, &["latin.toml:3", "UTF-8"]);
    scratch.write("cluster.toml", b"name = \"c\"\nrun = '\xe9'\n");
    scratch.fail("spar cluster up --dry-run", 2, &["cluster.toml:2", "UTF-8"]);

    // Release 0.1.0 stored the replacement character for such a byte.
    scratch.write("#\u{fffd}", "a1 b1 a2 b2 a3\n");
    scratch.write("stored.toml", stages("\u{fffd}".as_bytes()));
    scratch.succeed("spar train --config stored.toml --dry-run");
}

#[test]
fn what_the_host_lacks_exits_1_and_creates_nothing() {
    let scratch = Scratch::new();
    for command in ["spar train", "spar-server", "spar-optimizer"] {
        scratch.fail(&format!("{command} --device cuda:99"), 1, &["cuda:99 is not available"]);
    }
    scratch.fail("spar status --run runs", 1, &["no run in runs"]);
    scratch.fail("spar check --run runs", 1, &["no run in runs"]);
    scratch.fail(&format!("spar status --server {}", scratch.address), 1, &["no answer"]);
    let _taken = TcpListener::bind(&scratch.address).unwrap();
    scratch.fail("spar train", 1, &[&scratch.address, "in use", "--listen"]);
    assert!(!scratch.path("runs").exists());
}

#[test]
fn a_second_server_leaves_the_first_alone() {
    let scratch = Scratch::new();
    let mut first = scratch.spawn("spar-server --run run --game tictactoe");
    scratch.until("the server", |_| true);
    let files = scratch.files();
    for command in ["spar-server --run run --seed 9", "spar train --run run --seed 9 --listen 127.0.0.1:0"] {
        scratch.fail(command, 1, &["another server is already running on run"]);
    }
    assert!(scratch.files() == files);
    first.stop("TERM");
}

#[test]
fn a_run_keeps_its_game_and_shape_and_a_damaged_one_is_not_touched() {
    let scratch = Scratch::trained();
    let files = scratch.files();
    scratch.fail("spar train --run run --game reversi", 2, &["--game", "tictactoe", "reversi"]);
    scratch.fail("spar train --run run --set network.blocks=5", 2, &["network.blocks = 2", "5"]);
    scratch.fail("spar engine run@999", 1, &["no generation 999"]);
    scratch.fail("spar engine run/config.toml", 1, &["config.toml", "not a safetensors file"]);
    scratch.fail("spar bench --model run", 1, &["tictactoe", "a Reversi model"]);
    assert!(scratch.files() == files);

    let newest = scratch.file_named_by("SELECT 'models/' || model FROM generations ORDER BY number DESC");
    fs::write(&newest, &files[&newest][..3000]).unwrap();
    let name = newest.file_name().unwrap().to_str().unwrap();
    scratch.fail(&format!("spar engine run/models/{name}"), 1, &[name, "truncated"]);

    scratch.sql("DELETE FROM promotions");
    let files = scratch.files();
    scratch.fail("spar train --run run --seed 9", 1, &["there is no champion", "spar repair"]);
    // A write is in the database or still in its log, depending on how soon the process ended.
    assert_eq!(fs::metadata(scratch.path("run/run.sqlite-wal")).map_or(0, |log| log.len()), 0);
    assert!(scratch.files() == files);

    fs::remove_file(scratch.path("run/run.sqlite")).unwrap();
    scratch.fail("spar train --run run", 1, &["run.sqlite is missing"]);
}
