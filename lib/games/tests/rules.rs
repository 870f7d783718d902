//! The rules against published numbers, and records against the rules.

use std::collections::HashSet;

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use spar_encoding::Batch;
use spar_games::*;

fn after<G: Game>(game: &G, action: Action) -> G {
    let mut next = game.clone();
    next.play(action);
    next
}

/// Leaves at `depth`; a finished game is one leaf.
fn perft<G: Game>(game: &G, depth: u32, pass_is_ply: bool) -> u64 {
    if depth == 0 || game.outcome().is_some() {
        return 1;
    }
    let below = |next: G| {
        let passed = pass_is_ply && next.to_move() == game.to_move();
        perft(&next, (depth - 1).saturating_sub(u32::from(passed)), pass_is_ply)
    };
    game.legal_actions().map(|action| below(after(game, action))).sum()
}

#[test]
fn reversi_perft_matches_bik_and_yamana() {
    let published = [4, 12, 56, 244, 1396, 8200, 55092, 390_216, 3_005_288, 24_571_284, 212_258_800];
    for (depth, leaves) in (1..).zip(published) {
        assert_eq!(perft(&Reversi8::start(), depth, true), leaves, "depth {depth}");
    }
    assert_eq!(perft(&Reversi8::start(), 9, false), 3_005_320);
    assert_eq!(perft(&Reversi8::start(), 10, false), 24_571_420);
}

#[test]
fn connect_four_positions_match_tromp() {
    let mut level = HashSet::from([ConnectFour::start()]);
    for count in [7, 49, 238, 1120, 4263, 16422, 54859, 184_275, 558_186, 1_662_623] {
        level =
            level.iter().flat_map(|game| game.legal_actions().map(|action| after(game, action))).collect();
        assert_eq!(level.len(), count);
    }
}

#[test]
fn connect_four_wins_agree_with_a_scan_of_the_board() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for _ in 0..500 {
        let mut position = Rules::of::<ConnectFour>().start();
        while position.play_random(&mut rng).is_some() {
            let mover = position.to_move().opponent();
            let has = |row: i32, col: i32| {
                row < 6 && (0..7).contains(&col) && position.owner((row * 7 + col) as usize) == Some(mover)
            };
            let line = |s: i32, (dr, dc): (i32, i32)| (0..4).all(|i| has(s / 7 + i * dr, s % 7 + i * dc));
            let won =
                (0..42).any(|s| [(0, 1), (1, -1), (1, 0), (1, 1)].into_iter().any(|step| line(s, step)));
            assert_eq!(position.outcome() == Some(Outcome::Win(mover)), won);
        }
    }
}

#[test]
fn tic_tac_toe_has_255168_games_and_is_a_draw() {
    assert_eq!(perft(&TicTacToe::start(), 9, false), 255_168);
    assert_eq!(ExhaustiveSolver::default().value(&TicTacToe::start(), Player::First), 0.0);
}

#[test]
fn feinsteins_line_ends_20_to_16_for_white() {
    let line = "c2b4c5d2e4e3d1c1b1d5d6f4b3b2f3f2e2b6a4c6a6a2b5a5e6e5a3a1f5f6e1f1";
    let mut position = Rules::of::<Reversi6>().start();
    for start in (0..line.len()).step_by(2) {
        let action = position.parse_action(&line[start..start + 2]).unwrap();
        assert!(position.play(action));
    }
    let end = position.downcast::<Reversi6>().unwrap();
    assert_eq!([Player::First, Player::Second].map(|side| end.discs(side).count_ones()), [16, 20]);
    assert_eq!(end.outcome(), Some(Outcome::Win(Player::Second)));
}

#[test]
fn reversi_starts_with_the_four_usual_moves() {
    let start = Rules::of::<Reversi8>().start();
    let names: Vec<_> = start.legal_actions().map(|action| start.action_name(action)).collect();
    assert_eq!(names, ["d3", "c4", "f5", "e6"]);
}

#[test]
fn thirty_two_discs_each_is_a_draw_for_both() {
    for player in [Player::First, Player::Second] {
        let end = Reversi8::from_discs(0xffff_ffff, 0xffff_ffff << 32, player);
        assert_eq!(end.outcome().unwrap().value_for(player), 0.0);
    }
}

#[test]
fn swapping_colours_leaves_the_input_unchanged() {
    let mut position = Rules::of::<Reversi8>().start();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    while position.outcome().is_none() {
        let game = position.downcast::<Reversi8>().unwrap();
        let black = game.discs(Player::First);
        let white = game.discs(Player::Second);
        let mut batch = Batch::new(Reversi8::GEOMETRY);
        encode(game, &mut batch);
        encode(&Reversi8::from_discs(white, black, game.to_move().opponent()), &mut batch);
        assert_eq!(batch.get(0), batch.get(1));
        position.play_random(&mut rng);
    }
}

#[test]
fn replay_names_what_is_wrong_with_a_record() {
    let rules = Rules::of::<Reversi8>();
    let good = GameRecord::random(&rules, &mut Xoshiro256PlusPlus::seed_from_u64(3));
    let fault = |damage: fn(&mut Vec<MoveRecord>)| {
        let mut record = good.clone();
        damage(&mut record.moves);
        record.replay(&rules, |_, _| ()).err()
    };
    assert_eq!(fault(|_| ()), None);
    assert_eq!(fault(|moves| moves.truncate(9)), Some(IllegalGame::Unfinished));
    assert_eq!(fault(|moves| moves[4].action = Action(999)), Some(IllegalGame::Move(5)));
    assert_eq!(fault(|moves| moves.push(moves[0].clone())), Some(IllegalGame::Move(good.moves.len() + 1)));
    assert_eq!(fault(|moves| moves[1].search = moves[0].search.clone()), Some(IllegalGame::Policy(2)));
    assert_eq!(
        fault(|moves| moves[0].search = Some(SearchRecord::new(0.0, &[]))),
        Some(IllegalGame::Policy(1))
    );
}
