//! The names of a game's sides, as they are printed and as `--side` takes them.

use spar_config::ConfigError;
use spar_games::{MAX_PLAYERS, Rules};

/// The seats' names in JSON. Programs read them, so they are the same in every game.
pub(super) const ORDINALS: [&str; MAX_PLAYERS] =
    ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"];

/// A general game names its own seats.
pub(super) fn name(seat: usize, rules: &Rules) -> &'static str {
    if rules.is_general { rules.look.seat_name(seat) } else { ORDINALS[seat] }
}

/// A seat's letter in the board's diagram, unless the game draws its own.
fn letter(seat: usize, rules: &Rules) -> Option<&'static str> {
    (!rules.is_general).then(|| ["X", "O"][seat])
}

/// A seat's name with its letter, as in `second (O)`.
pub(super) fn name_on_board(seat: usize, rules: &Rules) -> String {
    let name = name(seat, rules);
    letter(seat, rules).map_or(name.into(), |letter| format!("{name} ({letter})"))
}

/// The seat that has this number (from 1), ordinal, name or letter.
pub(super) fn parse(text: &str, rules: &Rules) -> Result<usize, ConfigError> {
    let is_meant = |&seat: &usize| {
        let number = (seat + 1).to_string();
        let names = [number.as_str(), ORDINALS[seat], rules.look.seat_name(seat)];
        names.into_iter().chain(letter(seat, rules)).any(|name| name.eq_ignore_ascii_case(text))
    };
    (0..rules.players()).find(is_meant).ok_or_else(|| {
        let choices = ORDINALS[..rules.players()].join(" or ");
        ConfigError::new("--side", format!("{} has no side {text:?}; choose {choices}", rules.name))
    })
}
