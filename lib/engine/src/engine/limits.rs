//! The limits of one search, and the flags that set them.

use std::time::Duration;

use spar_search::GameKind;

use super::Tuning;

/// The most simulations that one move may have.
pub const MAX_SIMULATIONS: u32 = 2_000_000;
/// Holds [`MAX_SIMULATIONS`] of Reversi, at about 300 bytes each, or 180,000 of 15x15 Gomoku.
pub(crate) const DEFAULT_TREE_MB: u32 = 1000;

/// The limits of the search for one move. It ends at whichever comes first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SearchLimits {
    /// Visits of the root, counting those kept from the move before. With 0 the network alone chooses.
    pub simulations: u32,
    /// Wall-clock time, the solver's included.
    pub time: Option<Duration>,
    /// Whether the endgame solver may be used.
    pub solver: bool,
    /// The most that the search's tree may take, in MB.
    pub tree_mb: u32,
    /// Overrides of the game's settings for the search.
    pub tuning: Tuning,
}

impl SearchLimits {
    /// A number of simulations, with no time limit.
    pub const fn counted(simulations: u32, solver: bool) -> Self {
        Self { simulations, time: None, solver, tree_mb: DEFAULT_TREE_MB, tuning: Tuning::NONE }
    }

    /// Adds a time limit.
    pub const fn within(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    pub(crate) fn max_tree_bytes(&self) -> usize {
        self.tree_mb as usize * 1_000_000
    }
}

/// The flags that limit a search.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::Args)]
pub struct SearchLimitArgs {
    /// Search simulations for each move; with 0, the network's policy alone chooses [default: 400]
    #[arg(long, value_name = "N", value_parser = parse_simulations)]
    pub sims: Option<u32>,
    /// Search each move for this long instead of for a number of simulations, such as 100ms
    #[arg(long, value_name = "DURATION", value_parser = parse_move_time, conflicts_with = "sims")]
    pub move_time: Option<Duration>,
    /// Turn off the exact endgame solver
    #[arg(long)]
    pub no_solver: bool,
    /// Memory limit of the search tree, in MB; a search that reaches it ends early [default: 1000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64_000))]
    pub tree_mb: Option<u32>,
    /// Overrides of the game's settings for the search.
    #[command(flatten)]
    pub tuning: Tuning,
}

pub(crate) fn parse_simulations(text: &str) -> Result<u32, String> {
    match text.parse() {
        Ok(count) if count <= MAX_SIMULATIONS => Ok(count),
        _ => Err(format!("expected 0 to {MAX_SIMULATIONS} simulations")),
    }
}

pub(crate) fn parse_move_time(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_millis(1)..=Duration::from_secs(86_400);
    match humantime::parse_duration(text) {
        Ok(time) if allowed.contains(&time) => Ok(time),
        _ => Err("expected a time from 1ms to 24h, with its unit".into()),
    }
}

impl SearchLimitArgs {
    /// Whether `--sims` or `--move-time` is given.
    pub fn has_budget(&self) -> bool {
        self.sims.is_some() || self.move_time.is_some()
    }

    /// These flags, with any that are not given taken from `fallback`.
    pub fn or(self, fallback: Self) -> Self {
        Self {
            no_solver: self.no_solver || fallback.no_solver,
            tree_mb: self.tree_mb.or(fallback.tree_mb),
            tuning: self.tuning.or(fallback.tuning),
            ..if self.has_budget() { self } else { fallback }
        }
    }

    /// The limits that the flags ask for.
    pub fn limits(&self) -> SearchLimits {
        match self.move_time {
            Some(time) => self.timed(time),
            None => self.counted(self.sims.unwrap_or(400)),
        }
    }

    /// The limits of a move to which a game clock allots `time`. `--sims` and `--move-time` are ignored.
    pub fn timed(&self, time: Duration) -> SearchLimits {
        self.counted(MAX_SIMULATIONS).within(time)
    }

    fn counted(&self, simulations: u32) -> SearchLimits {
        SearchLimits {
            simulations,
            time: None,
            solver: !self.no_solver,
            tree_mb: self.tree_mb.unwrap_or(DEFAULT_TREE_MB),
            tuning: self.tuning,
        }
    }

    /// Warns if `--sims` is likely to need more memory than `--tree-mb` allows.
    pub fn warn_if_tree_is_too_small(&self, game: &GameKind) {
        let Some(simulations) = self.sims else { return };
        let needed_mb = game.estimate_tree_bytes(simulations) / 1_000_000;
        let allowed_mb = self.limits().tree_mb;
        if needed_mb > allowed_mb.into() {
            tracing::warn!(
                "{simulations} simulations of {} take about {needed_mb} MB, so searches will end early, at \
                 {allowed_mb} MB; raise --tree-mb to have them all",
                game.rules.name
            );
        }
    }
}
