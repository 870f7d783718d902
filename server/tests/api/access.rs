use spar_api::Role;

use crate::rig::*;

#[test]
fn the_token_guards_every_route_that_is_not_a_read() {
    let rig = Rig::behind("spar.test");
    let token = std::fs::read_to_string(rig.path("token")).unwrap().trim().to_owned();
    let document: serde_json::Value = rig.client.get("openapi.json").unwrap();
    let mut guarded = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let line = format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            assert_ne!(code(&rig.ask(&line, &format!("authorization: bearer {token}\r\n"))), 401, "{line}");
            for wrong in
                [String::new(), format!("Bearer {}", &token[..63]), format!("Bearer {token}0"), token.clone()]
            {
                let reply = rig.ask(&line, &format!("authorization: {wrong}\r\n"));
                assert_eq!(code(&reply) == 401, method != "get", "{line}");
                assert!(!reply.contains(&token[..63]));
            }
            guarded += usize::from(method != "get");
        }
    }
    assert_eq!(guarded, 17);
    rig.join(Role::SelfPlay);
    assert_eq!(rig.restart(&[]).status().games, 0);
}

#[test]
fn another_sites_page_cannot_use_a_loopback_server() {
    let rig = Rig::new(&[]);
    let cases = [
        ("host: localhost:7727\r\n", 200),
        ("host: [::1]:7727\r\norigin: http://[::1]:7727\r\n", 200),
        ("host: 127.0.0.1:7727\r\norigin: http://127.0.0.1:7727\r\n", 200),
        ("host: 127.0.0.1:7727\r\norigin: https://elsewhere.test\r\n", 403),
        ("host: 127.0.0.1:7727\r\norigin: http://127.0.0.1:8080\r\n", 403),
        ("host: 127.0.0.1:7727\r\norigin: null\r\n", 403),
        // A name that has been rebound to loopback.
        ("host: elsewhere.test:7727\r\norigin: http://elsewhere.test:7727\r\n", 403),
        ("host: localhost.elsewhere.test\r\n", 403),
        ("host: 127.0.0.1.elsewhere.test\r\n", 403),
    ];
    for (headers, expected) in cases {
        for line in ["GET /api/v1/status", "DELETE /api/v1/workers/1"] {
            assert_eq!(code(&rig.ask(line, headers)), expected, "{line} {headers}");
        }
    }
    let proxied = Rig::behind("spar.test");
    assert_eq!(code(&proxied.ask("GET /", "host: Spar.Test\r\norigin: https://spar.test\r\n")), 200);
    assert_eq!(code(&proxied.ask("GET /", "host: elsewhere.test\r\n")), 403);
}

#[test]
fn a_client_that_is_still_sending_hears_why_it_is_refused() {
    let rig = Rig::behind("spar.test");
    let stranger = spar_worker::Client::impatient(&rig.client.server().clone().with_token(None)).unwrap();
    for _ in 0..5 {
        assert!(refusal(stranger.post_frame::<()>("imports", vec![0; 8 << 20])).1.contains("token"));
    }
}
