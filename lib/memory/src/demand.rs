//! What a run needs memory for, whichever process holds it.

use spar_config::Config;
use spar_games::Rules;
use spar_model::Shape;
use spar_search::{GameKind, GameProfile};

/// One edge of a search tree.
pub(super) const EDGE_BYTES: f64 = 24.0;
/// A replay window that would have to be smaller than this is not worth training on.
const LEAST_WINDOW_BYTES: f64 = 32e6;
/// How many times as long as a random game a trained player's may be.
const LENGTH_FACTOR: f64 = 4.0;
/// The same where scores have no bound, so that skill prolongs the game. In 2048 it is about 20.
const UNBOUNDED_LENGTH_FACTOR: f64 = 32.0;
/// One move of a record in memory, without its policy.
const MOVE_BYTES: f64 = 64.0;

/// The quantities that decide a run's memory at one moment: its config, its game, and the sizes that grow.
#[derive(Clone, Copy, Debug)]
pub struct Demand<'a> {
    pub(super) config: &'a Config,
    pub(super) rules: Rules,
    profile: GameProfile,
    /// What one simulation adds to a search tree.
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
        let profile = game.profile();
        let node_bytes = game.bytes_per_simulation(&profile) as f64;
        Self {
            config,
            rules: game.rules,
            profile,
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
            profile: self.profile,
            node_bytes: self.node_bytes,
            shape: self.shape,
            is_stored: self.is_stored,
            window: least_window.min(config.replay.max_positions),
            simulations: config.selfplay.simulations,
        }
    }

    /// A policy has four bytes for each legal move.
    pub(super) fn policy_bytes(&self) -> f64 {
        // A `Game`'s node is little more than its edges. A general game's simulation may add wide chance nodes too.
        if self.rules.is_general {
            4.0 * self.profile.branching as f64
        } else {
            4.0 * self.node_bytes / EDGE_BYTES
        }
    }

    pub(super) fn encoded_position_bytes(&self) -> f64 {
        8.0 * self.rules.geometry.position_words() as f64
    }

    pub(super) fn stored_position_bytes(&self) -> f64 {
        let values = 4.0 * self.rules.geometry.values() as f64;
        // In a sparse action space, the policy lists the legal actions in place of a mask.
        let geometry = self.rules.geometry;
        let words = if geometry.is_sparse() { geometry.input_words() } else { geometry.position_words() };
        let sample = 8.0 * words as f64 + values + 20.0;
        // Afterstates are samples in the window, without a policy, but they do not count as its positions. Their number
        // is rounded up, since a trained player may take more chances than a random one.
        sample + self.policy_bytes() + self.profile.afterstates.ceil() * sample
    }

    pub(super) fn game_record_bytes(&self) -> f64 {
        if !self.rules.is_general {
            // Few games come near the longest that the rules allow.
            let moves = self.rules.max_moves.min(100) as f64;
            return moves * (MOVE_BYTES + self.policy_bytes());
        }
        let GameProfile { moves, decisions, .. } = self.profile;
        let is_bounded = self.rules.geometry.returns.bounds().is_some();
        let by_skill = if is_bounded { LENGTH_FACTOR } else { UNBOUNDED_LENGTH_FACTOR };
        let factor = by_skill.min(self.rules.max_moves as f64 / moves);
        factor * (moves * MOVE_BYTES + decisions * self.policy_bytes())
    }
}

#[cfg(test)]
mod tests {
    use std::fmt;

    use spar_games::{GeneralGame, Geometry, Observation, Options, Setup, SetupError, Turn};
    use spar_search::Registry;

    use super::*;

    /// A deal, and then turns in which one of four actions is followed by dice, which are rolled one at a time.
    #[derive(Clone, Debug, PartialEq, Eq, Hash)]
    struct Puzzle {
        deals: usize,
        dice: usize,
        turns: usize,
        moves: usize,
    }

    impl fmt::Display for Puzzle {
        fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(formatter, "{self:?}")
        }
    }

    impl GeneralGame for Puzzle {
        const NAME: &'static str = "puzzle";

        fn setup(options: &mut Options) -> Result<Setup<Self>, SetupError> {
            let start = Self {
                deals: options.get("deals", 1)?,
                dice: options.get("dice", 0)?,
                turns: options.get("turns", 10)?,
                moves: 0,
            };
            let length = 1 + start.turns * (1 + start.dice);
            let setup = Setup::new(start, 1, Geometry::flat(4).with_flags(1));
            Ok(setup.with_chance().with_returns(0.0, 1.0).with_max_moves(length))
        }

        fn turn(&self) -> Turn {
            match self.moves.checked_sub(1) {
                Some(moves) if moves == self.turns * (1 + self.dice) => Turn::Over,
                Some(moves) if moves % (1 + self.dice) == 0 => Turn::Seat(0),
                _ => Turn::Chance,
            }
        }

        fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
            0..4
        }

        fn chance_outcomes(&self) -> impl IntoIterator<Item = (usize, f32)> {
            let width = if self.moves == 0 { self.deals } else { 6 };
            (0..width).map(move |outcome| (outcome, 1.0 / width as f32))
        }

        fn play(&mut self, _: usize) {
            self.moves += 1;
        }

        fn returns(&self) -> Vec<f32> {
            vec![0.0]
        }

        fn observe(&self, _: &mut Observation<'_>) {}

        fn afterstate_seat(&self) -> Option<usize> {
            Some(0)
        }
    }

    /// The bytes of a simulation, of a position in the window, and of a game's record.
    fn sizes(game: &GameKind) -> [f64; 3] {
        let config = Config::default();
        let demand = Demand::new(&config, game, None);
        [demand.node_bytes, demand.stored_position_bytes(), demand.game_record_bytes()]
    }

    fn puzzle(options: &str) -> [f64; 3] {
        sizes(&GameKind::general::<Puzzle>(options).unwrap())
    }

    #[test]
    fn a_wide_deal_at_the_start_costs_nothing() {
        assert_eq!(puzzle("deals=10000"), puzzle("deals=1"));
        assert_eq!(puzzle("deals=10000,dice=1"), puzzle("deals=1,dice=1"));
    }

    #[test]
    fn each_die_adds_a_sample_to_the_window_and_only_the_first_adds_to_a_simulation() {
        let [none, one, five] = ["dice=0", "dice=1", "dice=5"].map(puzzle);
        assert!(none[0] + 6.0 * EDGE_BYTES < one[0] && one[0] == five[0]);
        assert!(none[1] < one[1]);
        assert_eq!(five[1] - none[1], 5.0 * (one[1] - none[1]));
    }

    #[test]
    fn a_record_has_room_for_a_long_game_and_for_a_trained_players() {
        assert_eq!(puzzle("turns=5000")[2], 5001.0 * MOVE_BYTES + 5000.0 * 16.0);
        let game = Registry::builtin().get("2048").unwrap();
        assert!(sizes(&game)[2] > 20.0 * game.profile().moves * MOVE_BYTES);
    }
}
