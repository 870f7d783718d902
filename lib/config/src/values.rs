//! Settings that can be written in several ways. Each is read into one form, so that equal meanings compare equal.

use std::{fmt, ops::Deref};

use serde::{Deserialize, Serialize};
use spar_search::Baseline;

use super::Part;

/// A player's name in the canonical form that the ladder stores: `alphabeta:04` becomes `alphabeta:4`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct PlayerName(String);

impl From<String> for PlayerName {
    fn from(typed: String) -> Self {
        Self(typed.parse::<Baseline>().map_or(typed, |baseline| baseline.to_string()))
    }
}

impl From<&str> for PlayerName {
    fn from(typed: &str) -> Self {
        typed.to_owned().into()
    }
}

impl Deref for PlayerName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<PlayerName> for String {
    fn eq(&self, name: &PlayerName) -> bool {
        *self == name.0
    }
}

impl fmt::Display for PlayerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A set of the network's parts, in their own order and without repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Part>")]
pub struct Parts(Vec<Part>);

impl From<Vec<Part>> for Parts {
    fn from(mut parts: Vec<Part>) -> Self {
        parts.sort_by_key(|&part| part as u8);
        parts.dedup();
        Self(parts)
    }
}

impl Deref for Parts {
    type Target = [Part];

    fn deref(&self) -> &[Part] {
        &self.0
    }
}

/// Whether this may name a baseline or an outside engine: up to 64 letters, digits and `_ - . : +`.
pub fn is_player_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:+".contains(c))
}
