use std::thread;

use spar_api::{frames::*, *};
use spar_games::Action;

use crate::rig::*;

#[test]
fn an_acknowledged_game_is_stored_exactly_once() {
    let rig = Rig::new(&[]);
    let worker = rig.join(Role::SelfPlay);
    thread::scope(|scope| {
        for first in [0, 0, 10, 20] {
            let rig = &rig;
            scope.spawn(move || rig.upload(worker, &games(first..first + 30)).unwrap());
        }
    });
    let rig = rig.restart(&[]);
    assert_eq!(rig.upload(worker, &games(45..55)).unwrap(), Stored { stored: 5, repeated: 5 });

    let page: Vec<StoredGame> =
        ProtocolVersion::CURRENT.decode_games(&rig.client.get_bytes("game-records").unwrap()).unwrap();
    assert!(page.iter().map(|game| game.index).eq(1..=55));
    assert!(games(0..55).iter().all(|sent| page.iter().any(|stored| stored.record == sent.record)));
    let rest =
        rig.client.get_bytes(&format!("game-records?after_position={}", page[49].position_end)).unwrap();
    assert_eq!(ProtocolVersion::CURRENT.decode_games::<StoredGame>(&rest).unwrap(), page[50..]);
    assert_eq!((rig.status().games, rig.status().positions), (55, page[54].position_end));
    rig.assert_whole();
}

#[test]
fn one_bad_game_refuses_its_whole_upload() {
    let rig = Rig::new(&[]);
    let worker = rig.join(Role::SelfPlay);
    let refused = |damage: fn(&mut PlayedGame)| {
        let mut games = games(0..3);
        damage(&mut games[2]);
        let (code, message) = refusal(rig.upload(worker, &games));
        assert_eq!((code, rig.status().games), (ErrorCode::BadRequest, 0));
        message
    };
    assert!(refused(|game| game.record.moves[1].action = Action(99)).contains("move 2 is illegal"));
    assert!(refused(|game| game.record.moves.truncate(2)).contains("unfinished"));
    assert!(refused(|game| game.generation = Generation(5)).contains("generation that does not exist"));
    assert!(refused(|game| game.number = 0).contains("a different game"));
    assert_eq!(refusal(rig.upload(WorkerId(77), &games(0..1))).0, ErrorCode::NotFound);
}

#[test]
fn worker_ids_are_never_issued_twice() {
    let rig = Rig::new(&[]);
    let first = rig.join(Role::SelfPlay);
    let rig = rig.restart(&[]);
    assert!(rig.join(Role::SelfPlay) > first);
}

#[test]
fn self_play_stops_at_the_limit_and_learns_of_a_new_config() {
    let rig = Rig::new(&["stop.games=5"]);
    let worker = rig.join(Role::SelfPlay);
    assert!(rig.directive(worker).selfplay.is_some());
    rig.upload(worker, &games(0..5)).unwrap();
    let rig = rig.restart(&[]);
    let before = rig.directive(worker);
    assert_eq!((before.selfplay, before.config_revision), (None, 1));
    let after = rig.restart(&["stop.games=0"]).directive(worker);
    assert_eq!((after.selfplay.is_some(), after.config_revision), (true, 2));
}
