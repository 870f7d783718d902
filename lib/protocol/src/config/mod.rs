//! A run's one TOML config. The server owns it and hands it to the other roles.

mod declare;
mod growth;
mod layers;
mod live;
mod settings;
mod source;
mod stages;
mod text;
mod values;

use std::fmt::Write;

pub use layers::{ConfigError, Hardware, Overrides};
pub use settings::*;
pub use source::Source;
pub use stages::Stage;
pub use text::read_text;
pub use values::{Parts, PlayerName};

/// The version of the config format that this build writes.
pub const FORMAT_VERSION: u32 = 1;

/// Fails if a file's format version is later than the latest that this build knows.
pub fn expect_format(found: i64, latest: u32) -> Result<(), String> {
    if found <= latest.into() {
        return Ok(());
    }
    Err(format!("it has format version {found}, and this spar reads up to {latest}; upgrade spar"))
}

impl Replay {
    /// The positions that the replay window spans, once a run has so many.
    pub fn window(&self, run_positions: u64) -> u64 {
        let share = (run_positions as f64 * self.window_share) as u64;
        share.clamp(self.min_positions, self.max_positions).min(run_positions)
    }
}

impl Config {
    /// Gumbel search as configured, with this scale of noise at the root.
    pub fn gumbel_search(&self, noise: f32) -> spar_search::Gumbel {
        let Gumbel { root_moves, visit_offset, value_scale } = self.gumbel;
        spar_search::Gumbel {
            root_moves,
            visit_offset: visit_offset as f32,
            value_scale: value_scale as f32,
            noise,
        }
    }

    /// The ladder's baselines, weakest first.
    pub fn baselines(&self) -> Vec<spar_search::Baseline> {
        self.ladder.baselines.iter().filter_map(|name| name.parse().ok()).collect()
    }

    /// Whether anything in `[stop]` ends the run.
    pub fn has_limit(&self) -> bool {
        self.stop != Limits { score: self.stop.score, ..Limits::default() }
    }

    /// The pairs over which `stop.score` must hold.
    pub fn goal_pairs(&self) -> u32 {
        4 * self.ladder.pairs
    }

    /// The config as a file, with each setting's meaning above it.
    pub fn to_toml(&self) -> String {
        let mut text = String::new();
        let mut section = "";
        for ((key, value), about) in layers::flatten(self).iter().zip(Self::describe()) {
            let name = key.rsplit('.').next().unwrap_or(key);
            if about.section != section {
                section = about.section;
                let _ = writeln!(text, "[{section}]");
            }
            for line in about.meaning {
                let _ = writeln!(text, "#{line}");
            }
            let allowed = about.allowed.map(|range| format!("  # {range}")).unwrap_or_default();
            let _ = writeln!(text, "{name} = {value}{allowed}\n");
        }
        text.trim_end().to_owned() + "\n"
    }
}
