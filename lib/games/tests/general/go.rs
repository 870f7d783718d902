//! Go's rules, its inputs, and how spar's own players finish a game.

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::IteratorRandom};
use spar_encoding::{Batch, bits};
use spar_games::{Action, Go7, Go9, Go19, Outcome, Position, Turn, general::GeneralDefinition};

use crate::{after_names, legal_names, rules};

const LADDER_PLANE: usize = 10;
const LADDER_ATTACK_PLANE: usize = 11;
const OWN_PASS_ALIVE_PLANE: usize = 12;

/// A 7x7 position from its rows, with `X` for Black, who is to move.
fn diagram(rows: &str) -> Position {
    let start = rules::<Go7>("").start();
    let marks = rows.replace(' ', "");
    let points = |mark| {
        let names = marks.match_indices(mark).map(|(point, _)| start.action_name(Action(point as u16)));
        Vec::from_iter(names).join(" ")
    };
    rules::<Go7>("").parse_position(&format!("black {} white {}", points('X'), points('O'))).unwrap()
}

fn is_legal(position: &Position, name: &str) -> bool {
    legal_names(position).iter().any(|legal| legal == name)
}

fn candidate_names(position: &Position) -> Vec<String> {
    position.candidate_actions().map(|action| position.action_name(action)).collect()
}

/// The points that are set in an input plane of a 7x7 position.
fn plane(position: &Position, index: usize) -> Vec<String> {
    let geometry = rules::<Go7>("").geometry;
    let mut batch = Batch::new(geometry);
    position.encode(&mut batch);
    let inputs = geometry.split_inputs(batch.get(0).planes);
    let words = inputs.each_bit_plane(geometry).nth(index).unwrap();
    bits::of(words).map(|point| position.action_name(Action(point as u16))).collect()
}

#[test]
fn suicide_is_illegal_unless_it_captures() {
    let position = diagram(".O...O. O....XO ......X ....... ....... ....... .......");
    assert!(!is_legal(&position, "a7"));
    assert_eq!(after_names(&position, "g7").owner_seat(13), None);
}

#[test]
fn a_ko_may_be_retaken_only_once_the_board_has_changed() {
    let taken = after_names(&diagram("....... ..XO... .XO.O.. ..XO... ....... ....... ......."), "d5");
    assert!(!is_legal(&taken, "c5"));
    assert!(is_legal(&after_names(&taken, "a1 g1"), "c5"));
    let mut after_passes = after_names(&taken, "pass pass");
    after_passes.resume();
    assert!(!is_legal(&after_passes, "c5"));
}

#[test]
fn sending_two_and_returning_one_repeats_the_position() {
    let start = diagram(".X.X... OOXX... ....... ....... ....... ....... .......");
    let two_are_taken = after_names(&start, "a7 c7");
    assert_eq!([0, 1].map(|point| two_are_taken.owner_seat(point)), [None, None]);
    assert!(!is_legal(&two_are_taken, "b7") && is_legal(&two_are_taken, "a7"));
}

#[test]
fn the_score_counts_stones_and_the_points_that_reach_one_colour_only() {
    let walls = "...XO.. ...XO.. ...XO.. ...XO.. ...XO.. ...XO.. ...XO..";
    let end = after_names(&diagram(walls), "pass pass");
    assert_eq!((end.margin(), &*end.returns()), (Some(28.0 - 21.0 - 7.5), &[-1.0, 1.0][..]));
    assert_eq!([0, 3, 6].map(|point| end.territory(point)), [Some(0), Some(0), Some(1)]);
    let with_dead_stone = after_names(&diagram(walls), "pass a1 pass pass");
    assert_eq!((with_dead_stone.margin(), with_dead_stone.territory(0)), (Some(7.0 - 22.0 - 7.5), None));
    assert_eq!(after_names(&rules::<Go7>("komi=0").start(), "pass pass").outcome(), Some(Outcome::Draw));
}

#[test]
fn only_a_group_with_two_real_eyes_is_pass_alive() {
    let two_eyes = diagram(".X.X... XXXX... ....... ....... ....... ....... .......");
    assert_eq!(plane(&two_eyes, OWN_PASS_ALIVE_PLANE), ["a7", "b7", "c7", "d7", "a6", "b6", "c6", "d6"]);
    for not_alive in ["...X... XXXX...", ".X.X... XXX...."] {
        let position = diagram(&format!("{not_alive} {}", ".".repeat(35)));
        assert_eq!(plane(&position, OWN_PASS_ALIVE_PLANE), [""; 0], "{not_alive}");
    }
}

#[test]
fn a_ladder_is_seen_unless_a_stone_breaks_it() {
    let ladder = diagram("....... ....... ....... ....... .XO.... ..XX... .......");
    assert_eq!(plane(&ladder, LADDER_PLANE), ["c3"]);
    assert!(plane(&ladder, LADDER_ATTACK_PLANE).contains(&"c4".into()));
    let broken = diagram("....... .....O. ....... ....... .XO.... ..XX... .......");
    assert_eq!(plane(&broken, LADDER_PLANE), [""; 0]);
}

#[test]
fn own_players_capture_dead_stones_and_then_only_pass() {
    let with_dead_stone = diagram("O.XXOO. XXXXOOO .XXXOO. XXXXOOO .XXXOOO XXXXOOO XXXXOOO");
    assert!(candidate_names(&with_dead_stone).contains(&"b7".into()));
    assert!(!candidate_names(&with_dead_stone).contains(&"pass".into()));
    assert_eq!(candidate_names(&after_names(&with_dead_stone, "b7")), ["pass"]);
    assert_eq!(candidate_names(&after_names(&with_dead_stone, "b7 pass")), ["pass"]);
}

/// Benson's theorem: the opponent cannot capture such a stone, however often it moves.
#[test]
fn pass_alive_stones_survive_any_play() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut checked = 0;
    for _ in 0..200 {
        let mut position = rules::<Go7>("").start();
        while position.turn() != Turn::Over && plane(&position, OWN_PASS_ALIVE_PLANE).is_empty() {
            position.play_random(&mut rng);
        }
        let Turn::Seat(seat) = position.turn() else { continue };
        let names = plane(&position, OWN_PASS_ALIVE_PLANE);
        let is_alive = |&point: &usize| names.contains(&position.action_name(Action(point as u16)));
        let stones = Vec::from_iter(
            (0..49).filter(is_alive).filter(|&point| position.owner_seat(point) == Some(seat)),
        );
        while position.play(Action(49))
            && let Some(attack) = position.legal_actions().filter(|action| action.0 < 49).choose(&mut rng)
        {
            assert!(position.play(attack));
            assert!(stones.iter().all(|&point| position.owner_seat(point) == Some(seat)), "{position:?}");
            checked += 1;
        }
    }
    assert!(checked > 1000, "{checked}");
}

#[test]
fn handicap_stones_stand_where_gtp_puts_them() {
    let text = |options| rules::<Go19>(options).start().position_text().unwrap();
    assert_eq!(text("handicap=2,komi=0.5"), "black q16 d4 turn white komi 0.5");
    assert_eq!(text("handicap=7"), "black d16 q16 d10 k10 q10 d4 q4 turn white komi 7.5");
}

#[test]
fn training_games_vary_the_komi_only_within_its_spread() {
    assert!((0..100).all(|seed| rules::<Go9>("").training_start(seed).is_none()));
    let varied = rules::<Go9>("komi=5,komi_spread=2");
    let komi = |text: String| text.rsplit(' ').next().unwrap().parse::<f32>().unwrap();
    let mut found = Vec::from_iter((0..400).filter_map(|seed| varied.training_start(seed)).map(komi));
    found.sort_by(f32::total_cmp);
    found.dedup();
    assert_eq!(found, [3.0, 3.5, 4.0, 4.5, 5.0, 5.5, 6.0, 6.5, 7.0]);
}

#[test]
fn bad_options_and_positions_are_refused_with_their_cause() {
    for (options, cause) in [
        ("komi=7.3", "whole or half"),
        ("komi=50", "komi"),
        ("handicap=1", "from 2 to 4"),
        ("handicap=5", "from 2 to 4"),
    ] {
        let error = GeneralDefinition::<Go7>::new(options).unwrap_err().to_string();
        assert!(error.contains(cause), "{options}: {error}");
    }
    for (text, cause) in [
        ("black h1", "not a point"),
        ("d4", "black or white"),
        ("black d4 white d4", "each colour"),
        ("black a1 white a2 b1", "no liberty"),
        ("komi nan", "whole or half"),
    ] {
        let error = rules::<Go7>("").parse_position(text).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
}
