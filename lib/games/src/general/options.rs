//! The options of a run, which follow its game's name: `backgammon,gammons=true`.
//!
//! The name with its options identifies the game in configs, model files and journals. So it has one canonical
//! spelling, which lists the options that differ from their defaults in alphabetical order.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    ops::RangeInclusive,
    str::FromStr,
};

/// A name with its options becomes the name of a run's directory, and file systems allow 255 bytes.
const MAX_BYTES: usize = 200;

/// Why a game cannot be set up with some options.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(String);

impl SetupError {
    /// An error that tells the user which option is wrong, and what would do.
    pub fn new(problem: impl Into<String>) -> Self {
        Self(problem.into())
    }
}

/// What follows a game's name in `--game NAME,KEY=VALUE,...`. A game has the options that its setup asks for.
#[derive(Clone, Debug, Default)]
pub struct Options {
    given: BTreeMap<String, String>,
    /// The keys that were asked for.
    known: BTreeSet<String>,
    /// The canonical text of each value that differs from its default.
    changed: BTreeMap<String, String>,
}

impl Options {
    pub(super) fn parse(text: &str) -> Result<Self, SetupError> {
        if text.len() > MAX_BYTES {
            return Err(SetupError(format!("options are at most {MAX_BYTES} bytes in all")));
        }
        if text.contains(|c: char| c.is_control() || c == '/' || c == '\\') {
            return Err(SetupError::new("options cannot hold slashes or control characters"));
        }
        let mut given = BTreeMap::new();
        for option in text.split(',').filter(|option| !option.trim().is_empty()) {
            let (key, value) =
                option.split_once('=').ok_or_else(|| SetupError(format!("{option:?} is not KEY=VALUE")))?;
            if given.insert(key.trim().to_owned(), value.trim().to_owned()).is_some() {
                return Err(SetupError(format!("the option {:?} is given twice", key.trim())));
            }
        }
        Ok(Self { given, ..Self::default() })
    }

    /// The value of an option, such as a number, a `bool` or a `String`, or else its default.
    pub fn get<T>(&mut self, key: &str, default: T) -> Result<T, SetupError>
    where
        T: FromStr<Err: Display> + Display,
    {
        let is_switch = default.to_string().parse::<bool>().is_ok();
        self.read(key, default, is_switch.then_some("it must be true or false"))
    }

    /// `expected` says what would do, in place of the parser's own complaint.
    fn read<T>(&mut self, key: &str, default: T, expected: Option<&str>) -> Result<T, SetupError>
    where
        T: FromStr<Err: Display> + Display,
    {
        self.known.insert(key.to_owned());
        let Some(text) = self.given.get(key) else { return Ok(default) };
        let value: T = text.parse().map_err(|why: T::Err| {
            let why = expected.map_or_else(|| why.to_string(), str::to_owned);
            SetupError(format!("the option {key} cannot be {text:?}: {why}"))
        })?;
        let canonical = value.to_string();
        if canonical != default.to_string() {
            self.changed.insert(key.to_owned(), canonical);
        }
        Ok(value)
    }

    /// Like [`get`](Self::get), for a number that must lie in a range.
    pub fn get_within<T>(&mut self, key: &str, default: T, range: RangeInclusive<T>) -> Result<T, SetupError>
    where
        T: FromStr<Err: Display> + Display + PartialOrd,
    {
        let min = range.start();
        let max = range.end();
        let value = self.read(key, default, Some(&format!("it must be a number such as {min} or {max}")))?;
        if !range.contains(&value) {
            return Err(SetupError(format!("the option {key} is {value}, but must be from {min} to {max}")));
        }
        Ok(value)
    }

    /// The canonical name of the game with these options. Fails if one was given that nobody asked for, and
    /// then lists those that are `usable`.
    pub(super) fn canonical_name(
        &self,
        game: &str,
        usable: impl Fn(&str) -> bool,
    ) -> Result<String, SetupError> {
        if let Some(unknown) = self.given.keys().find(|key| !self.known.contains(*key)) {
            let known: Vec<_> = self.known.iter().map(String::as_str).filter(|key| usable(key)).collect();
            let choice = if known.is_empty() {
                "this game has none".into()
            } else {
                format!("the options are {}", known.join(", "))
            };
            return Err(SetupError(format!("there is no option {unknown:?}; {choice}")));
        }
        let options = self.changed.iter().map(|(key, value)| format!(",{key}={value}"));
        Ok(std::iter::once(game.to_owned()).chain(options).collect())
    }
}
