//! Values that follow from the settings, and that several roles must work out alike.

use crate::{Config, Gumbel, Limits, Replay};

impl Replay {
    /// The size of the replay window, in positions, once the run has stored `run_positions`.
    pub fn window(&self, run_positions: u64) -> u64 {
        let share = (run_positions as f64 * self.window_share) as u64;
        share.clamp(self.min_positions, self.max_positions).min(run_positions)
    }

    /// The share of the search's value in the targets of the run's `game`th game.
    pub fn value_blend_of(&self, game: u64) -> f32 {
        let warmed_up =
            if game < self.blend_warmup_games { game as f64 / self.blend_warmup_games as f64 } else { 1.0 };
        (self.value_blend * warmed_up) as f32
    }

    /// The value of a game that is won by this margin, or lost by it if it is negative.
    pub fn value_of_margin(&self, margin: f32) -> f32 {
        let share = self.margin_share as f32;
        let result = if margin == 0.0 { 0.0 } else { margin.signum() };
        (1.0 - share) * result + share * (margin / self.typical_margin as f32).tanh()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_blend_rises_over_its_warmup_and_then_holds() {
        let replay = Replay { value_blend: 0.5, blend_warmup_games: 100, ..Replay::default() };
        assert_eq!([0, 50, 100, 1000].map(|game| replay.value_blend_of(game)), [0.0, 0.25, 0.5, 0.5]);
        assert_eq!(Replay { blend_warmup_games: 0, ..replay }.value_blend_of(0), 0.5);
    }
}
