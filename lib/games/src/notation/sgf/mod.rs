//! The Smart Game Format (FF[4]), for Go and the other games of stones.

mod charset;
mod read;
mod tree;
mod write;

pub(super) use self::{charset::decode, read::read, write::write};
use super::Format;
use crate::Rules;

/// The properties of a game that are kept as they are, for writing it again.
const KEPT_PROPERTIES: [&str; 16] =
    ["RE", "RU", "HA", "BR", "WR", "BT", "WT", "GN", "RO", "PC", "TM", "OT", "SO", "AN", "US", "CP"];

/// Whether a text that has a game in parentheses is SGF. GGF starts alike, but it names its game where SGF numbers it,
/// states no version or size, and puts no `;` before a move.
pub(super) fn is_sgf(text: &str, rules: &Rules) -> bool {
    let Some(game) = tree::games(text).next() else { return false };
    let starts_with_digit = |value: &str| value.starts_with(|c: char| c.is_ascii_digit());
    let mut is_sgf = !rules.has_format(Format::Ggf);
    for property in &game.properties {
        match &*property.name {
            "GM" if !starts_with_digit(property.value.trim()) => return false,
            "GM" | "FF" | "SZ" if starts_with_digit(property.value.trim()) => return true,
            "AB" | "AW" => is_sgf = true,
            "B" | "W" => is_sgf |= property.node > 0,
            _ => {}
        }
    }
    is_sgf
}
