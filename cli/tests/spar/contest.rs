//! `spar match` and `spar tournament`, with well and badly behaved engines.

use std::fs;

use crate::harness::{Scratch, binary, wait_for};

#[test]
fn a_model_plays_the_same_in_process_and_over_both_protocols() {
    let scratch = Scratch::with_model("reversi6");
    let engine = format!("{} engine model --sims 20 --protocol", binary("spar").display());
    for opponent in
        ["model,sims=20".to_owned(), format!("'gtp:{engine} gtp'"), format!("'nboard:3:{engine} nboard'")]
    {
        let report = scratch.json(&format!("spar match model {opponent} --sims 20 --pairs 12 --json"));
        assert_eq!(report["forfeits"].as_array().unwrap().len(), 0, "{report}");
        assert_eq!(
            (report["games"].as_u64(), report["distinct_games"].as_u64()),
            (Some(24), Some(12)),
            "{opponent}"
        );
        assert_eq!(report["score"]["value"], 0.5);
    }
}

#[test]
fn a_tournament_ranks_its_players_on_one_scale() {
    let scratch = Scratch::new();
    let report = scratch.json("spar tournament alphabeta:4 random mcts:30 --game connect4 --pairs 30 --json");
    let elo = |player: usize, end: &str| report["players"][player]["elo"][end].as_f64().unwrap();
    assert!(elo(0, "value") > elo(2, "value") && elo(2, "low") > 0.0 && elo(1, "high") == 0.0, "{report}");
    assert_eq!(report["games"], 180);
    let table = scratch.succeed("spar tournament best=alphabeta:9 random greedy --gauntlet --game tictactoe --opening-moves 0 --pairs 5");
    assert!(table.contains(" 1  best") && table.contains("20 games"), "{table}");
}

#[test]
fn a_killed_tournament_resumes_to_the_same_result() {
    let scratch = Scratch::new();
    scratch.write("openings.txt", "f5d6\r\nf5f6\r\nnot a game\r\nf5f4\r\n");
    let line = "spar tournament mcts:40 greedy random --pairs 25 --openings openings.txt --json";
    let mut first = scratch.spawn(&format!("{line} --out saved"));
    wait_for("some pairs", || {
        (fs::read_to_string(scratch.path("saved/journal.jsonl")).ok()?.lines().count() > 5).then_some(())
    });
    first.kill();
    scratch.write("saved/journal.jsonl", scratch.read("saved/journal.jsonl") + "{\"players\":[0,");
    assert_eq!(scratch.json(&format!("{line} --out saved")), scratch.json(&format!("{line} --threads 1")));
    assert_eq!(scratch.read("saved/journal.jsonl").lines().count(), 76);
    let games = scratch.succeed("spar games convert saved/games.pgn");
    assert_eq!((games.lines().count(), games.lines().all(|game| game.starts_with("f5"))), (150, true));
    scratch.fail(&format!("{line} --out saved --seed 1"), 1, &["differs in its seed"]);
}

/// A GTP engine that starts a child, notes both process ids, and does `misdeed` when asked for a move.
fn write_engine(scratch: &Scratch, misdeed: &str) {
    let script = format!(
        "sleep 1000 >/dev/null 2>&1 &\necho $$ $! >>pids\nwhile read -r word _; do\ncase $word in\ngenmove) {misdeed};;\n*) printf '=\\n\\n';;\nesac\ndone\n"
    );
    scratch.write("engine.sh", script);
}

fn assert_all_gone(scratch: &Scratch) {
    for pid in scratch.read("pids").split_whitespace() {
        let is_gone =
            || fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z"));
        wait_for("an engine's process to end", || is_gone().then_some(()));
    }
}

#[test]
fn a_bad_engine_forfeits_is_restarted_and_leaves_nothing_behind() {
    let misdeeds = [
        ("sleep 1000", "no answer within 2s"),
        ("echo out of memory >&2; exit", "exited, saying \"out of memory\""),
        ("yes thinking", "flooded"),
        ("cat /dev/zero", "flooded"),
        ("printf '= z9\\n\\n'", "illegal move \"z9\""),
        ("printf '? no\\n\\n'", "answered \"genmove"),
    ];
    for (misdeed, reason) in misdeeds {
        let scratch = Scratch::new();
        write_engine(&scratch, misdeed);
        let timeout = if misdeed.starts_with("sleep") { "2s" } else { "60s" };
        let report = scratch.json(&format!(
            "spar match random 'bad=gtp:sh engine.sh' --pairs 1 --engine-timeout {timeout} --out saved --json"
        ));
        assert_eq!(
            (report["score"]["value"].as_f64(), report["forfeits"].as_array().unwrap().len()),
            (Some(1.0), 2)
        );
        assert!(report["forfeits"][1]["reason"].as_str().unwrap().contains(reason), "{report}");
        assert!(scratch.read("saved/games.pgn").contains("bad forfeits"));
        assert_eq!(scratch.read("pids").lines().count(), 3, "one start to check it, and one for each game");
        assert_all_gone(&scratch);
    }
}

#[test]
fn a_signal_ends_a_match_without_blaming_the_engine_and_even_a_kill_leaves_no_process() {
    for kill in [false, true] {
        let scratch = Scratch::new();
        write_engine(&scratch, "touch asked; sleep 1000");
        let mut running = scratch.spawn("spar match random 'gtp:sh engine.sh' --threads 1 --out saved");
        wait_for("a move to be asked for", || scratch.path("asked").exists().then_some(()));
        if kill {
            running.kill()
        } else {
            running.stop("INT")
        }
        assert_eq!(scratch.read("saved/journal.jsonl").lines().count(), 1);
        assert_all_gone(&scratch);
    }
}

#[test]
fn a_wrong_player_is_refused_before_any_game() {
    let scratch = Scratch::with_model("connect4");
    scratch.fail("spar match random randon", 2, &["randon", "alphabeta:DEPTH"]);
    scratch.fail("spar match random mcts:many", 2, &["mcts:many"]);
    scratch.fail("spar match random gtp:./absent --out saved", 1, &["cannot start \"./absent\""]);
    scratch.fail("spar match model random --game reversi", 1, &["plays connect4"]);
    scratch.fail("spar match model nboard:1:cat", 1, &["only for Reversi"]);
    assert!(!scratch.path("saved").exists());
}
