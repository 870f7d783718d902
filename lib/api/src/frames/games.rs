//! Frames of games: uploads from self-play, imports from files, and pages for the optimizer.
//!
//! A frame is a postcard sequence: the number of games, and then each game's header followed by its record.

use serde::{Serialize, de::DeserializeOwned};
use spar_games::GameRecord;

use crate::{
    Generation, ProtocolVersion,
    codec::{self, FrameError},
};

/// The most bytes in one upload of games.
pub const MAX_UPLOAD_BYTES: usize = 2 << 20;

/// A game's record, with the fields that one route sends along with it.
pub trait FramedGame {
    /// Those fields as plain numbers, in their order on the wire. Changing this type changes the protocol.
    type Header: Serialize + DeserializeOwned;

    /// The header and the record.
    fn to_parts(&self) -> (Self::Header, &GameRecord);

    /// The inverse of [`to_parts`](Self::to_parts).
    fn from_parts(header: Self::Header, record: GameRecord) -> Self;
}

/// A self-play game, as `POST /workers/{id}/games` takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlayedGame {
    /// Unique within its worker, so that a repeated upload stores nothing twice.
    pub number: u32,
    /// The generation that played its last move.
    pub generation: Generation,
    /// The moves and their training targets.
    pub record: GameRecord,
}

impl FramedGame for PlayedGame {
    type Header = (u32, u32);

    fn to_parts(&self) -> (Self::Header, &GameRecord) {
        ((self.number, self.generation.0), &self.record)
    }

    fn from_parts((number, generation): Self::Header, record: GameRecord) -> Self {
        Self { number, generation: Generation(generation), record }
    }
}

/// A game from a file, as `POST /imports` takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImportedGame {
    /// How many games with the same moves came before it in its file. A game is stored once for each value, so a
    /// file keeps its own repeats, and importing it again adds nothing.
    pub copy: u32,
    /// The moves and their training targets.
    pub record: GameRecord,
}

impl FramedGame for ImportedGame {
    type Header = u32;

    fn to_parts(&self) -> (Self::Header, &GameRecord) {
        (self.copy, &self.record)
    }

    fn from_parts(copy: Self::Header, record: GameRecord) -> Self {
        Self { copy, record }
    }
}

/// A game of the run, as `GET /game-records` gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredGame {
    /// Its place among all the run's games, from 1.
    pub index: u64,
    /// The run's count of positions, up to and including this game's.
    pub position_end: u64,
    /// The generation that played it. An imported game has none.
    pub generation: Option<Generation>,
    /// The moves and their training targets.
    pub record: GameRecord,
}

impl FramedGame for StoredGame {
    type Header = (u64, u64, Option<u32>);

    fn to_parts(&self) -> (Self::Header, &GameRecord) {
        let generation = self.generation.map(|generation| generation.0);
        ((self.index, self.position_end, generation), &self.record)
    }

    fn from_parts((index, position_end, generation): Self::Header, record: GameRecord) -> Self {
        Self { index, position_end, generation: generation.map(Generation), record }
    }
}

/// The games of one request, and their frame.
pub struct Upload<'a, T> {
    /// The games as they were given, before any thinning.
    pub games: &'a [T],
    /// The request's body. It exceeds [`MAX_UPLOAD_BYTES`] only if a game does so with one entry in each policy.
    pub frame: Vec<u8>,
    /// If a game was too large for an upload of its own, how many entries each of its policies has kept.
    pub thinned_to: Option<usize>,
}

impl ProtocolVersion {
    /// One frame of games in this version.
    pub fn encode_games<T: FramedGame>(self, games: &[T]) -> Vec<u8> {
        let mut frame = Vec::new();
        codec::append(&games.len(), &mut frame);
        for game in games {
            let (header, record) = game.to_parts();
            codec::append(&header, &mut frame);
            self.record_version().append(record, &mut frame);
        }
        frame
    }

    /// The inverse of [`encode_games`](Self::encode_games).
    pub fn decode_games<T: FramedGame>(self, mut frame: &[u8]) -> Result<Vec<T>, FrameError> {
        let count: usize = codec::take(&mut frame)?;
        // The count is the sender's claim, so no memory is reserved for it.
        let mut games = Vec::new();
        for _ in 0..count {
            let header = codec::take(&mut frame)?;
            let record = self.record_version().take(&mut frame)?;
            games.push(T::from_parts(header, record));
        }
        codec::expect_end(frame)?;
        Ok(games)
    }

    /// Splits games into frames of at most [`MAX_UPLOAD_BYTES`], in order. A game that is too large by itself is thinned.
    pub fn encode_uploads<T: FramedGame>(self, games: &[T]) -> Vec<Upload<'_, T>> {
        let frame = self.encode_games(games);
        if frame.len() <= MAX_UPLOAD_BYTES {
            return vec![Upload { games, frame, thinned_to: None }];
        }
        if let [game] = games {
            let entries = self.most_entries_that_fit(game);
            return vec![Upload {
                games,
                frame: self.encode_thinned(game, entries),
                thinned_to: Some(entries),
            }];
        }
        games.chunks(games.len().div_ceil(2)).flat_map(|half| self.encode_uploads(half)).collect()
    }

    /// How many entries each policy may keep, if the game is to fit in an upload. It is at least one.
    fn most_entries_that_fit(self, game: &impl FramedGame) -> usize {
        let (_, record) = game.to_parts();
        let candidates = Vec::from_iter(1..=record.widest_policy());
        let fits = |&entries: &usize| self.encode_thinned(game, entries).len() <= MAX_UPLOAD_BYTES;
        candidates.partition_point(fits).max(1)
    }

    fn encode_thinned<T: FramedGame>(self, game: &T, entries: usize) -> Vec<u8> {
        let (header, record) = game.to_parts();
        self.encode_games(&[T::from_parts(header, record.thinned(entries))])
    }
}
