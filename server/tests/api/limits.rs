use std::{
    io::{Read, Write},
    net::TcpStream,
    thread,
    time::Duration,
};

use spar_api::*;

use crate::rig::*;

const POST: &str = "POST /api/v1/imports HTTP/1.1\r\n";

#[test]
fn slow_and_idle_clients_are_cut_off_and_hold_up_nobody() {
    let rig = Rig::new(&[]);
    let idle = rig.send(b"");
    let half_a_head = rig.send(POST.as_bytes());
    let half_a_body = rig.send(format!("{POST}content-length: 100\r\n\r\nabc").as_bytes());
    let mut trickle = rig.send(format!("{POST}content-length: 100000\r\n\r\n").as_bytes());
    rig.trainer();
    let sent = (0..1000).take_while(|_| {
        thread::sleep(Duration::from_millis(100));
        trickle.write_all(b"x").is_ok()
    });
    assert!(sent.count() < 1000);
    assert_eq!([rest_of(idle), rest_of(half_a_head)], ["", ""]);
    assert_eq!(code(&rest_of(half_a_body)), 408);
    assert_eq!(rig.status().games, 100);
}

#[test]
fn huge_and_endless_requests_are_refused_without_being_read() {
    let rig = Rig::new(&[]);
    assert_eq!(code(&rig.raw(format!("{POST}content-length: 99999999999\r\n\r\n").as_bytes())), 413);
    assert_eq!(code(&rig.ask("GET /", &format!("padding: {}\r\n", "x".repeat(40_000)))), 431);
    let mut endless = rig.send(format!("{POST}transfer-encoding: chunked\r\n\r\n").as_bytes());
    let chunk = format!("10000\r\n{}\r\n", "x".repeat(0x10000));
    assert!((0..8000).any(|_| endless.write_all(chunk.as_bytes()).is_err()));
    rig.trainer();
}

#[test]
fn a_client_that_sends_all_before_it_reads_hears_why_it_is_refused() {
    let rig = Rig::new(&[]);
    let body = "x".repeat(20 << 20);
    let sized = format!("content-length: {}\r\n\r\n{body}", body.len());
    for (rest, expected) in [
        (format!("transfer-encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n", body.len()), 413),
        (format!("origin: https://elsewhere.test\r\n{sized}"), 403),
        (format!("padding: {body}\r\n\r\n"), 431),
        (sized, 413),
    ] {
        let mut stream = rig.send(POST.as_bytes());
        stream.write_all(rest.as_bytes()).unwrap();
        assert_eq!(code(&rest_of(stream)), expected);
    }
}

#[test]
fn health_metrics_workers_and_other_routes_overtake_a_flood_of_readers() {
    for rig in [Rig::new(&[]), Rig::behind("spar.test")] {
        rig.upload(rig.join(Role::SelfPlay), &games(0..3000)).unwrap();
        let token = rig.server.url().token().map_or("", |token| token.expose());
        let as_worker = format!("spar-run: {}\r\nauthorization: Bearer {token}\r\n", rig.status().run);
        let flood: Vec<_> =
            (0..400).map(|_| rig.send(b"GET /api/v1/games?limit=10000 HTTP/1.1\r\n\r\n")).collect();
        for (path, headers) in [
            ("/healthz", ""),
            ("/metrics", ""),
            ("/", ""),
            ("/api/v1/status", ""),
            ("/api/v1/games", &as_worker),
        ] {
            assert_eq!(code(&rig.ask(&format!("GET {path}"), headers)), 200, "{path}");
        }
        let is_waiting = |reader: &&TcpStream| {
            reader.set_nonblocking(true).unwrap();
            reader.peek(&mut [0]).is_err()
        };
        assert!(flood.iter().filter(is_waiting).count() > 100);
    }
}

#[test]
fn too_many_large_uploads_get_a_503_and_the_server_recovers() {
    let rig = Rig::new(&[]);
    let worker = rig.join(Role::SelfPlay);
    let games = games(0..3000);
    // The server answers "100 Continue" once it has reserved memory for the body, which is then never sent.
    let head = format!("{POST}content-length: 2097152\r\nexpect: 100-continue\r\n\r\n");
    let mut stalled: Vec<_> = (0..128).map(|_| rig.send(head.as_bytes())).collect();
    for stream in &mut stalled {
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 100");
    }
    assert_eq!(code(&rig.raw(head.as_bytes())), 503);
    rig.upload(worker, &games[..10]).unwrap();
    drop(stalled);
    assert!((0..100).any(|_| rig.upload(worker, &games).is_ok()));
    assert_eq!(rig.status().games, 3000);
}

#[test]
fn uploads_that_share_a_transaction_succeed_and_fail_alone() {
    let rig = Rig::new(&[]);
    thread::scope(|scope| {
        for index in 0..16_u32 {
            let worker = rig.join(Role::SelfPlay);
            let rig = &rig;
            scope.spawn(move || {
                for first in (0..60).step_by(3) {
                    let mut games = games(first..first + 3);
                    games[2].generation = Generation(index % 2 * 99);
                    assert_eq!(rig.upload(worker, &games).is_ok(), index.is_multiple_of(2));
                }
            });
        }
    });
    assert_eq!(rig.status().games, 8 * 60);
    rig.assert_whole();
}
