use std::thread;

use spar_api::{frames::*, *};
use spar_games::{Action, GameRecord, MoveRecord, Rules, SearchRecord};
use spar_run::RunReader;
use spar_search::Registry;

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

/// Random games whose policies have every legal move, so that each takes about 100 kB.
fn large_games(rules: &Rules, count: u32) -> Vec<PlayedGame> {
    let game = |number: u32| {
        let mut position = rules.start();
        let mut rng = spar_search::seeded(&[number.into()]);
        let step = || {
            let policy = position.legal_actions().map(|action| (action, u16::MAX)).collect();
            let search = Some(SearchRecord::from_fixed_point(0, policy));
            Some(MoveRecord { action: position.play_random(&mut rng)?, search })
        };
        let record = GameRecord::from(std::iter::from_fn(step).collect::<Vec<_>>());
        PlayedGame { number, generation: Generation(0), record }
    };
    (0..count).map(game).collect()
}

#[test]
fn a_page_of_large_games_ends_at_its_budget_of_bytes_and_every_reader_goes_on() {
    let rig = Rig::new(&["game=gomoku"]);
    let worker = rig.join(Role::SelfPlay);
    let sent = large_games(&Registry::builtin().get("gomoku").unwrap().rules, 120);
    for upload in ProtocolVersion::CURRENT.encode_uploads(&sent) {
        rig.upload(worker, upload.games).unwrap();
    }

    let mut fetched: Vec<StoredGame> = Vec::new();
    let mut pages = 0;
    while fetched.len() < sent.len() {
        let end = fetched.last().map_or(0, |game| game.position_end);
        let frame = rig.client.get_bytes(&format!("game-records?after_position={end}")).unwrap();
        let page = ProtocolVersion::CURRENT.decode_games::<StoredGame>(&frame).unwrap();
        assert!(!page.is_empty() && frame.len() < 2 * MAX_UPLOAD_BYTES + 200_000);
        fetched.extend(page);
        pages += 1;
    }
    assert_eq!(pages, 3);
    assert!(fetched.iter().map(|game| &game.record).eq(sent.iter().map(|game| &game.record)));

    let run = RunReader::open(&rig.path("")).unwrap();
    assert!(run.games().unwrap().map(Result::unwrap).eq(fetched));
    rig.assert_whole();
}
