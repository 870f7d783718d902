//! Each alarm, in a run that is really broken in that way. The server's own tests have the backend that falls back.

use spar_api::{AlarmKind, Event, EventKind, Limit, Status};

use crate::harness::{Process, Scratch, wait_for};

const TRAIN: &str = "spar train --run run --game tictactoe";
/// Tic-tac-toe is too small to be slow, and too symmetric for any policy to be certain.
const SMALL: &str = "--game reversi6 --set network={blocks=1,channels=16}";
/// So that a test need not wait for the evaluator's rests.
const EAGER: &str = "--set gate.time_share=0.3 --set gate.max_pairs=50 --set ladder.time_share=0.3";

fn is_up(status: &Status, kind: AlarmKind) -> bool {
    status.alarms.iter().any(|alarm| alarm.kind == kind)
}

/// Waits for an alarm whose message has some words, in the status and in the server's log.
fn expect(scratch: &Scratch, server: &Process, kind: AlarmKind, words: &str) -> Status {
    let is_it = |status: &Status| {
        status.alarms.iter().any(|alarm| alarm.kind == kind && alarm.message.contains(words))
    };
    let status = scratch.until(kind.as_str(), is_it);
    wait_for("the log", || server.log().contains(&format!("alarm {kind}: ")).then_some(()));
    status
}

#[test]
#[ignore = "takes a minute"]
fn a_rate_too_low_to_learn_stalls_the_rating() {
    let scratch = Scratch::new();
    let train = scratch
        .spawn(&format!("{TRAIN} {EAGER} --set training.learning_rate=1e-7 --set training.batch_size=16"));
    expect(&scratch, &train, AlarmKind::RatingStalled, "More time will gain little");
}

#[test]
fn a_harmful_change_of_settings_makes_strength_fall() {
    let scratch = Scratch::new();
    let train = scratch.spawn(&format!("{TRAIN} {EAGER}"));
    assert!(!is_up(
        &scratch.until("a good champion", |status| status.champion.0 >= 10),
        AlarmKind::RatingFell
    ));
    // The policy is no longer trained, and decays to nothing.
    scratch.succeed(
        "spar control set training={policy_weight=0,reply_weight=0,weight_decay=1,learning_rate=0.1}",
    );
    expect(&scratch, &train, AlarmKind::RatingFell, "fallen");
}

#[test]
fn training_on_a_few_games_again_and_again_overfits() {
    let scratch = Scratch::new();
    scratch.import_random_games(40, "--set replay.reuse=1000 --set replay.validation_share=0.5");
    let mut server = scratch.spawn("spar-server --run run");
    let mut optimizer = scratch.spawn("spar-optimizer");
    expect(&scratch, &server, AlarmKind::Overfitting, "held-out games");
    optimizer.stop("TERM");
    server.stop("TERM");
    let stored = scratch.succeed("spar status --run run");
    assert!(stored.contains("ALARM") && stored.contains("Lower replay.reuse"), "{stored}");
}

#[test]
fn a_search_with_no_randomness_collapses_the_openings_and_the_policy() {
    let scratch = Scratch::new();
    let train = scratch.spawn(&format!(
        "spar train --run run {SMALL} --set ladder.pairs=0 --set selfplay.search=puct \
         --set selfplay={{simulations=2,solver_nodes=0,simulation_growth=0,opening_moves=0,branch_share=0}} \
         --set selfplay={{weak_share=0,surprise_share=0}} \
         --set puct={{noise_share=0,temperature=0,final_temperature=0,exploration=0.01,first_play_reduction=2}}"
    ));
    expect(&scratch, &train, AlarmKind::OpeningsCollapsed, "different ones");
    expect(&scratch, &train, AlarmKind::PolicyCollapsed, "all but certain");
}

#[test]
fn a_divergence_raises_an_alarm_and_is_never_published() {
    let scratch = Scratch::new();
    let broken = "--set network.blocks=16 --set training={learning_rate=1,warmup_steps=1,weight_decay=0,batch_size=16}";
    let mut train = scratch.spawn(&format!("{TRAIN} {broken} --set selfplay.simulations=2"));
    expect(&scratch, &train, AlarmKind::NotFinite, "diverged");
    wait_for("the alarm's record", || {
        let events: Vec<Event> = scratch.client().get("events").unwrap();
        events.into_iter().find(|event| event.kind == EventKind::Alarm && event.text.contains("not finite"))
    });
    assert!(scratch.until("a lower rate", |status| status.step >= 24).report.learning_rate < 0.3);
    train.stop("TERM");
    let diverged = "SELECT report FROM generations WHERE report ->> '$.training.policy' > 50";
    assert_eq!(scratch.sql(diverged), [""; 0]);
    let steps = scratch.stored_status().step + 10;
    let resumed =
        scratch.succeed(&format!("{TRAIN} --set training.learning_rate=0.0001 --set stop.steps={steps}"));
    assert!(resumed.contains(&format!("steps       {steps} ")), "{resumed}");
}

#[test]
fn a_role_is_missing_until_it_joins_and_starved_while_it_gets_nothing() {
    let scratch = Scratch::new();
    let broken = "--set server.starved_seconds=2 --set selfplay.simulations=100000";
    let server = scratch.spawn(&format!("spar-server --run run {SMALL} {broken}"));
    let _optimizer = scratch.spawn("spar-optimizer");
    let status = expect(&scratch, &server, AlarmKind::RoleMissing, "No self-play worker");
    assert_eq!(status.bottleneck.unwrap().limit, Limit::Blocked);

    let _workers = [scratch.spawn("spar-selfplay --threads 1"), scratch.spawn("spar-evaluator")];
    expect(&scratch, &server, AlarmKind::RoleStarved, "The optimizer is connected");
    scratch.succeed("spar control set selfplay.simulations=16");
    scratch.until("the all-clear", |status| status.alarms.is_empty());
}

#[test]
fn an_optimizer_that_takes_every_core_starves_self_play() {
    let scratch = Scratch::new();
    let train =
        scratch.spawn(&format!("{TRAIN} --threads 1 --set server.starved_seconds=2 --set replay.reuse=1000"));
    expect(&scratch, &train, AlarmKind::RoleStarved, "Self-play is connected");
}

#[test]
fn a_disk_below_its_reserve_is_an_alarm() {
    let scratch = Scratch::new();
    let server =
        scratch.spawn("spar-server --run run --game tictactoe --set retention.min_free_mb=1000000000");
    expect(&scratch, &server, AlarmKind::DiskLow, "self-play is paused");
    scratch.succeed("spar control set retention.min_free_mb=1");
    scratch.until("the all-clear", |status| !is_up(status, AlarmKind::DiskLow));
}
