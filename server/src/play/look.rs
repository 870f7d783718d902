//! The facts of a game that the page needs before it draws any position.

use spar_api::{BoardLook, SeatLook};
use spar_games::{ReturnRange, Rules};

/// The most moves that are tried in search of a square that has an owner.
const PROBE_MOVES: usize = 200;

pub fn css_colour(rgb: u32) -> String {
    format!("#{:06x}", rgb & 0xff_ffff)
}

/// A general game need not implement `owner`, and its board may start empty, so this looks along a random game.
fn has_pieces(rules: &Rules) -> bool {
    let mut rng = spar_search::seeded(&[]);
    let mut position = rules.start();
    for _ in 0..PROBE_MOVES {
        if (0..rules.geometry.squares()).any(|square| position.owner_seat(square).is_some()) {
            return true;
        }
        position.play_random(&mut rng);
    }
    false
}

pub fn look(rules: &Rules) -> BoardLook {
    let look = rules.look;
    let geometry = rules.geometry;
    let seat =
        |seat| SeatLook { name: look.seat_name(seat).into(), colour: css_colour(look.seat_colour(seat)) };
    BoardLook {
        rows: geometry.rows,
        cols: geometry.cols,
        sides: look.sides.map(String::from),
        pieces: look.pieces.map(css_colour),
        board: css_colour(look.board),
        grid: look.grid.name().into(),
        seats: (0..rules.players()).map(seat).collect(),
        is_general: rules.is_general,
        has_pieces: !rules.is_general || has_pieces(rules),
        has_chance: rules.has_chance,
        has_points: geometry.has_points,
        has_solver: rules.solver().is_some(),
        is_zero_sum: geometry.returns.is_zero_sum(),
        is_win_draw_loss: geometry.returns == ReturnRange::WinDrawLoss,
        return_bounds: geometry.returns.bounds().map(Into::into),
    }
}
