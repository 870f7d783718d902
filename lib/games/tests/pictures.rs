//! What the built-in games give the dashboard to draw, and the names and colours of seats.

use std::collections::BTreeSet;

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use spar_games::{Cell, Look, MAX_PLAYERS, Position, Turn, builtin_rules};

fn start(game: &str) -> Position {
    builtin_rules().iter().find(|rules| rules.name == game).unwrap().start()
}

#[test]
fn eight_seats_differ_in_name_and_colour() {
    for look in [Look::STONES, Look::NUMBERED] {
        let names: BTreeSet<_> = (0..MAX_PLAYERS).map(|seat| look.seat_name(seat)).collect();
        let colours: BTreeSet<_> = (0..MAX_PLAYERS).map(|seat| look.seat_colour(seat)).collect();
        assert_eq!([names.len(), colours.len()], [MAX_PLAYERS; 2]);
    }
}

#[test]
fn later_builders_win_and_unlisted_seats_are_numbered() {
    let look = Look::STONES.with_seats(&[("A", 1), ("B", 2), ("C", 3)]).with_sides("X", "Y");
    assert_eq!([0, 1, 2, 3].map(|seat| look.seat_name(seat)), ["X", "Y", "C", "Player 4"]);
    assert_eq!((look.pieces, look.seat_colour(2)), ([1, 2], 3));
}

#[test]
fn a_backgammon_move_takes_a_checker_along_its_footprint() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let checkers = |position: &Position, seat, cell: usize| {
        let cell: &Cell = &position.picture().unwrap().cells[cell];
        if cell.piece == Some(seat) { cell.count } else { 0 }
    };
    let mut position = start("backgammon");
    assert_eq!(position.picture().unwrap().seat_notes, ["167 pips"; 2]);
    let mut touched = BTreeSet::new();
    for _ in 0..3000 {
        if position.turn() == Turn::Over {
            position = start("backgammon");
        }
        let before = position.clone();
        let footprint = before.footprint(position.play_random(&mut rng).unwrap());
        let Turn::Seat(seat) = before.turn() else { continue };
        let Some((from, to)) = footprint.from.zip(footprint.to) else { continue };
        assert_eq!(checkers(&position, seat, from), checkers(&before, seat, from) - 1);
        assert_eq!(checkers(&position, seat, to), checkers(&before, seat, to) + 1);
        touched.extend([from, to]);
    }
    assert_eq!(touched.len(), 28);
}

#[test]
fn each_tile_of_2048_has_its_number_and_a_colour_of_its_own() {
    let rules = *builtin_rules().iter().find(|rules| rules.name == "2048").unwrap();
    let tiles: Vec<String> = (1..=16).map(|exponent| (1 << exponent).to_string()).collect();
    let cells = rules.parse_position(&tiles.join(" ")).unwrap().picture().unwrap().cells;
    assert!(cells.iter().map(|cell| &cell.label).eq(&tiles));
    assert_eq!(cells.iter().map(|cell| cell.colour.unwrap()).collect::<BTreeSet<_>>().len(), 16);
}
