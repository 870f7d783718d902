//! Lays settings over one another and checks the result: the defaults, the run's own file, `--config`, and then flags.

use std::time::Duration;

use spar_search::{GameKind, Registry};

use crate::{
    Architecture, Config, ConfigError, FORMAT_VERSION, Hardware, Probe, Source,
    defaults::{Defaults, defaults},
    expect_format,
    fit::{Budget, FITTED_KEYS, fit},
    probe::MULTIPLY_ADDS_PER_SECOND,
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
        self.resolve_for_time(registry, hardware, None)
    }

    /// The same for a run that is given this much [`core_time`](crate::core_time), to which some defaults are fitted.
    pub fn resolve_for_time(
        &self,
        registry: &Registry,
        hardware: Hardware,
        core_time: Option<Duration>,
    ) -> Result<Config, ConfigError> {
        let game = self.game(registry)?;
        let kind = registry.get(&game).expect("the game has been found");
        let rules = kind.rules;
        let Defaults { general, own } = defaults(&rules, hardware, self.architecture())?;
        let mut base = own.apply(general.apply(Config { game, ..Config::default() })?)?;
        if hardware == Hardware::Cpu {
            base = own.then(self).fit_the_rest(base, &kind, core_time)?;
        }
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

    /// Fits to the game and the time those of `base`'s settings that these do not give.
    fn fit_the_rest(
        &self,
        base: Config,
        game: &GameKind,
        core_time: Option<Duration>,
    ) -> Result<Config, ConfigError> {
        let is_given = |key: &str| self.origin_of(key).is_some();
        // A run that exists gives them all, and its game is not probed.
        if FITTED_KEYS.into_iter().all(is_given) {
            return Ok(base);
        }
        // Settings that are wrong by themselves are left for the caller's check.
        let given = self.apply(base.clone())?;
        if given.check(game.rules.geometry).is_err() {
            return Ok(base);
        }
        let mut probe = Probe::of(game);
        // A deterministic run must not depend on a measured time.
        if given.deterministic {
            probe.move_seconds = 0.0;
        }
        // With another limit, the time may be only a cap that the run never reaches.
        let core_seconds = core_time.filter(|_| !given.has_limit()).map(|time| time.as_secs_f64());
        let budget = Budget { core_seconds, multiply_adds_per_second: *MULTIPLY_ADDS_PER_SECOND };
        let fitted = fit(&given, game.rules.geometry, probe, budget, &is_given);
        fitted.apply(base)
    }

    /// Applies one assignment at a time, so that an error names its own key and line.
    pub(crate) fn apply(&self, mut config: Config) -> Result<Config, ConfigError> {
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
