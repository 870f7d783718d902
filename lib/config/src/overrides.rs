//! The command-line flags that change a config.

use std::path::PathBuf;

use spar_encoding::is_in_python;

use crate::{ConfigError, Source, source::Assignment};

/// The flags that change a run's config.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Overrides {
    /// The game as NAME or NAME,KEY=VALUE, such as reversi, backgammon, 2048 or pig,goal=50; a wrong name lists them
    /// [default: the run's own, or reversi]. The Python package also takes FILE.py:CLASS and openspiel:NAME
    #[arg(long)]
    pub game: Option<String>,
    /// A torch.nn.Module to train in place of a built-in network; only in the Python package
    #[arg(long, value_name = "FILE.py:CLASS")]
    pub network: Option<String>,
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
        if let Some(network) = &self.network {
            source.assign("--network", "network.architecture", "module");
            source.assign("--network", "network.module", network.as_str());
        }
        source.load_code()?;
        Ok(source)
    }
}

impl Source {
    /// Runs any Python code that the settings name, and leaves the name of the game or the module in its place. Call it
    /// only on settings that this host's user has given.
    pub fn load_code(&mut self) -> Result<(), ConfigError> {
        self.0.iter_mut().try_for_each(load_code)
    }
}

fn load_code(Assignment { key, value, origin }: &mut Assignment) -> Result<(), ConfigError> {
    let Some(text) = value.as_str() else { return Ok(()) };
    let python = || spar_interpreter::require(&format!("{text:?}"));
    let name = if key.rsplit('.').next() == Some("game") && is_in_python(text) {
        python().and_then(|python| python.load_game(text))
    } else if key.ends_with("network.module") && text.contains([':', '.']) {
        python().and_then(|python| python.load_network(text))
    } else {
        return Ok(());
    };
    *value = name.map_err(|error| ConfigError::new(origin, format!("{error:#}")))?.into();
    Ok(())
}
