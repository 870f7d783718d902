//! The flags that override a game's settings for the engine's search.

use std::fmt;

use spar_config::EngineSettings;
use spar_search::Puct;

/// Overrides of the game's [`EngineSettings`].
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::Args)]
pub struct Tuning {
    /// The weight of the network's prior against the values that the search finds [default: the game's]
    #[arg(long, value_name = "X", value_parser = parse_number)]
    pub exploration: Option<f32>,
    /// Divide the network's logits by this, so that the search tries more moves [default: the game's]
    #[arg(long, value_name = "X", value_parser = parse_number)]
    pub prior_temperature: Option<f32>,
    /// Play the move whose value, less this over the root of its visits, is highest [default: the game's]
    #[arg(long, value_name = "X", value_parser = parse_number)]
    pub lcb: Option<f32>,
}

fn parse_number(text: &str) -> Result<f32, String> {
    let range = EngineSettings::RANGE;
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("expected a number from {} to {}", range.start(), range.end()))
}

impl Tuning {
    /// Overrides nothing.
    pub const NONE: Self = Self { exploration: None, prior_temperature: None, lcb: None };

    /// Sets the override that has this flag's name. None if there is no such flag.
    pub(crate) fn set(&mut self, name: &str, text: &str) -> Option<Result<(), String>> {
        let (_, setting) = self.by_name().into_iter().find(|(known, _)| *known == name)?;
        Some(parse_number(text).map(|number| *setting = Some(number)))
    }

    fn by_name(&mut self) -> [(&'static str, &mut Option<f32>); 3] {
        [
            ("exploration", &mut self.exploration),
            ("prior-temperature", &mut self.prior_temperature),
            ("lcb", &mut self.lcb),
        ]
    }

    /// These overrides, with any that are not given taken from `fallback`.
    pub(crate) fn or(self, fallback: Self) -> Self {
        Self {
            exploration: self.exploration.or(fallback.exploration),
            prior_temperature: self.prior_temperature.or(fallback.prior_temperature),
            lcb: self.lcb.or(fallback.lcb),
        }
    }

    pub(crate) fn apply(self, puct: Puct) -> Puct {
        Puct {
            exploration: self.exploration.unwrap_or(puct.exploration),
            prior_temperature: self.prior_temperature.unwrap_or(puct.prior_temperature),
            lcb: self.lcb.unwrap_or(puct.lcb),
            ..puct
        }
    }
}

/// Each override after a comma, as in `, lcb 0.3`.
impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, setting) in self.clone().by_name() {
            if let Some(number) = setting {
                write!(f, ", {name} {number}")?;
            }
        }
        Ok(())
    }
}
