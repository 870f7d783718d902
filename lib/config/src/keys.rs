//! A config seen as dotted keys with TOML values: to list, print, compare and change its settings by name.

use std::fmt::Write;

use toml::{Table, Value};

use crate::Config;

impl Config {
    fn to_table(&self) -> Table {
        Table::try_from(self).expect("every value came from TOML")
    }

    /// Every dotted key with its value, in the order of declaration.
    pub(crate) fn entries(&self) -> Vec<(String, Value)> {
        let mut entries = Vec::new();
        for (name, value) in self.to_table() {
            match value {
                Value::Table(section) => {
                    entries.extend(section.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)));
                }
                value => entries.push((name, value)),
            }
        }
        entries
    }

    /// This config with one setting changed, or why the key or the value's type is wrong. Ranges are not checked.
    pub(crate) fn with_value(&self, key: &str, value: &Value) -> Result<Self, String> {
        let mut table = self.to_table();
        let slot = match key.split_once('.') {
            Some((section, name)) => table.get_mut(section).and_then(|section| section.get_mut(name)),
            None => table.get_mut(key),
        };
        let invalid = |why: &str| format!("{key} cannot be {value}: {why}");
        match (slot.ok_or_else(|| self.unknown_key(key))?, value) {
            (Value::Table(_), Value::Table(entries)) if entries.is_empty() => {}
            (Value::Table(_), _) => return Err(invalid("it is a section; set one of its keys")),
            (Value::Integer(_), Value::Integer(..0)) => return Err(invalid("it must not be negative")),
            (Value::Integer(_), value) if !value.is_integer() => {
                return Err(invalid("it must be a whole number"));
            }
            (Value::Float(_), value) if !value.is_float() && !value.is_integer() => {
                return Err(invalid("it must be a number"));
            }
            (Value::String(_), value) if !value.is_str() => return Err(invalid("it must be a name")),
            (slot, value) => *slot = value.clone(),
        }
        table.try_into().map_err(|error: toml::de::Error| {
            let choices = error
                .message()
                .strip_prefix("unknown variant ")
                .and_then(|rest| rest.rsplit_once(", expected "));
            match choices {
                Some((_, choices)) => invalid(&format!("it must be {}", choices.replace('`', ""))),
                None => invalid(error.message()),
            }
        })
    }

    /// The message for a key that does not exist, with the nearest one that does.
    fn unknown_key(&self, key: &str) -> String {
        const MAX_KEY_BYTES: usize = 100;
        const MAX_TYPOS: usize = 3;
        if key.split('.').next() == Some("stage") {
            return "stages are [[stage]] tables in the --config of spar train, and nothing else takes them"
                .into();
        }
        let distance = |known: &str| {
            let typos = strsim::damerau_levenshtein(key, known);
            // The right name in the wrong section counts as two typos.
            if last_part(key) == last_part(known) { typos.min(2) } else { typos }
        };
        let known = if key.len() < MAX_KEY_BYTES { self.entries() } else { Vec::new() };
        match known.iter().map(|(known, _)| known).min_by_key(|known| distance(known)) {
            Some(nearest) if distance(nearest) <= MAX_TYPOS => {
                format!("unknown key {key:?}; did you mean {nearest:?}?")
            }
            _ => format!("unknown key {key:?}; `spar config` lists the settings"),
        }
    }

    /// The settings in which `other` differs: each key, with its value here and its value there.
    pub fn differences(&self, other: &Self) -> Vec<(String, String, String)> {
        let pairs = self.entries().into_iter().zip(other.entries()).filter(|(ours, theirs)| ours != theirs);
        pairs.map(|((key, ours), (_, theirs))| (key, ours.to_string(), theirs.to_string())).collect()
    }

    /// The config as a file, with each setting's meaning above it.
    pub fn to_toml(&self) -> String {
        let mut text = String::new();
        let mut section = "";
        for ((key, value), about) in self.entries().iter().zip(Self::describe()) {
            if about.section != section {
                section = about.section;
                let _ = writeln!(text, "[{section}]");
            }
            for line in about.meaning {
                let _ = writeln!(text, "#{line}");
            }
            let allowed = about.allowed.map(|range| format!("  # {range}")).unwrap_or_default();
            let _ = writeln!(text, "{} = {value}{allowed}\n", last_part(key));
        }
        text.trim_end().to_owned() + "\n"
    }
}

/// A key without its section.
fn last_part(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}
