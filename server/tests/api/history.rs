use spar_api::*;
use spar_model::{Model, Shape};

use crate::{
    ladder::{promoted, round},
    rig::*,
};

#[test]
fn curves_are_thinned_from_the_first_point_to_the_last() {
    let (rig, worker, epoch) = promoted(&[]);
    round(&rig, worker, 1, &[("@1", "random", [0, 0, 5, 0, 5])]).unwrap();
    for step in 2..=11 {
        rig.publish(epoch, step - 1, step.into()).unwrap();
    }
    let series = rig.client.get::<History>("history?limit=4").unwrap().series;
    assert_eq!(series["progress/generation"].values, [1.0, 4.0, 7.0, 10.0, 11.0]);
    assert!(series["progress/generation"].seconds.is_sorted());
    assert_eq!(series["rating/elo"].values, [rig.status().strength.unwrap().elo.unwrap().value as f32]);

    let champions: Vec<LineageEntry> = rig.client.get("generations?gated=true").unwrap();
    let evidence =
        champions.iter().map(|entry| (entry.info.generation.0, entry.gate.is_some(), entry.elo.is_some()));
    assert!(evidence.eq([(1, true, true), (0, false, false)]));
}

#[test]
fn a_hosts_name_stays_text_in_the_metrics_and_the_csv() {
    let rig = Rig::new(&[]);
    let hello =
        Hello { host: r#"=1+1,"x"\"#.into(), ..Hello::new(Role::SelfPlay, "cuda:0 (libtorch, fp16)") };
    let worker = rig.client.post::<Welcome>("workers", &hello).unwrap().worker;
    let mut work = Work::default();
    eventually(|| {
        // More than any sum can hold.
        work.busy_seconds = f64::MAX - work.busy_seconds;
        work.evaluations = !work.evaluations;
        rig.client.post::<Directive>(&format!("workers/{worker}/heartbeat"), &work).unwrap();
        rig.ask("GET /api/v1/history.csv", "").contains(r#",0,"busy/=1+1,""x""\/cuda:0","#)
    });
    assert!(
        rig.ask("GET /metrics", "")
            .contains(r#"spar_device_busy_ratio{device="cuda:0",host="=1+1,\"x\"\\"} "#)
    );
    assert!(rig.status().devices.iter().all(|load| (0.0..=1.0).contains(&load.busy)));
}

#[test]
fn growth_shows_in_the_status_and_the_metrics_and_is_one_event() {
    let rig = Rig::new(&["network.growth=1", "network.max_blocks=3", "selfplay.simulation_growth=10"]);
    let epoch = rig.trainer().1;
    rig.publish(epoch, 0, 1).unwrap();
    let first = rig.model(1).shape();
    assert_eq!(rig.status().network, Some(first.into()));

    let larger = Shape { blocks: 3, ..first };
    let model = Model::random("tictactoe", larger, 0);
    // The second publication repeats the first.
    for (parent, step) in [(1, 2), (1, 2), (2, 3)] {
        rig.publish_files(epoch, parent, &model.to_bytes(), &checkpoint(model.clone(), step)).unwrap();
    }
    let status = rig.status();
    assert_eq!(status.network, Some(larger.into()));
    assert_eq!(status.simulations, Some(rig.config.simulations(status.positions)));
    assert!(status.simulations > Some(rig.config.selfplay.simulations));
    assert!(rig.ask("GET /metrics", "").contains("spar_network_blocks 3"));
    let events: Vec<Event> = rig.client.get("events").unwrap();
    let growth: Vec<_> = events.iter().filter(|event| event.kind == EventKind::Growth).collect();
    assert_eq!(growth.len(), 1);
    assert_eq!((growth[0].step, growth[0].text.as_str()), (2, "The network grew from 2x16 to 3x16."));
}

#[test]
fn the_simulations_shown_are_those_that_self_play_has_memory_for() {
    let rig = Rig::new(&["selfplay.simulations=100"]);
    let worker = rig.join(Role::SelfPlay);
    let work = Work { max_simulations: Some(40), ..Work::default() };
    rig.client.post::<Directive>(&format!("workers/{worker}/heartbeat"), &work).unwrap();
    assert_eq!(rig.status().simulations, Some(40));
}
