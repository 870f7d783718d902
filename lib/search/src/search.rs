//! The interface of a search, which is the same for every game.

use spar_encoding::{Batch, NetworkOutput};
use spar_games::{Action, Position, Returns};

use crate::{Gumbel, Proving, Puct};

/// How moves are selected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algorithm {
    /// Best with few simulations.
    Gumbel(Gumbel),
    /// Best with many, and can be stopped at any time.
    Puct(Puct),
}

/// The settings of one search.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// How many simulations to run after the root's own evaluation. With 0 the network alone chooses.
    pub simulations: u32,
    /// How each simulation selects its moves.
    pub algorithm: Algorithm,
}

/// What [`Search::next_leaf`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// It appended a position to the batch, which the network must evaluate.
    Leaf,
    /// It has no leaf yet. Answer those that are pending, if any, and call again.
    Waiting,
    /// It has made a move that a batched game has not computed yet. Advance other searches first, so that their moves
    /// are computed with this one, and call again.
    Deferred,
    /// All simulations are complete.
    Done,
}

/// What a search found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SearchResult<'a> {
    /// The move to play.
    pub action: Action,
    /// The value in -1..=1 for the player to move, under `policy`. It is on the network's scale.
    pub value: f32,
    /// Each seat's expected final return under `policy`, in the game's units.
    pub returns: Returns,
    /// How far `policy` lies from the network's prior: their Kullback-Leibler divergence, in nats.
    pub surprise: f32,
    /// The training target: every legal action, ascending, with its probability.
    pub policy: &'a [(Action, f32)],
}

/// The state of one move at the root.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RootMove {
    /// The move that these figures describe.
    pub action: Action,
    /// The network's probability for it, with any Dirichlet noise mixed in.
    pub prior: f32,
    /// Completed simulations through it.
    pub visits: u32,
    /// Its virtual loss: simulations through it that wait for the network.
    pub pending: u32,
    /// Its Q-value: the mean value for the player to move, once visited.
    pub value: Option<f32>,
}

/// A reusable search for one game. Once warm it allocates nothing, up to about a thousand simulations.
pub trait Search: Send {
    /// Begins a search, dropping the one before.
    ///
    /// # Panics
    /// If no seat is to move in the position, or it belongs to another game.
    fn start(&mut self, position: &Position, settings: Settings, seed: u64);

    /// Like [`start`](Self::start), but a PUCT search keeps what the one before it, with the same model and
    /// algorithm, has found below this position. Those visits count towards the simulations. In a game that is
    /// not [minimax](spar_games::Rules::is_minimax), only a tree with this very root is kept.
    fn resume(&mut self, position: &Position, settings: Settings, seed: u64);

    /// Sets how much the searches from now on do to prove results. At first they do nothing.
    fn set_proving(&mut self, proving: Proving);

    /// Offers `solve` some of the positions on the way to the last leaf that was answered, each with its visits. A position
    /// is offered whenever those have doubled. `solve` may give the result for the player to move: 1, 0 or -1.
    fn solve_visited(&mut self, solve: &mut dyn FnMut(&Position, u32) -> Option<i32>);

    /// The move that a PUCT search would play now at a temperature of 0, once the root is expanded.
    fn best_action(&self) -> Option<Action>;

    /// The result for the player to move at the root, once that is proven.
    fn proven_result(&self) -> Option<i32>;

    /// Keeps a search that has just [started](Self::start) to these moves at its root, unless none of them is a candidate.
    fn restrict_root(&mut self, actions: &[Action]);

    /// Selects the next leaf that needs the network. Several may be pending at once, and virtual loss keeps them apart.
    fn next_leaf(&mut self, batch: &mut Batch) -> Step;

    /// Expands the oldest pending leaf with the network's output, and backs its value up.
    ///
    /// # Panics
    /// If no leaf is pending.
    fn answer(&mut self, output: NetworkOutput<'_>);

    /// The result so far. The root must have been expanded.
    fn conclude(&mut self) -> SearchResult<'_>;

    /// The root's moves, ascending.
    fn root_moves(&self) -> Vec<RootMove>;

    /// A root move, and the most visited line after it.
    fn principal_variation(&self, first: Action) -> Vec<Action>;

    /// The memory that the tree takes now.
    fn tree_bytes(&self) -> usize;
}
