//! What spar needs to know about a game.

use std::{fmt::Debug, hash::Hash};

use spar_encoding::Geometry;

use crate::{
    Action, Footprint, Look, Outcome, Player, Solver, Symmetry,
    action::{default_action_name, default_footprint, default_transform_action},
    notation::{Notation, PlainNotation},
};

/// A position of a two-player, zero-sum game with no chance and nothing hidden.
///
/// Turns need not alternate. A forced pass is no action: [`play`](Self::play) skips it, and the same player
/// is then to move again. Check an implementation with [`conformance::check`](crate::conformance::check).
pub trait Game: Clone + Eq + Hash + Debug + Send + Sync + 'static {
    /// The name in `--game`, in configs and in model files: lower-case letters, digits, `_` and `-`.
    const NAME: &'static str;
    /// Games of one family differ only in their board, so that a model of one can be the start of another.
    const FAMILY: &'static str = Self::NAME;
    /// The board, the input planes and the action space.
    const GEOMETRY: Geometry;
    /// No game lasts more moves than this.
    const MAX_MOVES: usize;
    /// The symmetries of the rules, the identity first.
    const SYMMETRIES: &'static [Symmetry] = &[Symmetry::IDENTITY];
    /// The conformance check suspects a swapped result if random games are always lost by the last mover, by the side
    /// with more pieces, or by the same player. Set this if the game really is like that.
    const ONE_SIDED_RANDOM_PLAY: bool = false;
    /// Its own default settings, as TOML with up to three tables: `[all]`, `[cpu]` and `[gpu]`.
    const DEFAULTS: &'static str = "";
    /// How the dashboard draws it.
    const LOOK: Look = Look::STONES;
    /// How its games and positions are written in files. The default reads and writes transcripts, PGN and CSV.
    const NOTATION: &'static dyn Notation = &PlainNotation;

    /// The starting position.
    fn start() -> Self;

    /// Whose turn it is. Once the game is over, either player will do.
    fn to_move(&self) -> Player;

    /// The result, once the game is over.
    fn outcome(&self) -> Option<Outcome>;

    /// The legal actions in ascending order: at least one until the game is over, and then none.
    fn legal_actions(&self) -> impl Iterator<Item = Action>;

    /// Plays a legal action.
    fn play(&mut self, action: Action);

    /// Sets the bits of the zeroed input planes, `[planes, plane_words]`, from the side of the player to move.
    fn write_planes(&self, planes: &mut [u64]);

    /// Whose piece is on a square. The network learns to predict this for the end of the game.
    fn owner(&self, square: usize) -> Option<Player>;

    /// This position seen through one of [`SYMMETRIES`](Self::SYMMETRIES).
    fn transformed(&self, _symmetry: Symmetry) -> Self {
        self.clone()
    }

    /// An action seen through a symmetry. Override it if an action's plane stands for a direction.
    fn transform_action(action: Action, symmetry: Symmetry) -> Action {
        default_transform_action(action, symmetry, Self::GEOMETRY)
    }

    /// What people call a legal action here, in lower-case letters, digits and inner hyphens. By default that is
    /// `c4` on the first action plane, `c4-1` on the next, and `extra0` for the first action off the board.
    fn action_name(&self, action: Action) -> String {
        default_action_name(action, Self::GEOMETRY)
    }

    /// Where a legal action lies on the board. Override it if a move takes a piece from one square to another.
    fn footprint(&self, action: Action) -> Footprint {
        default_footprint(action, Self::GEOMETRY)
    }

    /// The pieces of the player to move, minus the opponent's.
    fn material(&self) -> i32 {
        let owners = (0..Self::GEOMETRY.squares()).filter_map(|square| self.owner(square));
        owners.map(|owner| if owner == self.to_move() { 1 } else { -1 }).sum()
    }

    /// A cheap evaluation for the player to move, within ±100,000. The alpha-beta baselines play by it,
    /// and they anchor the ratings, so changing it changes what every rating means. Learning never sees it.
    fn heuristic(&self) -> i32 {
        self.material()
    }

    /// An exact solver, if the game has one. Self-play, the engine, exams and `spar solve` use it.
    fn solver() -> Option<Box<dyn Solver>> {
        None
    }
}
