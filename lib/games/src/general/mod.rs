//! The wider public trait: games with chance, with one to eight players, with scores, or with no board.

mod adapter;
pub(crate) mod contract;
mod history;
mod observation;
mod options;
mod score_scale;
mod setup;

use std::{
    fmt::{Debug, Display},
    hash::Hash,
};

pub use adapter::{GeneralDefinition, GeneralState};
pub use contract::BROKEN_CONTRACT;
pub use history::History;
pub use observation::Observation;
pub use options::{Options, SetupError};
pub use setup::Setup;
pub use spar_encoding::{game_flag, is_in_python, option_differences, split_options};

use crate::{Footprint, Picture, Symmetry, Turn};

/// What `parse_position` says of any text, unless a game implements it.
const NO_NOTATION: &str = "this game has no notation for positions";

/// A position of a game for one to eight players, with or without chance, in which nothing is hidden.
///
/// Seats, actions and chance's outcomes are numbered from 0. Outcomes are numbered apart from actions, and are below
/// 65,536. A move that has several parts is several actions by the same seat. `Display` shows the position to people.
///
/// All randomness belongs in chance nodes: [`play`](Self::play) must give the same position every time. Check an
/// implementation with [`conformance::check_general`](crate::conformance::check_general).
pub trait GeneralGame: Clone + Eq + Hash + Debug + Display + Send + Sync + 'static {
    /// The name in `--game`, in configs and in model files: lower-case letters, digits, `_` and `-`.
    const NAME: &'static str;

    /// The starting position and the facts of the game, under the options of one run.
    fn setup(options: &mut Options) -> Result<Setup<Self>, SetupError>;

    /// Who acts next.
    fn turn(&self) -> Turn;

    /// What the seat to move may do: at least one action, in any order. A `Vec` will do.
    fn legal_actions(&self) -> impl IntoIterator<Item = usize>;

    /// The legal actions that are worth a thought, if that is not all of them: at least one, in any order.
    ///
    /// The network, the search and the baselines choose only among these. People, files and outside engines may play
    /// any legal action.
    fn candidate_actions(&self) -> impl IntoIterator<Item = usize> {
        self.legal_actions()
    }

    /// What chance may do on its turn, in any order, with probabilities that sum to one.
    fn chance_outcomes(&self) -> impl IntoIterator<Item = (usize, f32)> {
        []
    }

    /// Plays a legal action, or on chance's turn one of its outcomes.
    fn play(&mut self, action: usize);

    /// What each seat has earned, once the game is over. With [`Setup::with_points`] it is asked in every position,
    /// for what each seat has earned so far.
    fn returns(&self) -> Vec<f32>;

    /// Writes the network's inputs, from the side of the seat to move. They start at zero.
    ///
    /// The network gives a value for the mover, and then for the seats after it. So describe the seats in that order.
    fn observe(&self, observation: &mut Observation<'_>);

    /// Where [`observe`](Self::observe) puts each square, in a game that turns the board towards the seat to move.
    ///
    /// Actions are then numbered as that seat sees the board too. Every other method takes the squares as they are.
    fn view(&self) -> Symmetry {
        Symmetry::IDENTITY
    }

    /// On chance's turn, a seat from whose side [`observe`](Self::observe) can describe this position too.
    ///
    /// The network then learns to value such *afterstates*, and the search can compare moves without first averaging
    /// over the luck that follows them. The observation must show that it is chance's turn.
    fn afterstate_seat(&self) -> Option<usize> {
        None
    }

    /// The returns of a game that reaches its cap on moves unfinished. With `None`, they are the points so far, or else
    /// the nearest to 0 that the range allows.
    fn adjudicate(&self) -> Option<Vec<f32>> {
        None
    }

    /// The same position with the game still open, if people may play on although it is over or at its cap, as after a
    /// draw that nobody has claimed. Files and engines use it. Self-play and matches never do.
    fn resumed(&self) -> Option<Self> {
        None
    }

    /// What people call a legal action or outcome here, in lower-case letters, digits and inner hyphens. With `None`,
    /// an action on the board is named after its square, and any other by its number.
    fn action_name(&self, _action: usize) -> Option<String> {
        None
    }

    /// Reads a position of the same game under the same options, for the option `start` and for engines. It is called
    /// on the usual starting position. The text has no commas or slashes.
    fn parse_position(&self, _text: &str) -> Result<Self, String> {
        Err(NO_NOTATION.into())
    }

    /// This position as [`parse_position`](Self::parse_position) reads it, without its history.
    fn position_text(&self) -> Option<String> {
        None
    }

    /// Another start for a training game, as [`parse_position`](Self::parse_position) reads it. It is called on the run's
    /// starting position with a random number, and `None` keeps that position. Go varies its komi in this way.
    fn training_start(&self, _seed: u64) -> Option<String> {
        None
    }

    /// Which seat holds a square of the board.
    fn owner(&self, _square: usize) -> Option<usize> {
        None
    }

    /// For which seat a square counts, if the game ends here. The network learns to predict this for the end of the game.
    fn territory(&self, square: usize) -> Option<usize> {
        self.owner(square)
    }

    /// By how much the first of two seats wins, if the game ends here. With [`Setup::with_margin`], the network learns to
    /// predict this for the end of the game.
    fn margin(&self) -> Option<f32> {
        None
    }

    /// A cheap guess at each seat's final return, for the `greedy` and `alphabeta` baselines. Learning never sees it.
    fn heuristic(&self) -> Option<Vec<f32>> {
        None
    }

    /// This position seen through one of the symmetries in [`Setup::with_symmetries`].
    fn transformed(&self, _symmetry: Symmetry) -> Self {
        self.clone()
    }

    /// An action seen through a symmetry. With `None`, an action on the board moves with its square, and any other
    /// stays as it is.
    fn transform_action(_action: usize, _symmetry: Symmetry) -> Option<usize> {
        None
    }

    /// How the dashboard draws this position. With `None`, it shows the pieces that [`owner`](Self::owner) gives, or
    /// else the position's text.
    fn picture(&self) -> Option<Picture> {
        None
    }

    /// Where a legal action lies in the picture. With `None`, an action on the board lies on its square, and any other
    /// is offered as a button. The arrow keys press buttons that are named `up`, `down`, `left` and `right`.
    fn footprint(&self, _action: usize) -> Option<Footprint> {
        None
    }
}
