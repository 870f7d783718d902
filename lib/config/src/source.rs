//! Reads settings out of a file or a flag, remembering where each one came from.

use std::path::Path;

use toml::{
    Table, Value,
    de::{DeArray, DeTable, DeValue},
};

use crate::{Architecture, Config, ConfigError, read_text};

/// One value for one dotted key.
#[derive(Clone, Debug)]
pub(super) struct Assignment {
    pub key: String,
    pub value: Value,
    /// Such as `run.toml:12` or `--set`.
    pub origin: String,
}

/// A list of unchecked assignments. Of two for the same key, the later one wins.
#[derive(Clone, Debug, Default)]
pub struct Source(pub(super) Vec<Assignment>);

impl Source {
    /// Every setting of a config, so that further settings can be laid over it. Errors call it `origin`.
    pub fn of_config(config: &Config, origin: &str) -> Self {
        let assignment = |(key, value)| Assignment { key, value, origin: origin.to_owned() };
        Self(config.entries().into_iter().map(assignment).collect())
    }

    /// The game and the network's kind and size of a model, for a run that has no other config to start from.
    pub fn for_model(model: &spar_model::Model) -> Self {
        const ORIGIN: &str = "the model";
        let shape = model.shape();
        let mut source = Self::default();
        source.set_game(ORIGIN, model.game());
        source.assign(ORIGIN, "network.architecture", shape.architecture.name());
        if let Some(layout) = shape.module {
            source.assign(ORIGIN, "network.module", layout.name.as_str());
            return source;
        }
        source.assign(ORIGIN, "network.blocks", shape.blocks as i64);
        source.assign(ORIGIN, "network.channels", shape.channels as i64);
        source.assign(ORIGIN, "network.value_units", shape.value_units as i64);
        source
    }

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
        let places = DeTable::parse(text).map_err(invalid)?;
        let values = text.parse::<Table>().map_err(invalid)?;
        let mut source = Self::default();
        source.collect("", places.get_ref(), &values, &origin);
        Ok(source)
    }

    /// Adds a table's settings under dotted keys. `places` is the same table with the position of everything in it.
    fn collect(
        &mut self,
        prefix: &str,
        places: &DeTable<'_>,
        values: &Table,
        origin: &dyn Fn(usize) -> String,
    ) {
        for (name, place) in places {
            let key = format!("{prefix}{}", name.get_ref());
            match (place.get_ref(), &values[name.get_ref().as_ref()]) {
                (DeValue::Table(places), Value::Table(values)) if !values.is_empty() => {
                    self.collect(&format!("{key}."), places, values, origin);
                }
                (DeValue::Array(places), Value::Array(stages)) if key == "stage" => {
                    self.collect_stages(places, stages, origin);
                }
                (_, value) => self.assign(&origin(name.span().start), &key, value.clone()),
            }
        }
    }

    /// Adds each `[[stage]]` as a whole under `stage.N`, and each of its settings under `stage.N.KEY`.
    fn collect_stages(&mut self, places: &DeArray<'_>, stages: &[Value], origin: &dyn Fn(usize) -> String) {
        for (number, (place, stage)) in (1..).zip(places.iter().zip(stages)) {
            let key = format!("stage.{number}");
            self.assign(&origin(place.span().start), &key, stage.clone());
            if let (DeValue::Table(places), Value::Table(values)) = (place.get_ref(), stage) {
                self.collect(&format!("{key}."), places, values, origin);
            }
        }
    }

    /// Adds one setting. `origin` is what errors call the place that it came from, such as `--game`.
    pub fn assign(&mut self, origin: &str, key: &str, value: impl Into<Value>) {
        let value = match value.into() {
            // TOML reads the name of a game such as 2048 as a number.
            Value::Integer(name) if key == "game" => Value::String(name.to_string()),
            value => value,
        };
        self.0.push(Assignment { key: key.to_owned(), value, origin: origin.to_owned() });
    }

    /// Adds the choice of game.
    pub fn set_game(&mut self, origin: &str, game: &str) {
        self.assign(origin, "game", game);
    }

    /// Adds one setting from a flag, or an inline table of a section's. Text that is not a TOML value is taken as a
    /// string, so it needs no quotes.
    pub fn set(&mut self, flag: &str, key: &str, value: &str) {
        let value = value.trim().parse().unwrap_or_else(|_| Value::String(value.trim().to_owned()));
        let key = key.trim();
        match value {
            Value::Table(section) if !section.is_empty() => {
                for (name, value) in section {
                    self.assign(flag, &format!("{key}.{name}"), value);
                }
            }
            value => self.assign(flag, key, value),
        }
    }

    /// These settings, then `later`'s.
    pub fn then(mut self, later: &Self) -> Self {
        self.0.extend_from_slice(&later.0);
        self
    }

    /// Where a key was last set.
    pub fn origin_of(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|assignment| assignment.key == key).map(|assignment| assignment.origin.as_str())
    }

    /// The architecture that it last sets, if that is one. Any other value is refused when it is applied.
    pub(crate) fn architecture(&self) -> Option<Architecture> {
        let assignment = self.0.iter().rfind(|assignment| assignment.key == "network.architecture")?;
        Architecture::from_name(assignment.value.as_str()?)
    }

    /// Whether it sets nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
