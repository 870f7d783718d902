//! Chess against the published perft counts, its draws, and what the network sees of it.

use rand::{
    RngExt, SeedableRng,
    rngs::Xoshiro256PlusPlus,
    seq::{IndexedRandom, SliceRandom},
};
use spar_encoding::Batch;
use spar_games::{Chess, Outcome, Player, Position, after};

use crate::{after_names, legal_names, rules};

fn position(fen: &str) -> Position {
    rules::<Chess>("").parse_position(fen).unwrap()
}

/// Perft counts moves without regard to draws.
fn perft(position: &Position, depth: u32) -> usize {
    let mut position = position.clone();
    position.resume();
    if depth == 1 {
        return position.legal_actions().count();
    }
    position.legal_actions().map(|action| perft(&after(&position, action), depth - 1)).sum()
}

/// From the Chess Programming Wiki's page "Perft Results".
#[test]
fn the_six_usual_positions_have_their_published_perft_counts() {
    for (fen, depth, count) in [
        ("rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1", 5, 4_865_609),
        ("r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq -", 4, 4_085_603),
        ("8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1", 5, 674_624),
        ("r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1", 4, 422_333),
        ("rnbq1k1r/pp1Pbppp/2p5/8/2B5/8/PPP1NnPP/RNBQK2R w KQ - 1 8", 4, 2_103_487),
        ("r4rk1/1pp1qppp/p1np1n2/2b1p1B1/2B1P1b1/P1NP1N2/1PP1QPPP/R4RK1 w - - 0 10", 4, 3_894_594),
    ] {
        assert_eq!(perft(&position(fen), depth), count, "{fen}");
    }
}

#[test]
fn the_position_with_the_most_known_moves_fits() {
    assert_eq!(legal_names(&position("R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - -")).len(), 218);
}

#[test]
fn each_rule_ends_the_game_at_its_last_move() {
    let start = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq -";
    let there_and_back = "g1f3 g8f6 f3g1 f6g8";
    for (fen, moves, outcome) in [
        (start, "f2f3 e7e5 g2g4 d8h4", Outcome::Win(Player::Second)),
        (start, &format!("{there_and_back} {there_and_back}"), Outcome::Draw),
        ("7k/8/5K2/6Q1/8/8/8/8 w - -", "g5g6", Outcome::Draw),
        ("7k/8/8/8/8/8/8/R3K3 w - - 98 80", "a1a2 h8h7", Outcome::Draw),
        ("7k/8/6K1/8/8/8/8/R7 w - - 99 80", "a1a8", Outcome::Win(Player::First)),
        ("7k/8/8/8/8/8/4r3/1N2K3 w - -", "e1e2", Outcome::Draw),
        ("5b1k/8/8/8/8/8/4r3/2B1K3 w - -", "e1e2", Outcome::Draw),
    ] {
        assert_eq!(after_names(&position(fen), moves).outcome(), Some(outcome), "{fen}: {moves}");
    }
    for could_still_mate in ["4b2k/8/8/8/8/8/8/2B1K3 w - -", "7k/8/8/8/8/8/8/1NN1K3 w - -"] {
        assert_eq!(position(could_still_mate).outcome(), None);
    }
}

#[test]
fn a_position_repeats_only_with_the_same_rights() {
    let twice = |moves: &str| format!("{moves} {moves}");
    let king_walk = twice("e1e2 h8h7 e2e1 h7h8");
    assert_eq!(after_names(&position("7k/8/8/8/8/8/8/R3K3 w Q -"), &king_walk).outcome(), None);

    let after_double_step = format!("e2e4 {}", twice("h8h7 a1a2 h7h8 a2a1"));
    let can_take = position("7k/8/8/8/3p4/8/4P3/K7 w - -");
    let cannot_take = position("7k/8/8/8/2p5/8/4P3/K7 w - -");
    assert_eq!(after_names(&can_take, &after_double_step).outcome(), None);
    assert_eq!(after_names(&cannot_take, &after_double_step).outcome(), Some(Outcome::Draw));
}

#[test]
fn any_placement_that_is_accepted_can_be_played() {
    let chess = rules::<Chess>("");
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let mut squares = [b'1'; 64];
        squares[..2].copy_from_slice(b"Kk");
        let pieces = rng.random_range(2..24);
        squares[2..pieces].fill_with(|| *b"PPppNnBbRrQq".choose(&mut rng).unwrap());
        squares.shuffle(&mut rng);
        let placement = Vec::from_iter(squares.chunks(8).map(String::from_utf8_lossy)).join("/");
        let rest = ["w KQkq d6", "b KQkq e3"].choose(&mut rng).unwrap();
        let Ok(mut position) = chess.parse_position(&format!("{placement} {rest}")) else { continue };
        accepted += 1;
        position.resume();
        for action in position.legal_actions() {
            after(&position, action).play_random(&mut rng);
        }
    }
    assert!(accepted > 1000, "{accepted}");
}

/// The same position with the colours exchanged and the board upside down.
fn with_colours_exchanged(fen: &str) -> String {
    let swap_case = |text: &str| -> String {
        text.chars()
            .map(|c| if c.is_uppercase() { c.to_ascii_lowercase() } else { c.to_ascii_uppercase() })
            .collect()
    };
    let fields: Vec<&str> = fen.split(' ').collect();
    let placement = swap_case(&Vec::from_iter(fields[0].rsplit('/')).join("/"));
    let side = if fields[1] == "w" { "b" } else { "w" };
    let en_passant = if side == "b" { fields[3].replace('6', "3") } else { fields[3].replace('3', "6") };
    format!("{placement} {side} {} {en_passant} {} 1", swap_case(fields[2]), fields[4])
}

#[test]
fn the_network_cannot_tell_which_colour_it_plays() {
    let chess = rules::<Chess>("");
    let inputs = |fen: &str| {
        let mut batch = Batch::new(chess.geometry);
        position(fen).encode(&mut batch);
        batch
    };
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for _ in 0..20 {
        let mut game = chess.start();
        while game.outcome().is_none() {
            let fen = game.position_text().unwrap();
            assert!(inputs(&fen) == inputs(&with_colours_exchanged(&fen)), "{fen}");
            game.play_random(&mut rng);
        }
    }
}

#[test]
fn a_fen_is_read_despite_stale_fields_and_refused_with_its_cause() {
    let stale = position("4k3/8/8/8/8/8/8/4K2R w KQkq e6");
    assert_eq!(stale.position_text().unwrap(), "4k3/8/8/8/8/8/8/4K2R w K - 0 1");
    for (fen, cause) in [
        ("4k3/8/8/8/8/8/4K2R w - -", "eight ranks"),
        ("4k3/8/8/8/8/8/8/4K2R[Q] w - -", "eight ranks"),
        ("4k3/8/8/8/8/8/8/4K2R x - -", "w or b"),
        ("4k3/8/8/8/8/8/8/4K2R w H -", "not of standard chess"),
        ("4k3/8/8/8/8/8/8/7R w - -", "check the kings"),
        ("8/8/8/3kK3/8/8/P7/8 w - -", "next to each other"),
        ("4k2R/8/8/8/8/8/8/4K3 w - -", "who is in check"),
        ("4k3/8/8/8/8/8/8/4K2R w - - many", "not a number"),
    ] {
        let error = rules::<Chess>("").parse_position(fen).unwrap_err();
        assert!(error.contains(cause), "{fen}: {error}");
    }
}
