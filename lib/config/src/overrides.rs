//! The command-line flags that change a config.

use std::path::PathBuf;

use crate::{ConfigError, Source};

/// The flags that change a run's config.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Overrides {
    /// The game as NAME or NAME,KEY=VALUE, such as reversi, backgammon, 2048 or pig,goal=50; a wrong name lists them
    /// [default: the run's own, or reversi]
    #[arg(long)]
    pub game: Option<String>,
    /// A TOML file of settings; `spar config` lists them
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Change one setting, such as selfplay.simulations=32; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Short for --set seed=N
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

impl Overrides {
    /// Reads the file and the flags, in rising order of precedence.
    pub fn read(&self) -> Result<Source, ConfigError> {
        let mut source = self.config.as_deref().map(Source::file).transpose()?.unwrap_or_default();
        for text in &self.set {
            let (key, value) = text
                .split_once('=')
                .ok_or_else(|| ConfigError::new("--set", format!("{text:?} is not of the form KEY=VALUE")))?;
            source.set("--set", key, value);
        }
        if let Some(game) = &self.game {
            source.set_game("--game", game);
        }
        if let Some(seed) = self.seed {
            // As text, since a TOML integer cannot hold every u64.
            source.set("--seed", "seed", &seed.to_string());
        }
        Ok(source)
    }
}
