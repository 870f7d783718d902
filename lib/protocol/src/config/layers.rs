//! Lays settings over one another: the defaults, the run's own file, `--config`, and then flags.

use std::path::PathBuf;

use spar_search::Registry;
use toml::{Table, Value};

use super::{Config, FORMAT_VERSION, Source, expect_format, source::Assignment};

/// Each game's defaults for a CPU and for a GPU, where they differ from the base.
const GAME_DEFAULTS: [(&str, &str); 4] = [
    ("reversi", include_str!("../../defaults/reversi.toml")),
    ("reversi6", include_str!("../../defaults/reversi6.toml")),
    ("connect4", include_str!("../../defaults/connect4.toml")),
    ("tictactoe", include_str!("../../defaults/tictactoe.toml")),
];
const OTHER_DEFAULTS: &str = include_str!("../../defaults/other.toml");
const GPU_DEFAULTS: &str = include_str!("../../defaults/gpu.toml");

/// The user's settings are wrong. A program exits with status 2 for this.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct ConfigError {
    origin: String,
    problem: String,
}

impl ConfigError {
    /// A problem with what was given at `origin`: a flag, or a file and line.
    pub fn new(origin: &str, problem: impl Into<String>) -> Self {
        Self { origin: origin.to_owned(), problem: problem.into() }
    }

    /// The same, said to concern some part of the config.
    #[must_use]
    pub fn within(self, part: &str) -> Self {
        Self { problem: format!("{part}: {}", self.problem), ..self }
    }

    /// The same, followed by what to do about it.
    #[must_use]
    pub fn with_advice(self, advice: &str) -> Self {
        Self { problem: format!("{}; {advice}", self.problem), ..self }
    }

    /// Whether the problem lies in this file.
    pub fn is_in(&self, file: &std::path::Path) -> bool {
        self.origin.starts_with(&file.display().to_string())
    }

    /// What is wrong, without where.
    pub fn problem(&self) -> &str {
        &self.problem
    }
}

/// The kind of machine that a new run's defaults are chosen for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hardware {
    /// A few CPU cores.
    Cpu,
    /// A CUDA device.
    Gpu,
}

/// The flags that change a run's config.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Overrides {
    /// The game, such as reversi, connect4, gomoku or breakthrough; a wrong name lists them [default: the run's own, or reversi]
    #[arg(long)]
    pub game: Option<String>,
    /// A TOML file of settings; `spar config` lists them
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Change one setting, such as selfplay.simulations=32; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Short for --set seed=N
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

impl Overrides {
    /// Reads the file and the flags, in rising order of precedence.
    pub fn read(&self) -> Result<Source, ConfigError> {
        let mut source = self.config.as_deref().map(Source::file).transpose()?.unwrap_or_default();
        for text in &self.set {
            let (key, value) = text
                .split_once('=')
                .ok_or_else(|| ConfigError::new("--set", format!("{text:?} is not of the form KEY=VALUE")))?;
            source.set("--set", key, value);
        }
        self.game
            .iter()
            .for_each(|game| source.set("--game", "game", &Value::from(game.as_str()).to_string()));
        self.seed.iter().for_each(|seed| source.set("--seed", "seed", &seed.to_string()));
        Ok(source)
    }
}

impl Source {
    /// Where a key was last set.
    pub fn origin_of(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|assignment| assignment.key == key).map(|assignment| assignment.origin.as_str())
    }

    /// These settings, then `later`'s.
    pub fn then(mut self, later: &Self) -> Self {
        self.0.extend_from_slice(&later.0);
        self
    }

    fn origin_or_config(&self, key: &str) -> &str {
        self.origin_of(key).unwrap_or("the config")
    }

    /// The registered game that these settings name, or the default one.
    pub fn game(&self, registry: &Registry) -> Result<String, ConfigError> {
        let game =
            self.apply(Config { game: registry.default_game().rules.name.into(), ..Config::default() })?.game;
        registry
            .get(&game)
            .map_err(|unknown| ConfigError::new(self.origin_or_config("game"), unknown.to_string()))?;
        Ok(game)
    }

    /// Whether these settings give every key, each with the value that it has in `config`.
    pub fn spells_out(&self, config: &Config) -> bool {
        flatten(config).iter().all(|(key, _)| self.origin_of(key).is_some())
            && self.apply(Config::default()).is_ok_and(|own| own == *config)
    }

    /// Lays these settings over the defaults of the game that they name, and checks the result.
    pub fn resolve(&self, registry: &Registry, hardware: Hardware) -> Result<Config, ConfigError> {
        let game = self.game(registry)?;
        let own = registry.get(&game).map_or("", |game| game.rules.defaults);
        let config =
            self.apply(defaults(&game, own, hardware)?.apply(Config { game, ..Config::default() })?)?;
        config.check().map_err(|impossible| {
            let value = flatten(&config).into_iter().find(|(key, _)| *key == impossible.key);
            let value = value.map(|(_, value)| value.to_string()).unwrap_or_default();
            let problem = format!("{} is {value}, but must be {}", impossible.key, impossible.needs);
            ConfigError::new(self.origin_or_config(&impossible.key), problem)
        })?;
        Ok(config)
    }

    /// One assignment at a time, so that an error names its own key and line.
    fn apply(&self, base: Config) -> Result<Config, ConfigError> {
        // First, since any other key of a newer format may be unknown or mean something else.
        for Assignment { value, origin, .. } in self.0.iter().filter(|assignment| assignment.key == "format")
        {
            expect_format(value.as_integer().unwrap_or(0), FORMAT_VERSION)
                .map_err(|why| ConfigError::new(origin, why))?;
        }
        self.0.iter().try_fold(base, |config, Assignment { key, value, origin }| {
            let mut table = to_table(&config);
            let slot = match key.split_once('.') {
                Some((section, name)) => table.get_mut(section).and_then(|section| section.get_mut(name)),
                None => table.get_mut(key),
            };
            let invalid = |why: &str| ConfigError::new(origin, format!("{key} cannot be {value}: {why}"));
            match (slot.ok_or_else(|| ConfigError::new(origin, unknown_key(&config, key)))?, value) {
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
            table.try_into().map_err(|error: toml::de::Error| invalid(error.message()))
        })
    }
}

/// `own` is what the game itself brings.
fn defaults(game: &str, own: &str, hardware: Hardware) -> Result<Source, ConfigError> {
    let (prefix, base) = if hardware == Hardware::Gpu { ("gpu.", GPU_DEFAULTS) } else { ("cpu.", "") };
    let text = GAME_DEFAULTS.iter().find(|(name, _)| *name == game).map_or(OTHER_DEFAULTS, |(_, text)| text);
    let for_hardware = |assignment: Assignment| {
        let key = assignment.key.strip_prefix(prefix).or(assignment.key.strip_prefix("all."))?.to_owned();
        Some(Assignment { key, ..assignment })
    };
    let both = Source::text("defaults", text)?.then(&Source::text("Game::DEFAULTS", own)?);
    Ok(Source::text("defaults", base)?.then(&Source(both.0.into_iter().filter_map(for_hardware).collect())))
}

fn unknown_key(config: &Config, key: &str) -> String {
    if key.split('.').next() == Some("stage") {
        return "stages are [[stage]] tables in the --config of spar train, and nothing else takes them"
            .into();
    }
    let keys = flatten(config).into_iter().map(|(key, _)| key);
    let last = |key: &str| key.rsplit('.').next().unwrap_or_default().to_owned();
    // A right name in the wrong section counts as two slips.
    let distance = |known: &str| {
        strsim::damerau_levenshtein(key, known).min(2 + 9 * usize::from(last(key) != last(known)))
    };
    match keys
        .filter(|_| key.len() < 100)
        .map(|known| (distance(&known), known))
        .min_by_key(|(distance, _)| *distance)
    {
        Some((..=3, known)) => format!("unknown key {key:?}; did you mean {known:?}?"),
        _ => format!("unknown key {key:?}; `spar config` lists the settings"),
    }
}

fn to_table(config: &Config) -> Table {
    Table::try_from(config).expect("every value came from TOML")
}

/// Every dotted key with its value, in the order of declaration.
pub(super) fn flatten(config: &Config) -> Vec<(String, Value)> {
    let entries = |(name, value): (String, Value)| match value {
        Value::Table(section) => {
            section.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)).collect()
        }
        value => vec![(name, value)],
    };
    to_table(config).into_iter().flat_map(entries).collect()
}

impl Config {
    /// The settings in which `other` differs: the key, this value and that one.
    pub fn differences(&self, other: &Self) -> Vec<(String, String, String)> {
        let pairs = flatten(self).into_iter().zip(flatten(other)).filter(|(ours, theirs)| ours != theirs);
        pairs.map(|((key, ours), (_, theirs))| (key, ours.to_string(), theirs.to_string())).collect()
    }
}
