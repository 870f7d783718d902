use std::{fs, thread, time::Duration};

use spar_api::{
    frames::{Publication, PublicationHeader},
    *,
};
use spar_config::Overrides;
use spar_model::{Checkpoint, Model, Shape};
use spar_search::Registry;
use spar_server::{Plan, Server, ServerArgs};

use crate::rig::*;

#[test]
fn a_live_lease_is_exclusive_and_its_claim_can_be_repeated() {
    let rig = Rig::new(&[]);
    let (holder, epoch) = rig.trainer();
    assert_eq!(rig.claim::<TrainingJob>(rig.join(Role::Optimizer), Job::Training), None);
    assert_eq!(rig.claim::<TrainingJob>(holder, Job::Training).unwrap().epoch, epoch);
    assert_eq!(rig.status().ranks, 1);
}

#[test]
fn a_stale_epoch_changes_nothing() {
    let rig = Rig::new(&["server.lease_seconds=0.1"]);
    let (_, stale) = rig.trainer();
    thread::sleep(Duration::from_millis(150));
    let (_, current) = rig.trainer();
    assert_eq!(refusal(rig.publish(stale, 0, 1)).0, ErrorCode::Stale);
    for route in ["leases/training/renew", "finish"] {
        assert_eq!(refusal(rig.client.post::<()>(route, &Tenure { epoch: stale })).0, ErrorCode::Stale);
    }
    let status = rig.status();
    assert_eq!((status.generation, status.state), (Generation(0), RunState::Running));
    assert_eq!((rig.files("models"), rig.files("checkpoints")), (1, 0));
    rig.publish(current, 0, 1).unwrap();
}

#[test]
fn the_chain_never_forks_and_publishing_can_be_repeated() {
    let rig = Rig::new(&[]);
    let (_, epoch) = rig.trainer();
    let winners: Vec<(u64, ModelRef)> = thread::scope(|scope| {
        let rig = &rig;
        let rivals =
            [1, 2, 3, 4].map(|step| scope.spawn(move || Some((step, rig.publish(epoch, 0, step).ok()?))));
        rivals.into_iter().filter_map(|rival| rival.join().unwrap()).collect()
    });
    let [(step, published)] = winners[..] else { panic!("{winners:?}") };
    // A restart of the server does not cost a live optimizer its lease.
    let rig = rig.restart(&[]);
    assert_eq!(rig.publish(epoch, 0, step).unwrap(), published);
    assert_eq!(refusal(rig.publish(epoch, 1, step)).0, ErrorCode::BadRequest);
    assert_eq!(refusal(rig.publish(epoch, u32::MAX, 9)).0, ErrorCode::Stale);
    assert_eq!(rig.status().generation, Generation(1));
    rig.assert_whole();
}

#[test]
fn training_resumes_from_the_newest_checkpoint_and_old_ones_are_dropped() {
    let rig = Rig::new(&[]);
    let (_, epoch) = rig.trainer();
    for step in 1..=5 {
        rig.publish(epoch, step as u32 - 1, step).unwrap();
    }
    assert_eq!((rig.files("models"), rig.files("checkpoints")), (6, 2));
    let page: Vec<GenerationInfo> = rig.client.get("generations?limit=3&before=5").unwrap();
    assert!(page.iter().map(|info| info.step).eq([4, 3, 2]));

    // What a kill leaves at each step of saving: half a file, or whole files that no row names.
    fs::write(rig.path("models/.partial-abc"), b"half").unwrap();
    let orphan = checkpoint(rig.model(6), 6);
    fs::write(rig.path(&format!("checkpoints/{}.safetensors", spar_model::FileHash::of(&orphan))), orphan)
        .unwrap();
    let rig = rig.restart(&[]);
    rig.assert_whole();
    let job: TrainingJob = rig.claim(rig.join(Role::Optimizer), Job::Training).unwrap();
    let saved = Checkpoint::from_bytes(&rig.client.get_file("checkpoints", job.checkpoint.unwrap()).unwrap())
        .unwrap();
    assert_eq!((job.head.generation, saved.progress().step), (Generation(6), 6));
    rig.publish(job.epoch, 6, 7).unwrap();
    assert_eq!((rig.files("models"), rig.files("checkpoints")), (8, 2));
}

#[test]
fn unusable_weights_are_never_stored() {
    let rig = Rig::new(&[]);
    let (_, epoch) = rig.trainer();
    let good = rig.model(1);
    let mut infinite = good.to_bytes();
    infinite.splice(infinite.len() - 4.., f32::NAN.to_le_bytes());
    let deeper = Model::random("tictactoe", Shape { blocks: 3, ..good.shape() }, 1);
    let models = [
        (infinite, "not finite"),
        (good.to_bytes()[..5000].to_vec(), "truncated"),
        (Model::random("reversi", good.shape(), 1).to_bytes(), "a model for reversi"),
        (deeper.to_bytes(), "3x16"),
    ];
    for (model, why) in models {
        let (code, message) = refusal(rig.publish_files(epoch, 0, &model, &checkpoint(good.clone(), 1)));
        assert!(code == ErrorCode::BadRequest && message.contains(why), "{message}");
    }
    assert!(
        refusal(rig.publish_files(epoch, 0, &good.to_bytes(), &checkpoint(deeper, 1)))
            .1
            .contains("checkpoint")
    );
    assert_eq!((rig.status().generation, rig.files("models")), (Generation(0), 1));
}

#[test]
fn samples_beyond_the_reuse_limit_are_refused() {
    let rig = Rig::new(&["replay.reuse=2"]);
    let (_, epoch) = rig.trainer();
    let allowed = 2 * rig.status().positions;
    assert!(refusal(rig.publish(epoch, 0, allowed + 1)).1.contains("reuse"));
    rig.publish(epoch, 0, allowed).unwrap();
    // A lower limit applies to later positions only, so training neither stalls nor looks wrong in hindsight.
    let before = rig.status().positions;
    let rig = rig.restart(&["replay.reuse=1"]);
    let (_, epoch) = rig.trainer();
    let allowed = allowed + rig.status().positions - before;
    assert!(refusal(rig.publish(epoch, 1, allowed + 1)).1.contains("reuse"));
    rig.publish(epoch, 1, allowed).unwrap();
    let reuse = rig.status().reuse.unwrap();
    assert!(reuse.target > 1.0 && reuse.target < 2.0, "{reuse:?}");
    assert_eq!(reuse.achieved, reuse.target);
    rig.assert_whole();
}

#[test]
fn a_generation_whose_losses_have_diverged_is_refused() {
    let rig = Rig::new(&[]);
    let report = TrainingReport {
        validation: Some(Losses { policy: 1e9, ..Losses::default() }),
        ..TrainingReport::default()
    };
    let header = PublicationHeader { epoch: rig.trainer().1, parent: Generation(0), report };
    let model = &rig.model(1).to_bytes();
    let checkpoint = &checkpoint(rig.model(1), 1);
    let published =
        rig.client.post_frame::<ModelRef>("generations", Publication { header, model, checkpoint }.encode());
    assert!(refusal(published).1.contains("diverged"));
    assert_eq!(rig.files("checkpoints"), 0);
}

#[test]
fn a_file_that_is_lost_while_the_run_is_served_is_replaced_at_once() {
    let rig = Rig::new(&[]);
    let (worker, epoch) = rig.trainer();
    let head = rig.publish(epoch, 0, 1).unwrap();
    fs::write(rig.path(&format!("models/{}.safetensors", head.hash)), "torn").unwrap();
    assert_eq!(rig.client.get_file("models", head.hash).unwrap(), rig.model(1).to_bytes());

    let lost = rig.claim::<TrainingJob>(worker, Job::Training).unwrap().checkpoint.unwrap();
    fs::remove_file(rig.path(&format!("checkpoints/{lost}.safetensors"))).unwrap();
    let _ = rig.client.get_file("checkpoints", lost);
    let job: TrainingJob = rig.claim(worker, Job::Training).unwrap();
    assert_eq!((job.head.generation, job.head.hash), (Generation(2), head.hash));
    rig.client.get_file("checkpoints", job.checkpoint.unwrap()).unwrap();
    rig.assert_whole();
}

#[test]
fn a_plan_that_another_process_has_overtaken_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let [first, second] = ["tictactoe", "connect4"].map(|game| {
        let overrides = Overrides { game: Some(game.into()), ..Overrides::default() };
        Plan::new(&ServerArgs::private(dir.path(), overrides, spar_device::Device::Cpu), &Registry::builtin())
            .unwrap()
    });
    Server::start(first).unwrap().shut_down().unwrap();
    assert!(Server::start(second).err().unwrap().to_string().contains("changed by another process"));
    assert!(fs::read_to_string(dir.path().join("config.toml")).unwrap().contains("tictactoe"));
}
