//! What a run needs memory for, whichever process holds it.

use spar_config::Config;
use spar_games::Rules;
use spar_model::Shape;
use spar_search::GameKind;

/// One edge of a search tree.
pub(super) const EDGE_BYTES: f64 = 24.0;
/// A replay window that would have to be smaller than this is not worth training on.
const LEAST_WINDOW_BYTES: f64 = 32e6;

/// The quantities that decide a run's memory at one moment: its config, its game, and the sizes that grow.
#[derive(Clone, Copy, Debug)]
pub struct Demand<'a> {
    pub(super) config: &'a Config,
    pub(super) rules: Rules,
    /// One node of a search tree, with its edges.
    pub(super) node_bytes: f64,
    pub(super) shape: Shape,
    /// Whether the run has this network already, so that no setting can shrink it.
    pub(super) is_stored: bool,
    /// The positions in the replay window.
    pub(super) window: u64,
    /// Self-play's simulations per move.
    pub(super) simulations: u32,
}

impl<'a> Demand<'a> {
    /// What must fit for the run to start. `stored` is its network, if it has one already.
    pub fn new(config: &'a Config, game: &GameKind, stored: Option<Shape>) -> Self {
        let shape = stored.unwrap_or_else(|| config.shape(game.rules.geometry));
        let node_bytes = game.estimate_tree_bytes(0) as f64;
        Self {
            config,
            rules: game.rules,
            node_bytes,
            shape,
            is_stored: stored.is_some(),
            window: 0,
            simulations: 0,
        }
        .under(config)
    }

    pub(super) fn with_shape(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    /// The same run at another point of its life.
    pub(super) fn at(self, shape: Shape, window: u64, simulations: u32) -> Self {
        Self { shape, window, simulations, ..self }
    }

    /// The same game and network under another config.
    pub(super) fn under<'b>(self, config: &'b Config) -> Demand<'b> {
        let least_window = (LEAST_WINDOW_BYTES / self.stored_position_bytes()) as u64;
        Demand {
            config,
            rules: self.rules,
            node_bytes: self.node_bytes,
            shape: self.shape,
            is_stored: self.is_stored,
            window: least_window.min(config.replay.max_positions),
            simulations: config.selfplay.simulations,
        }
    }

    /// A policy has four bytes for each legal move.
    pub(super) fn policy_bytes(&self) -> f64 {
        4.0 * self.node_bytes / EDGE_BYTES
    }

    pub(super) fn encoded_position_bytes(&self) -> f64 {
        8.0 * self.rules.geometry.position_words() as f64
    }

    pub(super) fn stored_position_bytes(&self) -> f64 {
        let values = 4.0 * self.rules.geometry.values() as f64;
        let sample = self.encoded_position_bytes() + values + 20.0;
        // With chance, the afterstate that follows a move is a sample too. It has no policy.
        let afterstate = if self.rules.has_chance { sample } else { 0.0 };
        sample + self.policy_bytes() + afterstate
    }

    pub(super) fn game_record_bytes(&self) -> f64 {
        // Few games come near the longest that the rules allow.
        let moves = self.rules.max_moves.min(100) as f64;
        moves * (64.0 + self.policy_bytes())
    }
}
