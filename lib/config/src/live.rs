//! Which settings may change while a run trains.

use serde::{Deserialize, Serialize};
use spar_search::Registry;
use utoipa::ToSchema;

use crate::{Config, ConfigError, Hardware, Source};

/// An entry of `GET /settings`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Setting {
    /// Its dotted name, such as `replay.reuse`.
    pub key: String,
    /// Its current value, written as TOML.
    pub value: String,
    /// What it does.
    pub meaning: String,
    /// Its range, if it has one.
    pub allowed: Option<String>,
    /// Whether it can change while the run trains.
    pub live: bool,
}

/// Why a setting cannot change while the run trains, or None if it can. Workers get a change by joining again.
fn why_fixed(key: &str) -> Option<&'static str> {
    match key {
        _ if key == "format" || Config::is_fixed(key) => Some("is fixed once the run exists"),
        // These shape the batcher or the largest upload, start a new league, or must be checked against a host's flags or folders.
        "seed"
        | "server.max_batch"
        | "server.max_queue"
        | "ladder.simulations"
        | "stop.opponent"
        | "export.onnx"
        | "network.growth"
        | "network.max_blocks"
        | "network.max_channels" => Some("changes only at a start; stop the run, and give it to --set"),
        _ => None,
    }
}

impl Config {
    /// Whether a setting can never change once a run exists.
    pub fn is_fixed(key: &str) -> bool {
        let network = [
            "network.architecture",
            "network.module",
            "network.blocks",
            "network.channels",
            "network.value_units",
        ];
        ["game", "deterministic"].contains(&key) || network.contains(&key)
    }

    /// Every setting, with its value and its meaning.
    pub fn settings(&self) -> Vec<Setting> {
        let described = self.entries().into_iter().zip(Self::describe());
        described
            .map(|((key, value), about)| Setting {
                live: why_fixed(&key).is_none(),
                key,
                value: value.to_string(),
                meaning: about.meaning.concat().trim().to_owned(),
                allowed: about.allowed,
            })
            .collect()
    }

    /// This config with other settings laid over it, checked.
    pub fn overlaid(&self, changes: &Source, registry: &Registry) -> Result<Self, ConfigError> {
        // Every key is given, so no default counts, whatever the hardware.
        Source::of_config(self, "the run's config").then(changes).resolve(registry, Hardware::Cpu)
    }

    /// Like [`overlaid`](Self::overlaid), but refuses to change a setting that cannot change while the run trains.
    pub fn changed_live(&self, changes: &Source, registry: &Registry) -> Result<Self, ConfigError> {
        let changed = self.overlaid(changes, registry)?;
        for (key, ..) in self.differences(&changed) {
            if let Some(why) = why_fixed(&key) {
                return Err(ConfigError::new(
                    changes.origin_of(&key).unwrap_or(&key),
                    format!("{key} {why}"),
                ));
            }
        }
        Ok(changed)
    }
}
