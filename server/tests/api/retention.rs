use spar_api::{frames, *};
use spar_worker::ClientError;

use crate::{gate::report, rig::*};

fn oldest_game(rig: &Rig) -> frames::StoredGame {
    ProtocolVersion::CURRENT.decode_games(&rig.client.get_bytes("game-records").unwrap()).unwrap().remove(0)
}

#[test]
fn old_games_go_but_not_the_window_and_none_is_ever_stored_again() {
    let rig = Rig::new(&["retention.games=50", "replay.min_positions=1", "replay.max_positions=10"]);
    let worker = rig.join(Role::SelfPlay);
    let all = games(0..400);
    // Games finish out of the order of their numbers, and these gaps close only in a later pruning.
    let (early, late): (Vec<_>, Vec<_>) =
        all.iter().cloned().partition(|game| !game.number.is_multiple_of(3));
    for (part, stored) in [(early, 266), (late, 400)] {
        assert_eq!(rig.upload(worker, &part).unwrap().repeated, 0);
        eventually(|| oldest_game(&rig).index == stored - 49);
    }
    assert_eq!(rig.upload(worker, &all).unwrap(), Stored { stored: 0, repeated: 400 });
    assert_eq!(rig.status().games, 400);
    rig.assert_whole();

    let rig = rig.restart(&["retention.games=1", "replay.max_positions=100"]);
    let start = rig.status().positions - 100;
    eventually(|| oldest_game(&rig).position_end > start);
    let oldest = oldest_game(&rig);
    assert!(oldest.position_end - oldest.record.positions() as u64 <= start);
    rig.assert_whole();
}

#[test]
fn old_models_go_but_not_a_champion_or_a_candidate() {
    let rig = Rig::new(&["retention.generations=2"]);
    let (worker, epoch) = rig.trainer();
    let mut published = Vec::new();
    for parent in 0..7 {
        published.push(rig.publish(epoch, parent, u64::from(parent) + 1).unwrap());
        match parent + 1 {
            1 => report(&rig, rig.claim(worker, Job::Gate).unwrap(), Verdict::Stronger).unwrap(),
            2 => assert!(rig.claim::<GateJob>(worker, Job::Gate).is_some()),
            _ => {}
        }
    }
    eventually(|| rig.files("models") == 5);
    let listed: Vec<GenerationInfo> = rig.client.get("generations").unwrap();
    assert!(listed.iter().filter(|info| info.pruned).map(|info| info.generation.0).eq([5, 4, 3]));
    assert_eq!(refusal(rig.client.get_file("models", published[3].hash)).0, ErrorCode::Stale);
    rig.assert_whole();
}

#[test]
fn a_disk_below_its_reserve_pauses_self_play_and_stores_nothing() {
    let rig = Rig::new(&[]);
    let (worker, epoch) = rig.trainer();
    let rig = rig.restart(&["retention.min_free_mb=1000000000"]);
    assert!(rig.status().disk.unwrap().is_low && rig.directive(worker).selfplay.is_none());
    for error in [rig.upload(worker, &games(100..101)).unwrap_err(), rig.publish(epoch, 0, 1).unwrap_err()] {
        assert!(matches!(error, ClientError::Unavailable(why) if why.contains("nearly full")));
    }
    let rig = rig.restart(&["retention.min_free_mb=1"]);
    assert!(rig.directive(worker).selfplay.is_some());
    assert_eq!((rig.status().games, rig.upload(worker, &games(100..101)).unwrap().stored), (100, 1));
}
