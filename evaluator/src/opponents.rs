//! The `--opponent` flag.

use anyhow::Result;
use spar_config::ConfigError;
use spar_engine::{
    players::{PlayerKind, PlayerSpec},
    protocols::OutsideEngine,
};
use spar_games::Rules;
use spar_search::Baseline;
use spar_worker::Stop;

/// The ladder's outside engines. Their commands come from this host's flags, never from a server.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct LadderArgs {
    /// An outside engine to rate champions against, as NAME=gtp:COMMAND, NAME=uci:COMMAND or NAME=nboard:DEPTH:COMMAND; may be repeated
    #[arg(long = "opponent", value_name = "PLAYER", value_parser = parse_opponent)]
    pub(crate) opponents: Vec<(String, OutsideEngine)>,
}

fn parse_opponent(text: &str) -> Result<(String, OutsideEngine), String> {
    match text.parse()? {
        PlayerSpec { name, .. } if name.parse::<Baseline>().is_ok() => {
            Err(format!("{name} is a baseline's name"))
        }
        PlayerSpec { name, kind: PlayerKind::Outside(engine) } if spar_config::is_player_name(&name) => {
            Ok((name, engine))
        }
        _ => {
            Err("expected NAME=gtp:COMMAND, NAME=uci:COMMAND or NAME=nboard:DEPTH:COMMAND; baselines go in ladder.baselines"
                .into())
        }
    }
}

impl LadderArgs {
    /// Whether a value of `stop.opponent` is empty, a baseline or one of these engines.
    pub fn knows(&self, opponent: &str) -> bool {
        opponent.is_empty()
            || opponent.parse::<Baseline>().is_ok()
            || self.opponents.iter().any(|(name, _)| name == opponent)
    }

    /// Starts each engine once, so that a wrong command fails now and is not rated as a string of forfeits.
    pub fn check(&self, rules: &Rules, stop: &Stop) -> Result<()> {
        for (index, (name, engine)) in self.opponents.iter().enumerate() {
            if self.opponents[..index].iter().any(|(earlier, _)| earlier == name) {
                let why = format!("two engines are called {name}; name them NAME=...");
                return Err(ConfigError::new("--opponent", why).into());
            }
            engine.check(name, rules, &|| stop.is_set())?;
        }
        Ok(())
    }
}
