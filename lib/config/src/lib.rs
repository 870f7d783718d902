//! A run's settings. The server owns the config and hands it to the other roles.
//!
//! A [`Source`] is a list of unchecked assignments from a file or from flags, each of which remembers its origin.
//! [`Source::resolve`] lays them over the game's defaults, and gives a checked [`Config`].

mod adjudication;
mod declare;
mod defaults;
mod derived;
mod engine;
mod error;
mod fit;
mod flags;
mod growth;
mod keys;
mod layers;
mod live;
mod overrides;
mod probe;
mod settings;
mod source;
mod stages;
mod text;
mod values;

pub use adjudication::Adjudicator;
pub use defaults::Hardware;
pub use engine::EngineSettings;
pub use error::ConfigError;
pub use fit::core_time;
pub use flags::{InferenceSite, parse_time};
pub use live::Setting;
pub use overrides::Overrides;
pub use probe::Probe;
pub use settings::*;
pub use source::Source;
pub use stages::{Stage, shape_in_fork};
pub use text::read_text;
pub use values::{Parts, PlayerName, is_player_name};

/// The version of the config format that this build writes.
pub const FORMAT_VERSION: u32 = 1;

/// Fails if a file's format version is later than the latest that this build knows.
pub fn expect_format(found: i64, latest: u32) -> Result<(), String> {
    if found <= latest.into() {
        return Ok(());
    }
    Err(format!("it has format version {found}, and this spar reads up to {latest}; upgrade spar"))
}
