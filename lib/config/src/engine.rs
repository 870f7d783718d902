//! The settings of the engine's search. They belong to a game and not to a run, since a model file plays without its run.

use serde::Deserialize;
use spar_games::Rules;
use spar_search::{Proving, Puct};
use toml::Table;

use crate::{ConfigError, Hardware, defaults::for_hardware};

/// The keys of a game's defaults that begin with this are the engine's.
pub(crate) const PREFIX: &str = "engine.";

/// How the engine searches a game.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EngineSettings {
    /// Its PUCT search.
    pub puct: Puct,
    /// How much it does to prove results.
    pub proving: Proving,
}

/// What a game's defaults may say under `engine`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    exploration: Option<f32>,
    prior_temperature: Option<f32>,
    lcb: Option<f32>,
    lookahead: Option<bool>,
}

impl Default for EngineSettings {
    fn default() -> Self {
        Self { puct: Puct::default(), proving: Proving::On }
    }
}

impl EngineSettings {
    /// The range of each of the three numbers.
    pub const RANGE: std::ops::RangeInclusive<f32> = 0.01..=100.0;

    /// The usual settings, with any that the game's own defaults give.
    pub fn of(rules: &Rules) -> Result<Self, ConfigError> {
        const ORIGIN: &str = "Game::DEFAULTS";
        let assignments = for_hardware(ORIGIN, rules.defaults, Hardware::Cpu)?.0.into_iter();
        let table: Table = assignments
            .filter_map(|set| Some((set.key.strip_prefix(PREFIX)?.to_owned(), set.value)))
            .collect();
        let invalid = |problem: &str| ConfigError::new(ORIGIN, format!("engine: {problem}"));
        let keys: Keys = table.try_into().map_err(|error| invalid(error.message()))?;
        let Self { mut puct, proving } = Self::default();
        for (name, given, setting) in [
            ("exploration", keys.exploration, &mut puct.exploration),
            ("prior_temperature", keys.prior_temperature, &mut puct.prior_temperature),
            ("lcb", keys.lcb, &mut puct.lcb),
        ] {
            *setting = given.unwrap_or(*setting);
            if !Self::RANGE.contains(setting) {
                return Err(invalid(&format!(
                    "{name} must be from {} to {}",
                    Self::RANGE.start(),
                    Self::RANGE.end()
                )));
            }
        }
        let has_lookahead = keys.lookahead.unwrap_or_else(|| can_afford_lookahead(rules));
        Ok(Self { puct, proving: if has_lookahead { Proving::WithLookahead } else { proving } })
    }
}

/// Whether trying every move of a position is likely to cost little beside the network. It measures no time, so that a
/// search gives the same moves on any machine.
fn can_afford_lookahead(rules: &Rules) -> bool {
    const MAX_MOVES: usize = 32;
    !rules.is_general && !rules.is_in_python() && rules.start().candidate_actions().count() <= MAX_MOVES
}
