//! Forks, comparisons, sweeps, and runs that repeat exactly.

use spar_api::{Generation, Status};
use spar_model::Model;
use spar_run::RunReader;

use crate::harness::Scratch;

fn newest(scratch: &Scratch, dir: &str) -> Model {
    let run = RunReader::open(&scratch.path(dir)).unwrap();
    run.model(Some(run.stored_status().unwrap().generation)).unwrap()
}

#[test]
fn a_fork_starts_where_its_parent_was_and_leaves_it_alone() {
    let scratch = Scratch::trained();
    let files = scratch.files();
    let parent = RunReader::open(&scratch.path("run")).unwrap();
    for (flags, code, words) in [
        ("run --run new --game connect4", 2, &["tictactoe (3x3", "not related", "connect4 (6x7"][..]),
        ("run --run new --set network.blocks=1", 2, &["2 blocks cannot become 1"]),
        ("run --run new --set replay.resue=1", 2, &["did you mean"]),
        ("run@99 --run new", 1, &["no generation 99"]),
        ("run --run run/new", 1, &["inside its parent"]),
    ] {
        scratch.fail(&format!("spar fork {flags}"), code, words);
    }
    assert!(!scratch.path("new").exists());

    scratch.succeed("spar fork run@2 --run new --games --set training.frozen='[\"tower\", \"value\"]'");
    let forked: Status = serde_json::from_value(scratch.json("spar status --run new --json")).unwrap();
    let origin = forked.parent.unwrap();
    let second = parent.generation(Generation(2)).unwrap().unwrap();
    assert_eq!((origin.run, origin.generation), (scratch.stored_status().run, Generation(2)));
    assert_eq!(origin.inherited_steps, second.step);
    assert_eq!((forked.games, forked.positions), (second.games, second.positions));
    let start = newest(&scratch, "new");
    assert_eq!(start, parent.model(Some(Generation(2))).unwrap());
    scratch.fail("spar fork run --run new", 1, &["not an empty folder"]);

    scratch.succeed("spar fork run@2 --run limited --games --set stop.games=5");
    assert_eq!(RunReader::open(&scratch.path("limited")).unwrap().config().stop.games, second.games + 5);

    assert!(scratch.succeed("spar train --run new --dry-run").starts_with("# starting"));
    scratch.succeed("spar train --run new");
    assert!(scratch.succeed("spar train --run new --dry-run").starts_with("# resuming"));
    scratch.succeed("spar check --run new");
    let end = newest(&scratch, "new");
    let has_moved = |tensor: &spar_model::Parameter| {
        start.weights()[tensor.range.clone()] != end.weights()[tensor.range.clone()]
    };
    let moved: Vec<String> = start
        .shape()
        .parameters()
        .into_iter()
        .filter(|tensor| !tensor.is_bias() && has_moved(tensor))
        .map(|tensor| tensor.name())
        .collect();
    assert_eq!(moved, ["policy.weight", "ownership.weight", "reply.weight"]);
    assert!(scratch.files() == files);
}

#[test]
fn a_deterministic_run_gives_the_same_model_twice_and_another_seed_another() {
    let scratch = Scratch::new();
    let train = "spar train --game reversi6 --set deterministic=true --set network={blocks=1,channels=16} \
                 --set stop.steps=100 --set ladder.pairs=0 --set gate.max_pairs=4";
    let [first, again, other] =
        [("a", "--threads 1"), ("b", "--threads 2"), ("c", "--seed 1")].map(|(dir, flags)| {
            scratch.succeed(&format!("{train} --run {dir} {flags}"));
            newest(&scratch, dir).to_bytes()
        });
    assert!(first == again && first != other);
    scratch.fail("spar train --run a --time 1m", 2, &["deterministic", "stop.steps"]);
}

#[test]
fn a_sweep_resumes_and_ranks_a_run_that_learns_above_one_that_cannot() {
    let scratch = Scratch::new();
    let sweep = "spar sweep --run sweep --game tictactoe --set stop.steps=200 --set ladder.pairs=0 --seeds 2 --sims 0";
    for (flags, words) in [
        ("--grid replay.reuse=1,0", "replay.reuse is 0"),
        ("--grid stop.steps=1,0", "never end"),
        ("--grid seed=1,1", "twice"),
        ("--grid replay.reuse=2,2.0", "twice"),
    ] {
        scratch.fail(&format!("{sweep} {flags}"), 2, &[words]);
    }
    assert!(!scratch.path("sweep").exists());

    let sweep = format!("{sweep} --grid training.policy_weight=0,1");
    // The later commands leave this setting out, as if its default had changed.
    let mut first = scratch.spawn(&format!("{sweep} --set replay.value_blend=0.07"));
    scratch.until("the second run", |_| scratch.path("sweep/training.policy_weight=1/seed-0").exists());
    first.kill();
    let finished =
        || std::fs::read(scratch.path("sweep/training.policy_weight=0/seed-0/run.sqlite")).unwrap();
    let before = finished();
    let comparison = scratch.json(&format!("{sweep} --json"));
    assert!(finished() == before);
    assert!(scratch.read("sweep/training.policy_weight=1/seed-1/config.toml").contains("value_blend = 0.07"));
    assert_eq!(comparison["keys"], serde_json::json!(["seed", "training.policy_weight"]));
    let runs = comparison["runs"].as_array().unwrap();
    assert!(runs[2..].iter().all(|run| run["score"]["low"].as_f64() > Some(0.5)), "{comparison}");
    assert_eq!(scratch.read("sweep/compare.html").matches("<polyline").count(), 8);
    scratch.fail(&format!("{sweep} --set replay.reuse=2"), 2, &["has replay.reuse = 4.0, not 2.0"]);
    scratch.fail(&format!("{sweep} --time 1m"), 2, &["--time", "began with"]);

    std::fs::rename(scratch.path("sweep/training.policy_weight=1/seed-1"), scratch.path("<b>")).unwrap();
    let table = scratch
        .succeed("spar compare <b> sweep/training.policy_weight=0/seed-1 --sims 0 --pairs 20 -o page.html");
    assert!(
        table.starts_with("run ")
            && table.contains("training.policy_weight  generation")
            && !table.contains(" seed "),
        "{table}"
    );
    assert!(scratch.read("page.html").contains("&lt;b&gt;") && !scratch.read("page.html").contains("<b>"));
}
