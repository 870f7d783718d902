//! A config's `[[stage]]` tables. Each stage is a run of its own, which starts from the champion of the one before.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use spar_games::general::{game_flag, option_differences};
use spar_search::Registry;
use toml::Value;

use crate::{Config, ConfigError, Hardware, Source, parse_time, source::Assignment};

const MAX_STAGES: usize = 99;

/// One stage, checked.
#[derive(Clone, Debug)]
pub struct Stage {
    /// Its number and its name, such as `2-wide`, which is also the name of its directory.
    pub name: String,
    /// How long it trains, by the run's clock.
    pub time: Option<Duration>,
    /// Game files that it trains on.
    pub import: Vec<PathBuf>,
    /// Whether it takes over the games of the stage before, if that had the same game.
    pub keep_games: bool,
    /// The user's settings for it: the shared ones, those of earlier stages, and its own.
    pub settings: Source,
    /// `settings` laid over its game's defaults.
    pub config: Config,
    /// The file and line of its table, for errors.
    pub origin: String,
}

impl Source {
    /// Whether it lists stages.
    pub fn has_stages(&self) -> bool {
        self.origin_of("stage.1").is_some()
    }

    /// The settings outside the `[[stage]]` tables, which hold for all stages.
    pub fn shared(&self) -> Self {
        Self(self.0.iter().filter(|assignment| !assignment.key.starts_with("stage.")).cloned().collect())
    }

    /// The stages, with every setting checked. Their files are relative to `folder`.
    pub fn stages(
        &self,
        registry: &Registry,
        hardware: Hardware,
        folder: &Path,
    ) -> Result<Vec<Stage>, ConfigError> {
        let mut stages = Vec::<Stage>::new();
        let mut inherited = self.shared();
        for number in 1.. {
            let key = format!("stage.{number}");
            let Some(table) = self.0.iter().find(|assignment| assignment.key == key) else { break };
            let name = match table.value.get("name").and_then(Value::as_str) {
                Some(name) => format!("{number}-{name}"),
                None => number.to_string(),
            };
            let in_stage = |error: ConfigError| error.within(&format!("stage {}", name.escape_debug()));
            let error_at = |origin: &str, why: String| in_stage(ConfigError::new(origin, why));
            if !table.value.is_table() || number > MAX_STAGES {
                let problem = format!("there may be up to {MAX_STAGES} stages, each a table");
                return Err(error_at(&table.origin, problem));
            }
            let mut stage = Stage {
                name: name.clone(),
                time: None,
                import: Vec::new(),
                keep_games: true,
                settings: inherited.clone(),
                config: Config::default(),
                origin: table.origin.clone(),
            };
            for assignment in self.under(&format!("{key}.")) {
                let is_option =
                    stage.set_option(&assignment, folder).map_err(|why| error_at(&assignment.origin, why))?;
                if is_option {
                    continue;
                }
                // Later stages inherit every setting but the limits.
                if !assignment.key.starts_with("stop.") {
                    inherited.0.push(assignment.clone());
                }
                stage.settings.0.push(assignment);
            }
            stage.config = stage.settings.resolve(registry, hardware).map_err(in_stage)?;
            stage.check(stages.last(), registry).map_err(|why| error_at(&stage.origin, why))?;
            stages.push(stage);
        }
        Ok(stages)
    }

    /// The assignments whose keys start with `prefix`, without it.
    fn under(&self, prefix: &str) -> Vec<Assignment> {
        let strip = |assignment: &Assignment| {
            Some(Assignment { key: assignment.key.strip_prefix(prefix)?.into(), ..assignment.clone() })
        };
        self.0.iter().filter_map(strip).collect()
    }
}

impl Stage {
    /// Takes a key that only a stage has, such as `time`. Returns false for any other, which is a setting of its run.
    fn set_option(
        &mut self,
        Assignment { key, value, .. }: &Assignment,
        folder: &Path,
    ) -> Result<bool, String> {
        let is_plain = |name: &str| {
            (1..=40).contains(&name.len())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        match key.as_str() {
            "name" if value.as_str().is_some_and(is_plain) => {}
            "name" => return Err("a name is up to 40 letters, digits, _ and -".into()),
            "time" => {
                let time = parse_time(value.as_str().unwrap_or_default());
                self.time = Some(time.map_err(|why| format!("time: {why}"))?);
            }
            "keep_games" => self.keep_games = value.as_bool().ok_or("keep_games must be true or false")?,
            "import" => {
                let files = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                let path = |file: &Value| std::path::absolute(folder.join(file.as_str()?)).ok();
                self.import =
                    files.iter().map(path).collect::<Option<_>>().ok_or("import must be a list of files")?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn check(&self, before: Option<&Self>, registry: &Registry) -> Result<(), String> {
        if self.config.deterministic && self.time.is_some() {
            return Err("a deterministic stage cannot have a time; give it stop.steps".into());
        }
        let Some(before) = before else { return Ok(()) };
        if before.time.is_none() && before.import.is_empty() && !before.config.has_limit() {
            return Err(format!(
                "it would never start, because stage {} has no time and no stop setting",
                before.name
            ));
        }
        let rules_of = |stage: &Self| {
            registry.get(&stage.config.game).map(|game| game.rules).map_err(|unknown| unknown.to_string())
        };
        let from = rules_of(before)?;
        let to = rules_of(self)?;
        let start = before.config.shape(from.geometry);
        self.config
            .expect_start(&from, start, &to)
            .map_err(|why| format!("it cannot start from stage {}: {why}", before.name))
    }

    /// The stage as a self-contained `[[stage]]` table, with the settings that it inherits.
    pub fn to_toml(&self) -> String {
        let mut table = toml::Table::new();
        if let Some((_, name)) = self.name.split_once('-') {
            table.insert("name".into(), name.into());
        }
        if let Some(time) = self.time {
            table.insert("time".into(), humantime::format_duration(time).to_string().into());
        }
        if !self.import.is_empty() {
            let files = self.import.iter().map(|path| path.to_string_lossy().as_ref().into());
            table.insert("import".into(), Value::Array(files.collect()));
        }
        if !self.keep_games {
            table.insert("keep_games".into(), false.into());
        }
        for Assignment { key, value, .. } in &self.settings.0 {
            if !value.is_table() && key != "format" {
                table.insert(key.clone(), value.clone());
            }
        }
        let mut text = "[[stage]]\n".to_owned();
        for (key, value) in &table {
            let _ = writeln!(text, "{key} = {value}");
        }
        text
    }
}

impl Config {
    /// Checks that a run with this config, of the game `to`, can start from a model of the game `from` that has this
    /// shape. The error says what differs.
    pub fn expect_start(
        &self,
        from: &spar_games::Rules,
        shape: spar_model::Shape,
        to: &spar_games::Rules,
    ) -> Result<(), String> {
        if from.family != to.family {
            return Err(format!(
                "{} ({}) is not related to {} ({})",
                from.name, from.geometry, to.name, to.geometry
            ));
        }
        let shape = shape_in_fork(from.name, shape, to);
        if let Some(differences) = option_differences(from.name, to.name) {
            shape.expect_transferable(spar_model::Shape { geometry: to.geometry, ..shape }).map_err(|why| {
                format!(
                    "its {differences}, and that needs another network ({why}); keep the model's options, or \
                     train from scratch with `spar train {}`",
                    game_flag(to.name)
                )
            })?;
        }
        shape.expect_transferable(self.shape(to.geometry))
    }
}

/// The shape that a model of the game `from` counts as having, when a fork carries it over to the related game `to`.
///
/// The revision of a game in Python is a fingerprint of its rules. Other options change that, although the inputs keep
/// their meaning.
pub fn shape_in_fork(from: &str, mut shape: spar_model::Shape, to: &spar_games::Rules) -> spar_model::Shape {
    if to.is_in_python() && from != to.name {
        shape.geometry.revision = to.geometry.revision;
    }
    shape
}
