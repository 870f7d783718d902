//! Values that follow from the settings, and that several roles must work out alike.

use crate::{Config, Gumbel, Limits, Replay};

impl Replay {
    /// The size of the replay window, in positions, once the run has stored `run_positions`.
    pub fn window(&self, run_positions: u64) -> u64 {
        let share = (run_positions as f64 * self.window_share) as u64;
        share.clamp(self.min_positions, self.max_positions).min(run_positions)
    }
}

impl Config {
    /// Gumbel search as configured, with this scale of noise at the root.
    pub fn gumbel_search(&self, noise: f32) -> spar_search::Gumbel {
        let Gumbel { root_moves, visit_offset, value_scale, prior_temperature } = self.gumbel;
        spar_search::Gumbel {
            root_moves,
            visit_offset: visit_offset as f32,
            value_scale: value_scale as f32,
            prior_temperature: prior_temperature as f32,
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

    /// The pairs of games over which `stop.score` must be reached.
    pub fn goal_pairs(&self) -> u32 {
        4 * self.ladder.pairs
    }
}
