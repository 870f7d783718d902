//! A game's default settings, for a CPU or for a GPU.
//!
//! Each of these overrides the one before: the base defaults in `settings.rs`; `defaults/gpu.toml`, on a GPU;
//! `defaults/other.toml`; what follows from the rules; `defaults/mlp.toml`, for an MLP; on a CPU, what `fit.rs` chooses;
//! the game's own `Game::DEFAULTS`; and `defaults/module.toml`, for a user's module.

use spar_games::Rules;
use spar_search::Baseline;

use crate::{Architecture, ConfigError, EngineSettings, Source, engine, source::Assignment};

const GPU_DEFAULTS: &str = include_str!("../defaults/gpu.toml");
const ANY_GAME_DEFAULTS: &str = include_str!("../defaults/other.toml");
const MLP_DEFAULTS: &str = include_str!("../defaults/mlp.toml");
const MODULE_DEFAULTS: &str = include_str!("../defaults/module.toml");

/// The kind of machine that a new run's defaults are chosen for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hardware {
    /// A few CPU cores.
    Cpu,
    /// A CUDA device.
    Gpu,
}

/// Two layers of defaults.
pub(crate) struct Defaults {
    /// Those for any game. Some may be replaced by what is fitted to the game and to the time.
    pub general: Source,
    /// Those that the game, or a module, insists on.
    pub own: Source,
}

/// What to lay over the base defaults, for the architecture that the user has `chosen`, if any.
pub(crate) fn defaults(
    rules: &Rules,
    hardware: Hardware,
    chosen: Option<Architecture>,
) -> Result<Defaults, ConfigError> {
    let mut own = for_hardware("Game::DEFAULTS", rules.defaults, hardware)?;
    // The engine's settings are no part of a run's config, but an error in them is best found before it trains.
    EngineSettings::of(rules)?;
    own.0.retain(|assignment| !assignment.key.starts_with(engine::PREFIX));
    let by_geometry = if rules.geometry.has_board() { Architecture::ResNet } else { Architecture::Mlp };
    let usual = own.architecture().unwrap_or(by_geometry);
    let architecture = chosen.unwrap_or(usual);
    // The sizes that a game chose for one architecture would not suit the other.
    if architecture != usual {
        own.0.retain(|assignment| !assignment.key.starts_with("network."));
    }

    let mut source = match hardware {
        Hardware::Cpu => Source::default(),
        Hardware::Gpu => Source::text("defaults", GPU_DEFAULTS)?,
    };
    source = source.then(&for_hardware("defaults", ANY_GAME_DEFAULTS, hardware)?);
    source = source.then(&from_rules(rules));
    if architecture == Architecture::Mlp {
        source = source.then(&for_hardware("defaults", MLP_DEFAULTS, hardware)?);
    }
    if architecture == Architecture::Module {
        own = own.then(&for_hardware("defaults", MODULE_DEFAULTS, hardware)?);
    }
    Ok(Defaults { general: source, own })
}

/// What a game's rules decide about its openings, its search and its ladder.
fn from_rules(rules: &Rules) -> Source {
    let mut source = Source::default();
    if spar_search::has_heuristic(rules) {
        let searches = spar_search::alpha_beta_depths(rules).into_iter().map(Baseline::AlphaBeta);
        let baselines = [Baseline::Random, Baseline::Greedy].into_iter().chain(searches);
        source.assign(
            "defaults",
            "ladder.baselines",
            Vec::from_iter(baselines.map(|baseline| baseline.to_string())),
        );
    }
    // Chance makes games differ, and random moves would only lower everybody's returns.
    if rules.has_chance {
        source.assign("defaults", "gate.opening_moves", 0);
        source.assign("defaults", "selfplay.opening_moves", 0);
        source.assign("defaults", "selfplay.surprise_share", 0.0);
        // Moves differ little beside the luck, so a policy that has grown sharp would no longer be overruled.
        source.assign("defaults", "gumbel.prior_temperature", 2.0);
    }
    source
}

/// The settings that apply, of TOML with up to three tables: `[all]`, `[cpu]` and `[gpu]`. Errors call it `name`.
pub(crate) fn for_hardware(name: &str, text: &str, hardware: Hardware) -> Result<Source, ConfigError> {
    let own_table = match hardware {
        Hardware::Cpu => "cpu.",
        Hardware::Gpu => "gpu.",
    };
    let mut source = Source::default();
    for assignment in Source::text(name, text)?.0 {
        if let Some(key) = assignment.key.strip_prefix(own_table).or(assignment.key.strip_prefix("all.")) {
            source.0.push(Assignment { key: key.to_owned(), ..assignment });
        }
    }
    Ok(source)
}
