use spar_api::*;
use spar_rating::Tally;
use spar_worker::ClientError;

use crate::rig::*;

pub fn report(rig: &Rig, job: GateJob, verdict: Verdict) -> Result<(), ClientError> {
    let pairs = if verdict.promotes() { [0, 0, 1, 2, 3] } else { [3, 2, 1, 0, 0] };
    let result = MatchResult {
        pairs: Tally(pairs),
        distinct_games: 12,
        llr: 0.1 + 0.2,
        verdict,
        games: None,
        mean_returns: None,
    };
    rig.client.post(&format!("matches/{}/result", job.id), &MatchReport { epoch: job.epoch, result })
}

#[test]
fn the_gate_takes_the_newest_generation_and_promotes_it_once() {
    let rig = Rig::new(&[]);
    let (_, epoch) = rig.trainer();
    let evaluator = rig.join(Role::Evaluator);
    assert_eq!(rig.claim::<GateJob>(evaluator, Job::Gate), None);
    rig.publish(epoch, 0, 1).unwrap();
    let newest = rig.publish(epoch, 1, 2).unwrap();
    let job: GateJob = rig.claim(evaluator, Job::Gate).unwrap();
    assert_eq!((job.candidate, job.champion.generation), (newest, Generation(0)));
    assert_eq!(rig.claim(evaluator, Job::Gate), Some(job));
    assert_eq!(rig.claim::<GateJob>(rig.join(Role::Evaluator), Job::Gate), None);

    report(&rig, job, Verdict::Stronger).unwrap();
    report(&rig, job, Verdict::Stronger).unwrap();
    assert_eq!(refusal(report(&rig, job, Verdict::Weaker)).0, ErrorCode::Stale);
    assert_eq!((rig.status().champion, rig.claim::<GateJob>(evaluator, Job::Gate)), (Generation(2), None));
    rig.assert_whole();
}

#[test]
fn a_replaced_evaluator_cannot_promote() {
    let rig = Rig::new(&[]);
    rig.publish(rig.trainer().1, 0, 1).unwrap();
    let stale: GateJob = rig.claim(rig.join(Role::Evaluator), Job::Gate).unwrap();
    let rig = rig.restart(&[]);
    let current: GateJob = rig.claim(rig.join(Role::Evaluator), Job::Gate).unwrap();
    assert_eq!(refusal(report(&rig, stale, Verdict::Stronger)).0, ErrorCode::Stale);
    assert_eq!(
        refusal(report(&rig, GateJob { id: stale.id, ..current }, Verdict::Stronger)).0,
        ErrorCode::Stale
    );
    report(&rig, current, Verdict::Behind).unwrap();
    assert_eq!(rig.status().champion, Generation(0));
    rig.assert_whole();
}

#[test]
fn self_play_follows_the_newest_unless_the_last_candidate_was_weaker_or_gating_is_strict() {
    let rig = Rig::new(&[]);
    let (worker, epoch) = rig.trainer();
    let played = |rig: &Rig| rig.directive(worker).selfplay.unwrap().generation.0;
    rig.publish(epoch, 0, 1).unwrap();
    assert_eq!(played(&rig), 1);
    report(&rig, rig.claim(worker, Job::Gate).unwrap(), Verdict::Weaker).unwrap();
    assert_eq!(played(&rig), 0);
    rig.publish(epoch, 1, 2).unwrap();
    assert_eq!(played(&rig), 0);
    report(&rig, rig.claim(worker, Job::Gate).unwrap(), Verdict::Behind).unwrap();
    assert_eq!(played(&rig), 2);
    assert_eq!(played(&rig.restart(&["selfplay.follow=champion"])), 0);
}

#[test]
fn a_run_finishes_only_once_its_last_weights_are_gated() {
    let rig = Rig::new(&["ladder.pairs=0"]);
    let (worker, epoch) = rig.trainer();
    rig.publish(epoch, 0, 1).unwrap();
    let earlier: GateJob = rig.claim(worker, Job::Gate).unwrap();
    rig.publish(epoch, 1, 2).unwrap();
    rig.client.post::<()>("finish", &Tenure { epoch }).unwrap();
    report(&rig, earlier, Verdict::Stronger).unwrap();
    assert_eq!((rig.status().state, rig.directive(worker).selfplay), (RunState::Finishing, None));
    report(&rig, rig.claim(worker, Job::Gate).unwrap(), Verdict::Ahead).unwrap();
    assert_eq!((rig.status().state, rig.status().champion), (RunState::Finished, Generation(2)));
    assert_eq!(rig.restart(&[]).status().state, RunState::Running);
}
