//! The name by which a model knows its game: `NAME`, or `NAME,KEY=VALUE,...` with the options that are not defaults.

use std::collections::{BTreeMap, BTreeSet};

/// Splits `NAME,KEY=VALUE,...` into the name and the options, which may be empty.
pub fn split_options(game: &str) -> (&str, &str) {
    game.split_once(',').unwrap_or((game, ""))
}

/// Whether this is the name of a game whose rules run in Python: `python:CLASS` or `openspiel:NAME`. No other game's
/// name may have a colon. It is also true of the place of such a game's code, whose path may have commas.
pub fn is_in_python(game: &str) -> bool {
    split_options(game).0.contains(':') || game.contains(".py:") || game.contains(".pickle:")
}

/// How the options of two names of one game differ, as in `gammons is true, not the default`. None if the games
/// differ, or if nothing does.
pub fn option_differences(expected: &str, found: &str) -> Option<String> {
    fn by_key(options: &str) -> BTreeMap<&str, &str> {
        options.split(',').filter_map(|option| option.split_once('=')).collect()
    }

    let (expected_name, expected) = split_options(expected);
    let (found_name, found) = split_options(found);
    let expected = by_key(expected);
    let found = by_key(found);
    if expected_name != found_name || expected == found {
        return None;
    }
    let keys: BTreeSet<&str> = expected.keys().chain(found.keys()).copied().collect();
    let differing = keys.into_iter().filter(|key| expected.get(key) != found.get(key));
    let describe = |key| {
        let [found, expected] =
            [&found, &expected].map(|options| *options.get(key).unwrap_or(&"the default"));
        format!("{key} is {found}, not {expected}")
    };
    Some(differing.map(describe).collect::<Vec<_>>().join(", and "))
}

/// The flag that chooses a game, as it is typed into a shell.
pub fn game_flag(game: &str) -> String {
    let is_plain = game.chars().all(|c| c.is_alphanumeric() || ",=._-:".contains(c));
    if is_plain { format!("--game {game}") } else { format!("--game '{}'", game.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_quoted_only_if_a_shell_needs_it() {
        assert_eq!(game_flag("pig,goal=50"), "--game pig,goal=50");
        assert_eq!(game_flag("pig,start=1 2 1 0"), "--game 'pig,start=1 2 1 0'");
    }

    #[test]
    fn only_the_options_that_differ_are_named() {
        let found = option_differences("go,komi=7,size=9", "go,rules=tt,komi=6,size=9");
        assert_eq!(found.unwrap(), "komi is 6, not 7, and rules is tt, not the default");
        assert_eq!(option_differences("go,size=9", "go,size=9"), None);
        assert_eq!(option_differences("go,size=9", "hex,size=7"), None);
    }
}
