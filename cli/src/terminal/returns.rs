//! Returns as people read them.

use spar_games::{Rules, notation::return_text};

use crate::commands::status::return_decimals;

/// An expected return: with its sign if the game has a range of returns, and to four figures if it has scores.
pub fn expected(earned: f32, rules: &Rules) -> String {
    match rules.geometry.returns.bounds() {
        // A tiny loss would be shown as -0.00.
        Some(_) if earned.abs() < 0.005 => "+0.00".into(),
        Some(_) => format!("{earned:+.2}"),
        None => format!("{earned:.*}", return_decimals(earned.into())),
    }
}

/// Each seat's name and return, as in `Ada 1, Ben -1`.
pub fn by_seat(returns: &[f32], name: impl Fn(usize) -> String) -> String {
    let named =
        returns.iter().enumerate().map(|(seat, &earned)| format!("{} {}", name(seat), return_text(earned)));
    named.collect::<Vec<_>>().join(", ")
}
