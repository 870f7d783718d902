use spar_api::*;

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
