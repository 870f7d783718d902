//! Lays settings over one another and checks the result: the defaults, the run's own file, `--config`, and then flags.

use spar_search::Registry;

use crate::{
    Architecture, Config, ConfigError, FORMAT_VERSION, Hardware, Source, defaults::defaults, expect_format,
    source::Assignment,
};

impl Source {
    /// The registered game that these settings name, or the default one. Its options are spelled canonically.
    pub fn game(&self, registry: &Registry) -> Result<String, ConfigError> {
        let base = Config { game: registry.default_game().rules.name.into(), ..Config::default() };
        let game = self.apply(base)?.game;
        let found = registry.get(&game).map_err(|unknown| self.error_at("game", unknown.to_string()))?;
        Ok(found.rules.name.to_owned())
    }

    /// Whether these settings give every key, each with the value that it has in `config`.
    pub fn spells_out(&self, config: &Config) -> bool {
        config.entries().iter().all(|(key, _)| self.origin_of(key).is_some())
            && self.apply(Config::default()).is_ok_and(|own| own == *config)
    }

    /// Lays these settings over the defaults of the game that they name, and checks the result.
    pub fn resolve(&self, registry: &Registry, hardware: Hardware) -> Result<Config, ConfigError> {
        let game = self.game(registry)?;
        let rules = registry.get(&game).expect("the game has been found").rules;
        let base =
            defaults(&rules, hardware, self.architecture())?.apply(Config { game, ..Config::default() })?;
        let config = Config { game: rules.name.to_owned(), ..self.apply(base)? };
        config.check(rules.geometry).map_err(|impossible| {
            let value = config.entries().into_iter().find(|(key, _)| *key == impossible.key);
            let value = value.map(|(_, value)| value.to_string()).unwrap_or_default();
            let problem = format!("{} is {value}, but must be {}", impossible.key, impossible.needs);
            self.error_at(&impossible.key, problem)
        })?;
        if config.network.architecture == Architecture::Module {
            spar_interpreter::module_layout(&config.network.module, rules.geometry)
                .map_err(|error| self.error_at("network.module", format!("{error:#}")))?;
        }
        Ok(config)
    }

    /// Applies one assignment at a time, so that an error names its own key and line.
    fn apply(&self, mut config: Config) -> Result<Config, ConfigError> {
        // The format is checked first, since any other key of a newer format may be unknown or mean something else.
        for format in self.0.iter().filter(|assignment| assignment.key == "format") {
            expect_format(format.value.as_integer().unwrap_or(0), FORMAT_VERSION)
                .map_err(|why| ConfigError::new(&format.origin, why))?;
        }
        for Assignment { key, value, origin } in &self.0 {
            config = config.with_value(key, value).map_err(|why| ConfigError::new(origin, why))?;
        }
        Ok(config)
    }

    /// An error that points to where `key` was last set.
    fn error_at(&self, key: &str, problem: String) -> ConfigError {
        ConfigError::new(self.origin_of(key).unwrap_or("the config"), problem)
    }
}
