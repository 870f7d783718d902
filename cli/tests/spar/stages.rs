//! Runs in stages.

use spar_api::RunState;
use spar_run::RunReader;

use crate::harness::{LINE, Scratch};

const STAGES: &str = r#"
game = "reversi6"
network = { blocks = 1, channels = 16 }
selfplay = { simulations = 2, games_per_thread = 4, solver_nodes = 0 }
ladder.pairs = 0
gate.max_pairs = 2

[[stage]]
name = "taught"
import = ["games.txt"]

[[stage]]
name = "small"
stop.steps = 150

[[stage]]
name = "full"
game = "reversi"
time = "6s"

[[stage]]
name = "wide"
network.channels = 32
stop.steps = 60
"#;

#[test]
fn a_kill_in_each_stage_repeats_none_that_has_finished() {
    let scratch = Scratch::new();
    scratch.write("stages.toml", STAGES);
    scratch.write("games.txt", format!("{LINE}\n").repeat(20));
    let plan = scratch.succeed("spar train --run run --config stages.toml --dry-run");
    assert!(
        plan.contains("# stage 4-wide: reversi, at least 1x32; not begun") && !scratch.path("run").exists()
    );

    let status = |stage: &str| {
        RunReader::open(&scratch.path(&format!("run/{stage}"))).unwrap().stored_status().unwrap()
    };
    let mut finished = Vec::new();
    for (before, stage, flags) in
        [("1-taught", "2-small", "--config stages.toml"), ("2-small", "3-full", ""), ("3-full", "4-wide", "")]
    {
        let mut train = scratch.spawn(&format!("spar train --run run {flags}"));
        scratch.until(stage, |status| (status.name.as_str(), status.step) > (stage, 0));
        train.kill();
        finished.push((before, status(before)));
    }
    scratch.write("stages.toml", STAGES.replace("stop.steps = 150", "stop.steps = 151"));
    scratch.fail("spar train --run run --config stages.toml", 2, &["stage 2-small has begun"]);
    scratch.fail("spar-server --run run", 2, &["holds stages"]);
    scratch.fail("spar train --run run --set replay.reuse=8", 2, &["together with the --config"]);
    scratch.succeed("spar train --run run");

    for (stage, earlier) in &finished {
        assert!(earlier.state == RunState::Finished && status(stage) == *earlier, "{stage}");
        scratch.succeed(&format!("spar check --run run/{stage}"));
    }
    let [taught, small, full] = [0, 1, 2].map(|index| &finished[index].1);
    let end = scratch.stored_status();
    assert!(taught.games == 20 && taught.step > 0 && small.step == 150 && full.game == "reversi");
    assert_eq!((end.name.as_str(), end.state, end.step), ("4-wide", RunState::Finished, 60));
    let last = end.parent.unwrap();
    let before = full.parent.as_ref().unwrap();
    assert!(end.games >= full.games && last.run == full.run);
    assert!(before.inherited_steps > 0 && last.inherited_steps >= before.inherited_steps);
    assert_eq!(RunReader::open(&scratch.path("run")).unwrap().model(None).unwrap().shape().channels, 32);
    assert!(scratch.read("spar.log").contains("stretched from 6x6 to 8x8"));
}

#[test]
fn a_list_that_cannot_work_is_refused_by_the_stages_name_and_creates_nothing() {
    let scratch = Scratch::new();
    scratch.write("games.txt", LINE);
    for (from, to, code, words) in [
        ("stop.steps = 150", "", 2, &["stages.toml:16: stage 3-full", "stage 2-small has no time"][..]),
        ("game = \"reversi\"\n", "game = \"gomoku9\"\n", 2, &["stage 3-full", "not related"]),
        (
            "network.channels = 32",
            "network.value_units = 8",
            2,
            &["stage 4-wide", "64 value units cannot become 8"],
        ),
        (
            "network.channels = 32",
            "network.chanels = 32",
            2,
            &["stages.toml:23: stage 4-wide", "did you mean"],
        ),
        ("stop.steps = 60", "stop.opponent = \"nobody\"\nladder.pairs = 1", 2, &["stage 4-wide", "nobody"]),
        ("stop.steps = 60", "training.frozen = [\"legs\"]", 2, &["stage 4-wide", "legs"]),
        ("\"6s\"", "6", 2, &["stage 3-full", "with a unit"]),
        ("\"wide\"", "\"../wide\"", 2, &["stage 4-../wide", "a name is"]),
        ("games.txt", "missing.txt", 1, &["stage 1-taught", "missing.txt"]),
    ] {
        scratch.write("stages.toml", STAGES.replace(from, to));
        scratch.fail("spar train --run run --config stages.toml", code, words);
    }
    scratch.write("stages.toml", STAGES);
    scratch.fail("spar train --run run --config stages.toml --time 1m", 2, &["each stage a time"]);
    scratch.fail("spar-server --run run --config stages.toml", 2, &["spar train"]);
    assert!(!scratch.path("run").exists());
}
