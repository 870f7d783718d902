//! A config's `[[stage]]` tables. Each stage is a run of its own, which starts from the champion of the one before.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use spar_search::Registry;
use toml::Value;

use super::{Config, ConfigError, Hardware, Source, source::Assignment};
use crate::process::parse_time;

const MAX_STAGES: usize = 99;

/// One stage, checked.
#[derive(Clone, Debug)]
pub struct Stage {
    /// Its number and its name, such as `2-wide`, which is also the name of its directory.
    pub name: String,
    /// Its length by the run's clock.
    pub time: Option<Duration>,
    /// Game files that it trains on.
    pub import: Vec<PathBuf>,
    /// Whether it takes over the games of the stage before, if that had the same game.
    pub keep_games: bool,
    /// All of the user's settings that hold for it.
    pub settings: Source,
    /// Those, over its game's defaults.
    pub config: Config,
    /// Where it is written.
    pub origin: String,
}

impl Source {
    /// Whether it sets nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The game and the network of a model, for a run that has nothing else to go by.
    pub fn for_model(model: &spar_model::Model) -> Self {
        let spar_model::Shape { blocks, channels, value_units, .. } = model.shape();
        let mut source = Self::default();
        source.set("the model", "game", &Value::from(model.game()).to_string());
        let network = format!("{{blocks = {blocks}, channels = {channels}, value_units = {value_units}}}");
        source.set("the model", "network", &network);
        source
    }

    /// Whether it lists stages.
    pub fn has_stages(&self) -> bool {
        self.origin_of("stage.1").is_some()
    }

    /// What is not part of any stage.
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
        let (mut stages, mut carried) = (Vec::<Stage>::new(), self.shared());
        for (number, head) in (1..).map_while(|number| {
            Some((number, self.0.iter().find(|own| own.key == format!("stage.{number}"))?))
        }) {
            let prefix = format!("{}.", head.key);
            let own = |assignment: &Assignment| {
                Some(Assignment { key: assignment.key.strip_prefix(&prefix)?.into(), ..assignment.clone() })
            };
            let name = head
                .value
                .get("name")
                .and_then(Value::as_str)
                .map_or(number.to_string(), |name| format!("{number}-{name}"));
            let named = |error: ConfigError| error.within(&format!("stage {}", name.escape_debug()));
            let mut stage = Stage {
                name: name.clone(),
                time: None,
                import: Vec::new(),
                keep_games: true,
                settings: carried.clone(),
                config: Config::default(),
                origin: head.origin.clone(),
            };
            if !head.value.is_table() || number > MAX_STAGES {
                return Err(named(ConfigError::new(
                    &head.origin,
                    format!("there may be up to {MAX_STAGES} stages, each a table"),
                )));
            }
            for assignment in self.0.iter().filter_map(own) {
                if !stage
                    .take(&assignment, folder)
                    .map_err(|why| named(ConfigError::new(&assignment.origin, why)))?
                {
                    carried.0.extend((!assignment.key.starts_with("stop.")).then(|| assignment.clone()));
                    stage.settings.0.push(assignment);
                }
            }
            stage.config = stage.settings.resolve(registry, hardware).map_err(named)?;
            stage
                .check(stages.last(), registry)
                .map_err(|why| named(ConfigError::new(&stage.origin, why)))?;
            stages.push(stage);
        }
        Ok(stages)
    }
}

impl Stage {
    /// Returns false if the key is not one of a stage's own.
    fn take(&mut self, Assignment { key, value, .. }: &Assignment, folder: &Path) -> Result<bool, String> {
        let is_plain = |name: &str| {
            (1..=40).contains(&name.len())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        match key.as_str() {
            "name" if value.as_str().is_some_and(is_plain) => {}
            "name" => return Err("a name is up to 40 letters, digits, _ and -".into()),
            "time" => {
                self.time = Some(
                    parse_time(value.as_str().unwrap_or_default()).map_err(|why| format!("time: {why}"))?,
                )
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
        let [from, to] = [before, self].map(|stage| registry.get(&stage.config.game).map(|game| game.rules));
        let (from, to) =
            (from.map_err(|unknown| unknown.to_string())?, to.map_err(|unknown| unknown.to_string())?);
        let start = before.config.shape(from.geometry);
        self.config
            .expect_start(&from, start, &to)
            .map_err(|why| format!("it cannot start from stage {}: {why}", before.name))
    }

    /// As a `[[stage]]` table that needs nothing around it.
    pub fn to_toml(&self) -> String {
        let mut own = toml::Table::new();
        own.extend(self.name.split_once('-').map(|(_, name)| ("name".into(), name.into())));
        own.extend(
            self.time.map(|time| ("time".into(), humantime::format_duration(time).to_string().into())),
        );
        let files: Vec<Value> =
            self.import.iter().map(|path| path.to_string_lossy().as_ref().into()).collect();
        own.extend((!files.is_empty()).then(|| ("import".into(), files.into())));
        own.extend((!self.keep_games).then(|| ("keep_games".into(), false.into())));
        own.extend(
            self.settings
                .0
                .iter()
                .filter(|set| !set.value.is_table() && set.key != "format")
                .map(|set| (set.key.clone(), set.value.clone())),
        );
        own.iter().fold("[[stage]]\n".to_owned(), |mut text, (key, value)| {
            let _ = writeln!(text, "{key} = {value}");
            text
        })
    }
}

impl Config {
    /// Fails, with the difference, unless a run of this config and of the game `to` can start from a model of the
    /// game `from` that has this shape.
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
        shape.expect_transferable(self.shape(to.geometry))
    }
}
