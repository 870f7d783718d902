//! The faults that only a general game can have, or for which it needs other advice.

use crate::Symmetry;

/// What is wrong, with a message that says what to do about it.
#[derive(Debug, thiserror::Error)]
pub(in crate::conformance) enum GeneralFault {
    #[error(
        "randomness is hidden in the state: the start differs from one setup to the next; start from a fixed position, \
         and deal or shuffle at chance nodes, one outcome at a time"
    )]
    RandomStart,
    #[error(
        "randomness is hidden in a move: playing {0} twice gives different positions; have the move lead to a chance \
         node, and list what may happen in chance_outcomes"
    )]
    RandomMove(String),
    #[error(
        "randomness is hidden in {0}: it gives different answers for one position; leave every draw to a chance node, \
         and list all that may happen in chance_outcomes"
    )]
    RandomAnswer(&'static str),
    #[error(
        "randomness is hidden in the state: the text and the observation are the same as after [{alias}], but \
         {difference}; take any seed or shuffled deck out of the state, and draw each die or card at a chance node"
    )]
    HiddenState { alias: String, difference: String },
    #[error(
        "the observation omits part of the state: it is the same as after [{alias}], but {difference}; if the cause is a \
         seed or a shuffled deck, replace it with a chance node; if it is something that the players can see, observe it"
    )]
    IncompleteObservation { alias: String, difference: String },
    #[error(
        "an afterstate looks like a decision: the observation is the same as after [{alias}], and only one of the two \
         is chance's turn; set a flag on chance's turn, or have afterstate_seat give None"
    )]
    AfterstateLikeDecision { alias: String },
    #[error(
        "a symmetry is wrong: {0} under {1:?}; mend transformed or transform_action, or drop it from \
         Setup::with_symmetries"
    )]
    WrongSymmetry(&'static str, Symmetry),
    #[error("heuristic gives a guess in some positions and None in others; give one in all, or in none")]
    PartialHeuristic,
    #[error("candidate_actions gives action {0}, which legal_actions does not")]
    IllegalCandidate(usize),
    #[error("{method} gives {text:?}, which parse_position does not read back: {why}")]
    UnreadableText { method: &'static str, text: String, why: String },
    #[error("margin gives None for a finished game; give a number, or drop Setup::with_margin")]
    NoMargin,
    #[error("the picture has a piece of seat {0}, which does not exist")]
    PieceOfNoSeat(usize),
    #[error("the picture has notes for {0} seats, which is more than there are")]
    TooManySeatNotes(usize),
    #[error("the footprint of {action} names cell {cell}, and the picture or the board has {cells}")]
    FootprintOffPicture { action: String, cell: usize, cells: usize },
    #[error(
        "{cut_off} of {games} random games reach the cap of {cap} moves, where nothing tells good play from bad; check \
         that turn gives Turn::Over, raise Setup::with_max_moves, or score an unfinished game in adjudicate"
    )]
    MostlyCutOff { cut_off: usize, games: usize, cap: usize },
    #[error(
        "the returns seem to be for the wrong seats: {pattern} in all {games} decisive random games; have returns list \
         the seats from 0, whoever is to move, or add Setup::with_one_sided_random_play if this is meant"
    )]
    ReturnsForWrongSeats { pattern: &'static str, games: usize },
}
