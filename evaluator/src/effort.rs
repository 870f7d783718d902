//! How hard a model thinks, and the flags that say so.

use std::time::Duration;

use spar_search::GameKind;

/// The most simulations that one move may have.
pub const MAX_SIMULATIONS: u32 = 2_000_000;
/// Room for all of those in Reversi, at about 300 bytes each, and for 180,000 in 15x15 Gomoku.
pub(crate) const DEFAULT_TREE_MB: u32 = 1000;

/// How hard to think about a move. Whichever limit comes first ends it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effort {
    /// Visits of the root, counting those kept from the move before. With 0 the network alone chooses.
    pub simulations: u32,
    /// Wall time.
    pub time: Option<Duration>,
    /// Whether the exact solver may be used.
    pub solver: bool,
    /// The most that the search's tree may take, in MB.
    pub tree_mb: u32,
}

impl Effort {
    /// Thinks for so many simulations.
    pub const fn counted(simulations: u32, solver: bool) -> Self {
        Self { simulations, time: None, solver, tree_mb: DEFAULT_TREE_MB }
    }

    /// The same, but for no longer than this.
    pub const fn within(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    pub(crate) fn max_tree_bytes(&self) -> usize {
        self.tree_mb as usize * 1_000_000
    }
}

/// How hard a model thinks, as far as flags say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct EffortArgs {
    /// Simulations a move; with 0 the network alone chooses [default: 400]
    #[arg(long, value_name = "N", value_parser = parse_simulations)]
    pub sims: Option<u32>,
    /// Think for this long a move instead, such as 100ms
    #[arg(long, value_name = "DURATION", value_parser = parse_move_time, conflicts_with = "sims")]
    pub move_time: Option<Duration>,
    /// Never solve endgames exactly
    #[arg(long)]
    pub no_solver: bool,
    /// A search ends early once its tree takes this many MB [default: 1000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64_000))]
    pub tree_mb: Option<u32>,
}

pub(crate) fn parse_simulations(text: &str) -> Result<u32, String> {
    text.parse()
        .ok()
        .filter(|&count| count <= MAX_SIMULATIONS)
        .ok_or(format!("expected 0 to {MAX_SIMULATIONS} simulations"))
}

pub(crate) fn parse_move_time(text: &str) -> Result<Duration, String> {
    let sensible = |time: &Duration| (Duration::from_millis(1)..=Duration::from_secs(86_400)).contains(time);
    humantime::parse_duration(text)
        .ok()
        .filter(sensible)
        .ok_or("expected a time from 1ms to 24h, with its unit".into())
}

impl EffortArgs {
    /// Whether a budget is given.
    pub fn has_budget(&self) -> bool {
        self.sims.is_some() || self.move_time.is_some()
    }

    /// These flags, with what they leave open taken from `fallback`.
    pub fn or(self, fallback: Self) -> Self {
        Self {
            no_solver: self.no_solver || fallback.no_solver,
            tree_mb: self.tree_mb.or(fallback.tree_mb),
            ..if self.has_budget() { self } else { fallback }
        }
    }

    /// The effort that they ask for.
    pub fn effort(&self) -> Effort {
        match self.move_time {
            Some(time) => self.timed(time),
            None => self.counted(self.sims.unwrap_or(400)),
        }
    }

    /// The effort of a move that a clock gives this long, whatever budget they have.
    pub fn timed(&self, time: Duration) -> Effort {
        self.counted(MAX_SIMULATIONS).within(time)
    }

    fn counted(&self, simulations: u32) -> Effort {
        Effort {
            simulations,
            time: None,
            solver: !self.no_solver,
            tree_mb: self.tree_mb.unwrap_or(DEFAULT_TREE_MB),
        }
    }

    /// Warns if the simulations that they ask for are likely to outgrow the tree.
    pub fn warn_if_tree_is_too_small(&self, game: &GameKind) {
        let Some(simulations) = self.sims else { return };
        let needed_mb = game.estimate_tree_bytes(simulations) / 1_000_000;
        let allowed_mb = self.effort().tree_mb;
        if needed_mb > allowed_mb.into() {
            tracing::warn!(
                "{simulations} simulations of {} take about {needed_mb} MB, so searches will end early, at \
                 {allowed_mb} MB; raise --tree-mb to have them all",
                game.rules.name
            );
        }
    }
}
