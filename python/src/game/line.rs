//! The moves that led to a position. They identify it, since Python's objects need not be comparable, and they are shown
//! when the rules fail.

use std::{
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    iter,
    sync::Arc,
};

use spar_games::Action;

/// A list of moves that shares all but its last with the line that it extends.
#[derive(Clone, Default)]
pub struct Line {
    last: Option<Arc<Link>>,
    length: u32,
    /// Of the origin and all the moves.
    hash: u64,
    /// Whether it begins at a position that the user has handed in, and not at the game's start.
    is_from_given_position: bool,
}

struct Link {
    action: Action,
    earlier: Option<Arc<Link>>,
}

impl Line {
    /// No moves yet, from a given position with this hash.
    pub fn from_given_position(hash: u64) -> Self {
        Self { hash, is_from_given_position: true, ..Self::default() }
    }

    #[inline]
    pub fn then(&self, action: Action) -> Self {
        Self {
            last: Some(Arc::new(Link { action, earlier: self.last.clone() })),
            length: self.length + 1,
            hash: BuildHasherDefault::<DefaultHasher>::default().hash_one((self.hash, action)),
            is_from_given_position: self.is_from_given_position,
        }
    }

    pub fn length(&self) -> usize {
        self.length as usize
    }

    /// Equal for equal lines, and for others only by a chance of 2^-64.
    pub fn key(&self) -> u64 {
        self.hash
    }

    pub fn moves(&self) -> Vec<u16> {
        let links = iter::successors(self.last.as_deref(), |link| link.earlier.as_deref());
        let mut moves = Vec::from_iter(links.map(|link| link.action.0));
        moves.reverse();
        moves
    }
}

/// A sentence that ends an error's message.
impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = if self.is_from_given_position { "the given position" } else { "the start" };
        if self.length == 0 {
            return write!(f, "It happened at {origin}.");
        }
        write!(f, "The moves that led to it from {origin}, as given to apply_action: {:?}", self.moves())
    }
}

/// A long game would overflow the stack if each link dropped the next.
impl Drop for Link {
    fn drop(&mut self) {
        let mut earlier = self.earlier.take();
        while let Some(mut link) = earlier.and_then(Arc::into_inner) {
            earlier = link.earlier.take();
        }
    }
}
