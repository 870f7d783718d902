//! Reads settings out of a file or a flag, remembering where each one came from.

use std::path::Path;

use toml::{Table, Value, de::DeTable};

use super::{ConfigError, read_text};

/// One value for one dotted key.
#[derive(Clone, Debug)]
pub(super) struct Assignment {
    pub key: String,
    pub value: Value,
    /// Such as `run.toml:12` or `--set`.
    pub origin: String,
}

/// Some settings, not yet checked.
#[derive(Clone, Debug, Default)]
pub struct Source(pub(super) Vec<Assignment>);

impl Source {
    /// Reads a TOML file.
    pub fn file(path: &Path) -> Result<Self, ConfigError> {
        Self::text(&path.display().to_string(), &read_text(path, "config")?)
    }

    /// Parses TOML. Errors call it `name`.
    pub fn text(name: &str, text: &str) -> Result<Self, ConfigError> {
        let lines: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let origin = |offset: usize| format!("{name}:{}", lines.partition_point(|&end| end < offset) + 1);
        let invalid = |error: toml::de::Error| {
            let place = error.span().map_or_else(|| name.to_owned(), |span| origin(span.start));
            ConfigError::new(&place, format!("not valid TOML: {}", error.message()))
        };
        let (places, values) =
            (DeTable::parse(text).map_err(invalid)?, text.parse::<Table>().map_err(invalid)?);
        let mut source = Self::default();
        source.collect("", places.get_ref(), &values, &origin);
        Ok(source)
    }

    fn collect(
        &mut self,
        prefix: &str,
        places: &DeTable<'_>,
        values: &Table,
        origin: &dyn Fn(usize) -> String,
    ) {
        for (name, place) in places {
            let (key, value) = (format!("{prefix}{}", name.get_ref()), &values[name.get_ref().as_ref()]);
            match (place.get_ref().as_table(), value.as_table()) {
                (Some(places), Some(values)) if !values.is_empty() => {
                    self.collect(&format!("{key}."), places, values, origin);
                }
                _ if key == "stage" && value.is_array() => {
                    let places = place.get_ref().as_array().into_iter().flat_map(|places| places.iter());
                    for (number, (place, value)) in
                        (1..).zip(places.zip(value.as_array().into_iter().flatten()))
                    {
                        let (key, origin_of_stage) = (format!("stage.{number}"), origin(place.span().start));
                        self.0.push(Assignment {
                            key: key.clone(),
                            value: value.clone(),
                            origin: origin_of_stage,
                        });
                        if let (Some(places), Some(values)) = (place.get_ref().as_table(), value.as_table()) {
                            self.collect(&format!("{key}."), places, values, origin);
                        }
                    }
                }
                _ => self.0.push(Assignment { key, value: value.clone(), origin: origin(name.span().start) }),
            }
        }
    }

    /// Adds one setting from a flag, or an inline table of a section's. Text that is not a TOML value is taken as a
    /// string, so it needs no quotes.
    pub fn set(&mut self, flag: &str, key: &str, value: &str) {
        let value = value.trim().parse().unwrap_or_else(|_| Value::String(value.trim().to_owned()));
        let key = key.trim();
        let entries = match value {
            Value::Table(section) if !section.is_empty() => {
                section.into_iter().map(|(name, value)| (format!("{key}.{name}"), value)).collect()
            }
            value => vec![(key.to_owned(), value)],
        };
        self.0.extend(entries.into_iter().map(|(key, value)| Assignment {
            key,
            value,
            origin: flag.to_owned(),
        }));
    }
}
