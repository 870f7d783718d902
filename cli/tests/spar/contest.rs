//! `spar match` and `spar tournament`, with well and badly behaved engines.

use std::fs;

use serde_json::Value;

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

fn assert_first_player_wins_both(pgn: &str, termination: &str) {
    let tags: Vec<&str> =
        pgn.lines().filter(|line| line.starts_with("[Result") || line.starts_with("[Term")).collect();
    let termination = format!("[Termination \"{termination}\"]");
    assert_eq!(tags, ["[Result \"1-0\"]", &termination, "[Result \"0-1\"]", &termination]);
}

#[test]
fn a_resigned_game_has_a_winner_and_is_rated() {
    let scratch = Scratch::new();
    write_engine(&scratch, "printf '= resign\\n\\n'");
    let report = scratch.json("spar match random 'gtp:sh engine.sh' --pairs 1 --out saved --json");
    assert!(report["elo"]["value"].as_f64().unwrap() > 0.0, "{report}");
    assert_first_player_wins_both(&scratch.read("saved/games.pgn"), "resignation");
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
        let line = format!(
            "spar match random 'bad=gtp:sh engine.sh' --pairs 1 --engine-timeout {timeout} --out saved --json"
        );
        let report: Value = serde_json::from_str(&scratch.run_with_input(&line, b"").stdout).unwrap();
        assert_eq!(report["forfeits"].as_array().unwrap().len(), 2);
        assert_eq!(report["players"][0]["wins"], 2);
        assert!(report["forfeits"][1]["reason"].as_str().unwrap().contains(reason), "{report}");
        let pgn = scratch.read("saved/games.pgn");
        assert!(pgn.contains("bad forfeits"));
        let termination = if misdeed.starts_with("sleep") { "time forfeit" } else { "forfeit" };
        assert_first_player_wins_both(&pgn, termination);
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

#[test]
fn a_banner_is_not_taken_for_a_reply() {
    let scratch = Scratch::with_model("reversi6");
    let engine = format!("exec {} engine model --sims 0 --protocol $1", binary("spar").display());
    for banner in ["==========", r"=====\n= Engine 1.0\n= by Someone\n=====\n"] {
        scratch.write("engine.sh", format!("printf '{banner}\\n'\n{engine}"));
        for opponent in ["gtp:sh engine.sh gtp", "nboard:1:sh engine.sh nboard"] {
            let report = scratch.json(&format!("spar match model '{opponent}' --sims 0 --pairs 1 --json"));
            assert_eq!(report["forfeits"], Value::Array(Vec::new()), "{banner}");
            assert_eq!(report["score"]["value"], 0.5);
        }
    }
}

#[test]
fn nothing_but_forfeits_gives_no_rating() {
    let scratch = Scratch::new();
    write_engine(&scratch, "printf '= z9\\n\\n'");
    let output = scratch.run_with_input("spar match random 'bad=gtp:sh engine.sh' --pairs 2", b"");
    assert_eq!(output.code, 1);
    assert!(output.stdout.contains("score  unknown\nElo    unknown"), "{}", output.stdout);
    assert!(
        output.stderr.contains("every game was forfeited") && output.stderr.contains("z9"),
        "{}",
        output.stderr
    );

    let with_it = scratch.json("spar tournament greedy alphabeta:1 'bad=gtp:sh engine.sh' --pairs 2 --json");
    let without_it = scratch.json("spar tournament greedy alphabeta:1 --pairs 2 --json");
    assert_eq!(with_it["anchor"], "alphabeta:1");
    assert_eq!(with_it["players"][0]["elo"], without_it["players"][0]["elo"]);
    assert_eq!(with_it["players"][2]["elo"], Value::Null);
}

#[test]
fn a_runs_folder_may_have_any_name() {
    let scratch = Scratch::trained();
    let mut folder = "run";
    for name in ["small, fast", "lr=0.1", "mcts:long", "gtp:a b", "a@1", "a,sims=3"] {
        fs::rename(scratch.path(folder), scratch.path(name)).unwrap();
        folder = name;
        let players = [name.to_owned(), format!("{name}@1"), format!("{name}@1,sims=2,no-solver")];
        let line =
            format!("spar tournament '{}' 'named={name}@0' --sims 1 --pairs 1 --json", players.join("' '"));
        let report = scratch.json(&line);
        let names =
            report["players"].as_array().unwrap().iter().map(|player| player["name"].as_str().unwrap());
        assert!(names.eq(players.iter().map(String::as_str).chain(["named"])), "{report}");
    }
    scratch.fail("spar match 'small, slow@1' random", 2, &["no run or file \"small, slow@1\""]);
}

#[test]
fn a_baseline_is_one_player_however_its_number_is_written() {
    let scratch = Scratch::new();
    let play =
        |player: &str| scratch.json(&format!("spar match {player} random --pairs 2 --out saved --json"));
    assert_eq!(play("alphabeta:02"), play("alphabeta:2"));
}

#[test]
fn a_players_search_can_be_tuned_and_its_time_for_a_move_is_reported_on_request() {
    let scratch = Scratch::with_model("reversi6");
    let play = |players: &str| {
        scratch.json(&format!("spar match {players} --sims 30 --pairs 12 --no-solver --json"))
    };
    let alike = play("a=model,exploration=9 b=model --exploration 9");
    assert_eq!(alike["distinct_games"], 12);
    assert!(alike.get("move_milliseconds").is_none());
    let tuned = play("a=model,exploration=9,prior-temperature=0.1,lcb=2 b=model --times");
    assert!(tuned["distinct_games"].as_u64() > Some(12));
    let times = tuned["move_milliseconds"].as_array().unwrap();
    assert!(times.len() == 2 && times.iter().all(|time| time.as_f64() > Some(0.0)));
}
