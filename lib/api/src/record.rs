//! The versioned encoding of a game's record, which the frames and a run's store share.
//!
//! [`GameRecord`] is the domain type, and may change freely. Its bytes may not: postcard is not self-describing, so one
//! more field would make every stored game unreadable. Each version is therefore a frozen struct of plain types. To
//! store or send something new, add a struct and a variant of [`RecordVersion`], and leave the older ones alone.

use serde::{Deserialize, Serialize};
use spar_games::{Action, GameRecord, MoveRecord, Outcome, Player, SearchRecord};

use crate::codec::{self, FrameError};

/// An encoding of a [`GameRecord`].
///
/// The bytes do not say which it is. A stored game's version follows from its `format` column, and that of a frame's
/// games from the request's [`ProtocolVersion`](crate::ProtocolVersion).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecordVersion {
    /// The moves, each with the value and policy of its search. Written since spar 0.1.0.
    V1,
    /// The same, followed by any other start and any adjudication.
    V2,
}

impl RecordVersion {
    /// The oldest version that can hold all of a record.
    pub fn needed_for(record: &GameRecord) -> Self {
        if record.start.is_none() && record.adjudication.is_none() { Self::V1 } else { Self::V2 }
    }

    /// One record in this version.
    pub fn encode(self, record: &GameRecord) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.append(record, &mut bytes);
        bytes
    }

    /// The inverse of [`encode`](Self::encode). Whether the game is legal is for [`GameRecord::replay`] to check.
    pub fn decode(self, mut bytes: &[u8]) -> Result<GameRecord, FrameError> {
        let record = self.take(&mut bytes)?;
        codec::expect_end(bytes)?;
        Ok(record)
    }

    pub(crate) fn append(self, record: &GameRecord, bytes: &mut Vec<u8>) {
        match self {
            Self::V1 => codec::append(&RecordV1::from(record), bytes),
            Self::V2 => codec::append(&RecordV2::from(record), bytes),
        }
    }

    /// Decodes the record at the start of `bytes`, and advances past it.
    pub(crate) fn take(self, bytes: &mut &[u8]) -> Result<GameRecord, FrameError> {
        match self {
            Self::V1 => codec::take::<RecordV1>(bytes).map(GameRecord::from),
            Self::V2 => codec::take::<RecordV2>(bytes).map(GameRecord::from),
        }
    }
}

/// Frozen: the types and the order of these fields, and of those within them, are the format.
#[derive(Serialize, Deserialize)]
struct RecordV1 {
    moves: Vec<MoveV1>,
}

#[derive(Serialize, Deserialize)]
struct MoveV1 {
    action: u16,
    search: Option<SearchV1>,
}

#[derive(Serialize, Deserialize)]
struct SearchV1 {
    /// The expected result for the player to move, times 32,767.
    value: i16,
    /// Actions in ascending order, each with its probability times 65,535.
    policy: Vec<(u16, u16)>,
}

impl From<&GameRecord> for RecordV1 {
    fn from(record: &GameRecord) -> Self {
        let search = |search: &SearchRecord| SearchV1 {
            value: search.fixed_point_value(),
            policy: search.weights().iter().map(|&(action, weight)| (action.0, weight)).collect(),
        };
        let frozen =
            |step: &MoveRecord| MoveV1 { action: step.action.0, search: step.search.as_ref().map(search) };
        Self { moves: record.moves.iter().map(frozen).collect() }
    }
}

impl From<RecordV1> for GameRecord {
    fn from(record: RecordV1) -> Self {
        let search = |search: SearchV1| {
            let policy = search.policy.into_iter().map(|(action, weight)| (Action(action), weight));
            SearchRecord::from_fixed_point(search.value, policy.collect())
        };
        let current =
            |step: MoveV1| MoveRecord { action: Action(step.action), search: step.search.map(search) };
        Self::from(Vec::from_iter(record.moves.into_iter().map(current)))
    }
}

/// Frozen, like [`RecordV1`].
#[derive(Serialize, Deserialize)]
struct RecordV2 {
    moves: RecordV1,
    start: Option<String>,
    adjudication: Option<OutcomeV2>,
}

#[derive(Serialize, Deserialize)]
enum OutcomeV2 {
    FirstWins,
    Draw,
    SecondWins,
}

impl From<&GameRecord> for RecordV2 {
    fn from(record: &GameRecord) -> Self {
        let adjudication = record.adjudication.map(|outcome| match outcome {
            Outcome::Win(Player::First) => OutcomeV2::FirstWins,
            Outcome::Draw => OutcomeV2::Draw,
            Outcome::Win(Player::Second) => OutcomeV2::SecondWins,
        });
        Self { moves: record.into(), start: record.start.clone(), adjudication }
    }
}

impl From<RecordV2> for GameRecord {
    fn from(record: RecordV2) -> Self {
        let adjudication = record.adjudication.map(|outcome| match outcome {
            OutcomeV2::FirstWins => Outcome::Win(Player::First),
            OutcomeV2::Draw => Outcome::Draw,
            OutcomeV2::SecondWins => Outcome::Win(Player::Second),
        });
        Self { start: record.start, adjudication, ..record.moves.into() }
    }
}
