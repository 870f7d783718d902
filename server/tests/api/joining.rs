use spar_api::*;

use crate::rig::*;

#[test]
fn a_worker_that_lacks_a_feature_is_refused_by_name_only_when_the_run_needs_it() {
    let rig = Rig::new(&[]);
    let join = |role, features| {
        rig.client.post::<Welcome>("workers", &Hello { features, ..Hello::new(role, "cpu") })
    };
    assert_eq!(join(Role::Optimizer, Features::default()).unwrap().requires, Features::default());

    // Self-play now lacks the memory for a larger network, so an optimizer must respect a cap.
    let selfplay = join(Role::SelfPlay, Features::default()).unwrap().worker;
    let capped = Work { max_weights: Some(100_000), ..Work::default() };
    rig.client.post::<Directive>(&format!("workers/{selfplay}/heartbeat"), &capped).unwrap();

    let (code, message) = refusal(join(Role::Optimizer, Features::default()));
    assert_eq!(code, ErrorCode::WrongRun);
    assert!(message.contains("weight_cap"), "{message}");
    assert_eq!(rig.status().workers.len(), 2);
    assert_ne!(join(Role::Optimizer, Features::supported()).unwrap().requires, Features::default());
    assert!(join(Role::SelfPlay, Features::default()).is_ok());
}
