use std::fs;

use spar_api::*;
use spar_config::Config;
use spar_model::Checkpoint;
use spar_worker::ClientError;

use crate::{
    gate::report,
    ladder::{promoted, round},
    rig::*,
};

fn execute(rig: &Rig, command: Command) -> Result<String, ClientError> {
    rig.client.post::<Receipt>("control", &command).map(|receipt| receipt.message)
}

fn set(rig: &Rig, settings: &[(&str, &str)]) -> Result<String, ClientError> {
    let settings = settings.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    execute(rig, Command::Set { settings })
}

/// Oldest first, without starts and alarms.
fn commands(rig: &Rig) -> Vec<EventKind> {
    let kinds = rig.client.get::<Vec<Event>>("events").unwrap().into_iter().rev().map(|event| event.kind);
    kinds.filter(|kind| ![EventKind::Start, EventKind::Alarm].contains(kind)).collect()
}

#[test]
fn a_pause_leaves_no_role_work_and_stops_the_clock() {
    let (rig, worker, epoch) = promoted(&[]);
    for _ in 0..2 {
        execute(&rig, Command::Pause).unwrap();
    }
    let directive = rig.directive(worker);
    let paused = rig.status();
    assert!(directive.paused && directive.selfplay.is_none() && directive.to_rate.is_none());
    // The optimizer still saves its steps.
    rig.publish(epoch, 1, 2).unwrap();
    assert_eq!(rig.claim::<GateJob>(worker, Job::Gate), None);
    assert_eq!((paused.state, rig.status().seconds), (RunState::Paused, paused.seconds));

    execute(&rig, Command::Resume).unwrap();
    assert!(rig.directive(worker).selfplay.is_some() && rig.claim::<GateJob>(worker, Job::Gate).is_some());
    eventually(|| rig.status().seconds > paused.seconds);
    assert_eq!(commands(&rig), [EventKind::Pause, EventKind::Resume]);

    execute(&rig, Command::Pause).unwrap();
    let seconds = rig.status().seconds;
    let rig = rig.restart(&[]);
    assert!(rig.status().state == RunState::Running && rig.status().seconds > seconds - 0.1);
}

#[test]
fn the_last_weights_are_gated_even_if_training_ends_during_a_pause() {
    let rig = Rig::new(&[]);
    let (worker, epoch) = rig.trainer();
    execute(&rig, Command::Pause).unwrap();
    rig.publish(epoch, 0, 1).unwrap();
    rig.client.post::<()>("finish", &Tenure { epoch }).unwrap();
    assert!(rig.claim::<GateJob>(worker, Job::Gate).is_some());
    assert_eq!(refusal(execute(&rig, Command::Resume)).0, ErrorCode::Stale);
}

#[test]
fn a_stop_waits_for_the_optimizer_but_not_for_a_role_that_is_gone() {
    let rig = Rig::new(&[]);
    let (worker, epoch) = rig.trainer();
    execute(&rig, Command::Stop).unwrap();
    assert!(rig.directive(worker).end_training && rig.status().state == RunState::Finishing);
    rig.publish(epoch, 0, 1).unwrap();
    assert!(rig.ask(&format!("DELETE /api/v1/workers/{worker}"), "").contains("200"));
    eventually(|| rig.status().state == RunState::Finished);
    assert_eq!(rig.restart(&[]).status().state, RunState::Running);
}

#[test]
fn a_stop_ends_a_run_that_waits_for_its_last_gate() {
    let rig = Rig::new(&[]);
    let (_, epoch) = rig.trainer();
    rig.publish(epoch, 0, 1).unwrap();
    rig.client.post::<()>("finish", &Tenure { epoch }).unwrap();
    execute(&rig, Command::Stop).unwrap();
    eventually(|| rig.status().state == RunState::Finished);
}

#[test]
fn a_champion_chosen_by_hand_is_rated_gated_against_and_rolled_back() {
    let (rig, worker, epoch) = promoted(&[]);
    let rate = |generation| {
        round(&rig, worker, generation, &[(&format!("@{generation}"), "random", [1; 5])]).unwrap()
    };
    let rated = || rig.status().strength.unwrap().generation.0;
    rate(1);
    for step in 2..=3 {
        rig.publish(epoch, step - 1, step.into()).unwrap();
    }
    let overtaken: GateJob = rig.claim(worker, Job::Gate).unwrap();
    execute(&rig, Command::Promote { generation: Generation(2), training: false }).unwrap();
    assert_eq!(refusal(report(&rig, overtaken, Verdict::Stronger)).0, ErrorCode::Stale);
    let afresh: GateJob = rig.claim(worker, Job::Gate).unwrap();
    assert_eq!(afresh.champion.generation, Generation(2));
    report(&rig, afresh, Verdict::Stronger).unwrap();
    rate(3);

    for (champion, strength) in [(2, 3), (1, 1), (0, 1)] {
        execute(&rig, Command::Rollback { training: false }).unwrap();
        assert_eq!((rig.status().champion.0, rated()), (champion, strength));
    }
    // A round that was under way still counts.
    rate(2);
    assert!(refusal(execute(&rig, Command::Rollback { training: false })).1.contains("no earlier champion"));
    assert_eq!(
        refusal(execute(&rig, Command::Promote { generation: Generation(4), training: false })).0,
        ErrorCode::NotFound
    );
    for (command, champion) in [
        (Command::Promote { generation: Generation(3), training: false }, 3),
        (Command::Promote { generation: Generation(1), training: false }, 1),
        (Command::Rollback { training: false }, 3),
    ] {
        execute(&rig, command).unwrap();
        assert_eq!(rig.status().champion.0, champion);
    }
    assert_eq!(commands(&rig).len(), 7);
    rig.assert_whole();
}

#[test]
fn a_change_of_settings_is_whole_and_outlasts_a_restart() {
    let rig = Rig::new(&["replay.reuse=2"]);
    let (worker, epoch) = rig.trainer();
    let revision = rig.directive(worker).config_revision;
    let file = fs::read(rig.path("config.toml")).unwrap();
    for (key, value, why) in [
        ("replay.reuse", "0", "must be from 0.01"),
        ("replay.reuse", "lots", "must be a number"),
        ("replay.reuse", "1\nseed = 4", "must be a number"),
        ("replay.resue", "1", "did you mean"),
        ("replay.max_positions", "1", "at least replay.min_positions"),
        ("network.blocks", "9", "is fixed"),
        ("network", "{blocks = 9}", "is fixed"),
        ("game", "reversi", "game"),
        ("server.max_batch", "9", "only at a start"),
    ] {
        let (code, message) = refusal(set(&rig, &[("gate.max_pairs", "7"), (key, value)]));
        assert!(code == ErrorCode::BadRequest && message.contains(why), "{key}: {message}");
    }
    assert_eq!((rig.client.get::<Config>("config").unwrap(), commands(&rig)), (rig.config.clone(), vec![]));
    assert_eq!(fs::read(rig.path("config.toml")).unwrap(), file);

    // An edit that waits for the next start.
    fs::write(rig.path("config.toml"), "seed = 5").unwrap();
    assert_eq!(set(&rig, &[("replay.reuse", "1")]).unwrap(), "Changed replay.reuse from 2.0 to 1.0.");
    assert_ne!(rig.directive(worker).config_revision, revision);
    assert_eq!(rig.client.get::<Config>("config").unwrap().seed, 0);
    // The steps that the optimizer had taken under the old limit are not lost.
    rig.publish(epoch, 0, 2 * rig.status().positions).unwrap();
    rig.assert_whole();
    let rig = rig.restart(&[]);
    assert_eq!((rig.config.replay.reuse, rig.config.seed), (1.0, 5));
    assert_eq!(commands(&rig), [EventKind::Settings; 2]);
}

#[test]
fn a_rollback_moves_self_play_and_can_take_training_back() {
    let (rig, worker, epoch) = promoted(&[]);
    let champion = rig.directive(worker).selfplay.unwrap();
    rig.publish(epoch, 1, 2).unwrap();
    report(&rig, rig.claim(worker, Job::Gate).unwrap(), Verdict::Stronger).unwrap();
    let newest = rig.publish(epoch, 2, 3).unwrap();
    assert_eq!(rig.directive(worker).selfplay, Some(newest));

    execute(&rig, Command::Rollback { training: true }).unwrap();
    assert_eq!(rig.directive(worker).selfplay, Some(champion));
    assert_eq!(refusal(rig.publish(epoch, 3, 4)).0, ErrorCode::Stale);
    let job: TrainingJob = rig.claim(worker, Job::Training).unwrap();
    assert_eq!((job.head.generation, job.head.hash), (Generation(4), champion.hash));
    let checkpoint =
        Checkpoint::from_bytes(&rig.client.get_file("checkpoints", job.checkpoint.unwrap()).unwrap())
            .unwrap();
    assert_eq!((checkpoint.model(), checkpoint.progress().step), (&rig.model(1), 3));
    assert_eq!(rig.claim::<GateJob>(worker, Job::Gate), None);

    // Self-play stays with the champion until the gate finds a candidate that is not weaker.
    for (step, verdict) in [(4, Verdict::Weaker), (6, Verdict::Stronger)] {
        rig.publish(job.epoch, step, step.into()).unwrap();
        assert_eq!(rig.directive(worker).selfplay, Some(champion));
        report(&rig, rig.claim(worker, Job::Gate).unwrap(), verdict).unwrap();
        rig.publish(job.epoch, step + 1, (step + 1).into()).unwrap();
    }
    assert_eq!(rig.directive(worker).selfplay.unwrap().generation, Generation(8));
    rig.assert_whole();
}
