//! The ways in which a game can break its contract.

use std::mem;

use spar_encoding::MalformedBatch;

use super::general::GeneralFault;
use crate::{
    Action, Symmetry,
    general::contract::{self, Breach},
    panic_message,
};

/// What is wrong, with a message that says what to do about it.
#[derive(Debug, thiserror::Error)]
pub(super) enum FaultKind {
    #[error("it panics: {0}")]
    Panic(String),
    #[error(transparent)]
    Breach(Breach),
    #[error(transparent)]
    General(#[from] GeneralFault),
    #[error("{0}")]
    Setup(String),
    #[error("NAME must be lower-case letters, digits, _ and -")]
    BadName,
    #[error("the geometry is beyond spar's limits")]
    UnsupportedGeometry,
    #[error("the first symmetry is not the identity")]
    IdentityNotFirst,
    #[error("a symmetry needs a square board")]
    SymmetryDoesNotFit,
    #[error("the game is over before it starts")]
    OverAtStart,
    #[error(
        "a position comes round again, so the game may never end; count moves or repetitions in the position"
    )]
    Repetition,
    #[error("the game outlasts MAX_MOVES, and may never end; mend outcome, or raise it")]
    TooLong,
    #[error("legal actions must run out just as the game ends")]
    ActionsDisagreeWithOutcome,
    #[error("the legal actions do not ascend")]
    UnsortedActions,
    #[error("an action is out of range")]
    ActionOutOfRange,
    #[error("two legal actions share a name")]
    DuplicateActionName,
    #[error(
        "an action's name does not suit game files: {0:?}; use lower-case letters, digits and inner hyphens"
    )]
    UnwritableActionName(String),
    #[error("the heuristic is beyond ±100,000")]
    HeuristicOutOfRange,
    #[error(transparent)]
    MalformedEncoding(MalformedBatch),
    #[error("a footprint is off the board")]
    FootprintOffBoard,
    #[error(
        "a symmetry is wrong: {0} under {1:?}; mend transformed or transform_action, or drop it from SYMMETRIES"
    )]
    WrongSymmetry(&'static str, Symmetry),
    #[error(
        "the planes omit part of the state: they are the same as after [{twin}], where the moves or their results \
         differ; add a plane for what differs, from the side of the player to move"
    )]
    IncompletePlanes { twin: String },
    #[error(
        "the result seems to be from the wrong side: {pattern} in all {games} decisive random games; have outcome name \
         the winner, whoever is to move, or set ONE_SIDED_RANDOM_PLAY if this is meant"
    )]
    ResultFromWrongSide { pattern: &'static str, games: usize },
}

impl FaultKind {
    /// This fault, as shown by the position after these actions.
    pub fn after(self, line: &[Action]) -> Fault {
        Fault { kind: self, line: line.to_vec() }
    }
}

/// What is wrong, and the actions from the start that show it.
pub(super) struct Fault {
    pub kind: FaultKind,
    pub line: Vec<Action>,
}

impl Fault {
    pub fn is_same_kind(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (FaultKind::Breach(one), FaultKind::Breach(other)) => one.rule == other.rule,
            (FaultKind::General(one), FaultKind::General(other)) => {
                mem::discriminant(one) == mem::discriminant(other)
            }
            (one, other) => mem::discriminant(one) == mem::discriminant(other),
        }
    }
}

/// Runs some of a game's code, and turns a panic into a fault.
pub(super) fn catch_panic<T>(run: impl FnOnce() -> Result<T, FaultKind>) -> Result<T, FaultKind> {
    contract::catch(run).unwrap_or_else(|cause| {
        Err(match cause.downcast::<Breach>() {
            Ok(breach) => FaultKind::Breach(*breach),
            Err(cause) => FaultKind::Panic(panic_message(&*cause).to_owned()),
        })
    })
}
