use rand::RngExt;
use spar_api::{frames, *};

use crate::rig::*;

fn post(rig: &Rig, path: &str, headers: &str, body: &[u8]) -> (u16, ErrorCode) {
    let head = format!(
        "POST /api/v1/{path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-type: application/json\r\n"
    );
    let reply = rig
        .raw(&[format!("{head}{headers}content-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat());
    let error = serde_json::from_str::<ApiError>(reply.split_once("\r\n\r\n").expect(path).1).expect(&reply);
    (code(&reply), error.code)
}

#[test]
fn garbage_gets_a_4xx_and_changes_nothing() {
    let rig = Rig::new(&[]);
    let worker = rig.join(Role::SelfPlay);
    let model = rig.directive(worker).selfplay.unwrap().hash;
    let mut rng = spar_search::seeded(&[1]);
    let evaluate = format!("models/{model}/evaluate");
    let upload = format!("workers/{worker}/games");
    let heartbeat = format!("workers/{worker}/heartbeat");
    let routes = [
        &evaluate,
        &upload,
        &heartbeat,
        "workers",
        "generations",
        "finish",
        "leases/gate/renew",
        "matches/1/result",
    ];
    let wrong = [
        "leases/nonsense/renew",
        "models/..%2Frun.sqlite/evaluate",
        "workers/-1/games",
        "nonsense",
        "status",
    ];
    for route in routes.into_iter().chain(wrong) {
        for length in [0, 1, 7, 24, 240, 5000] {
            let body: Vec<u8> = (0..length).map(|_| rng.random()).collect();
            assert!((400..500).contains(&post(&rig, route, "", &body).0), "{route} {length}");
        }
    }
    assert!(rig.raw(b"\x16\x03\x01 stray bytes\r\n\r\n").starts_with("HTTP/1.1 400"));

    let too_many =
        [0_u64, 0, 1].repeat(frames::MAX_REQUEST_POSITIONS + 1).into_iter().flat_map(u64::to_le_bytes);
    assert_eq!(post(&rig, &evaluate, "", &too_many.collect::<Vec<u8>>()), (413, ErrorCode::TooLarge));
    assert_eq!(post(&rig, &upload, "", &vec![0; frames::MAX_UPLOAD_BYTES + 1]), (413, ErrorCode::TooLarge));
    assert_eq!(post(&rig, "workers", "", &vec![b' '; 70_000]), (413, ErrorCode::TooLarge));
    let unknown = format!("models/{}/evaluate", "0".repeat(64));
    assert_eq!(
        post(&rig, &unknown, "", &[0_u64, 0, 1].map(u64::to_le_bytes).concat()),
        (404, ErrorCode::NotFound)
    );

    let status = rig.status();
    assert_eq!((status.games, status.generation, status.workers.len()), (0, Generation(0), 1));
    rig.assert_whole();
}

#[test]
fn a_worker_of_another_run_protocol_or_game_is_refused() {
    let rig = Rig::new(&[]);
    let upload = format!("workers/{}/games", rig.join(Role::SelfPlay));
    let foreign =
        post(&rig, &upload, "spar-run: another\r\n", &ProtocolVersion::CURRENT.encode_games(&games(0..1)));
    assert_eq!((foreign, rig.status().games), ((409, ErrorCode::WrongRun), 0));
    let join = |hello: serde_json::Value| refusal(rig.client.post::<Welcome>("workers", &hello)).1;
    assert_eq!(post(&rig, &upload, "spar-protocol: soon\r\n", b""), (400, ErrorCode::BadRequest));
    let newer = rig.ask("GET /api/v1/game-records", "spar-protocol: 3\r\n");
    assert!(
        code(&newer) == 409 && newer.contains("protocol 3, and this server speaks up to 2; upgrade"),
        "{newer}"
    );
    let other = spar_encoding::Geometry::placement(4, 4, 2);
    for (game, reason) in [("go", "the worker plays only go"), ("tictactoe", "encodes it in another way")] {
        let hello = Hello { games: [(game.into(), other)].into(), ..Hello::new(Role::SelfPlay, "cpu") };
        assert!(join(serde_json::json!(hello)).contains(reason));
    }
    assert_eq!(rig.status().workers.len(), 1);
}

#[test]
fn liveness_and_metrics_answer() {
    let rig = Rig::new(&[]);
    rig.trainer();
    assert!(rig.ask("GET /healthz", "").ends_with("\r\nok\n"));
    assert!(rig.ask("GET /metrics", "").contains("\nspar_games_total 100\n"));
}

#[test]
fn a_second_self_play_worker_of_a_deterministic_run_waits_for_the_first_to_leave() {
    let rig = Rig::new(&["deterministic=true"]);
    let first = rig.join(Role::SelfPlay);
    let hello = serde_json::to_vec(&Hello::new(Role::SelfPlay, "cpu")).unwrap();
    assert_eq!(post(&rig, "workers", "", &hello), (503, ErrorCode::Overloaded));
    rig.ask(&format!("DELETE /api/v1/workers/{first}"), "");
    assert!(rig.join(Role::SelfPlay) > first);
    assert_eq!(post(&rig, &format!("workers/{first}/heartbeat"), "", b"{}"), (503, ErrorCode::Overloaded));
}
