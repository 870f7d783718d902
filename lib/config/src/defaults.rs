//! A game's default settings, for a CPU or for a GPU.
//!
//! Each of these overrides the one before: the base defaults in `settings.rs`; `defaults/gpu.toml`, on a GPU;
//! `defaults/other.toml`; and the game's own `Game::DEFAULTS`.

use crate::{ConfigError, Source, source::Assignment};

const GPU_DEFAULTS: &str = include_str!("../defaults/gpu.toml");
const ANY_GAME_DEFAULTS: &str = include_str!("../defaults/other.toml");

/// The kind of machine that a new run's defaults are chosen for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hardware {
    /// A few CPU cores.
    Cpu,
    /// A CUDA device.
    Gpu,
}

/// What to lay over the base defaults. `game_defaults` is TOML with up to three tables: `[all]`, `[cpu]` and `[gpu]`.
pub(crate) fn defaults(game_defaults: &str, hardware: Hardware) -> Result<Source, ConfigError> {
    let (mut source, own_table) = match hardware {
        Hardware::Cpu => (Source::default(), "cpu."),
        Hardware::Gpu => (Source::text("defaults", GPU_DEFAULTS)?, "gpu."),
    };
    let tables =
        Source::text("defaults", ANY_GAME_DEFAULTS)?.then(&Source::text("Game::DEFAULTS", game_defaults)?);
    for assignment in tables.0 {
        if let Some(key) = assignment.key.strip_prefix(own_table).or(assignment.key.strip_prefix("all.")) {
            source.0.push(Assignment { key: key.to_owned(), ..assignment });
        }
    }
    Ok(source)
}
