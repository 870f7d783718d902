//! The stones on a Go board: captures, liberties and area scoring.

use super::points::Points;
use crate::Symmetry;

/// The stones, from the side of one player.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Board<const N: usize, const W: usize> {
    pub own: Points<N, W>,
    pub other: Points<N, W>,
}

/// The stones of both colours, by the liberties of their chains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Liberties<const N: usize, const W: usize> {
    /// These are in atari.
    pub one: Points<N, W>,
    pub two: Points<N, W>,
    pub three: Points<N, W>,
}

impl<const N: usize, const W: usize> Board<N, W> {
    /// The same stones from the other side.
    #[inline]
    pub fn swapped(self) -> Self {
        Self { own: self.other, other: self.own }
    }

    #[inline]
    pub fn empty(self) -> Points<N, W> {
        Points::ALL - (self.own | self.other)
    }

    #[inline]
    pub fn liberties_of(self, chain: Points<N, W>) -> Points<N, W> {
        chain.neighbours() & self.empty()
    }

    /// The board after an own stone is put on an empty point and takes what it captures. It may be left with no liberty.
    #[inline]
    pub fn after(self, point: usize) -> Self {
        Self { own: self.own | Points::of(point), other: self.other - self.captures(point, self.other) }
    }

    /// Those of the other side's `chains` that an own stone on an empty point would capture.
    #[inline]
    pub fn captures(self, point: usize, chains: Points<N, W>) -> Points<N, W> {
        let stone = Points::of(point);
        let beside_empty = (self.empty() - stone).neighbours();
        let threatened = (stone.neighbours() & chains) - beside_empty;
        if threatened.is_empty() {
            return Points::NONE;
        }
        // The flood fill stops at stones that have a liberty, and whatever touches one of those survives.
        let enclosed = threatened.flood(chains - beside_empty);
        let survivors = (enclosed & (chains & beside_empty).neighbours()).flood(enclosed);
        enclosed - survivors
    }

    /// Whether some chain has no liberty, which no game can lead to.
    pub fn has_captured_stones(self) -> bool {
        let mut chains = self.own.components().chain(self.other.components());
        chains.any(|chain| self.liberties_of(chain).is_empty())
    }

    /// Sorts the chains that have a stone in `changed` afresh, and keeps what is `known` of the others.
    #[inline]
    pub fn liberties(self, known: Liberties<N, W>, changed: Points<N, W>) -> Liberties<N, W> {
        let empty = self.empty();
        let mut classes = [known.one, known.two, known.three].map(|stones| stones - empty);
        for stones in [self.own, self.other] {
            let mut unsorted = stones & changed;
            while let Some(point) = unsorted.first() {
                let chain = Points::of(point).flood(stones);
                unsorted -= chain;
                let count = (chain.neighbours() & empty).len();
                for (index, class) in classes.iter_mut().enumerate() {
                    *class = if count == index + 1 { *class | chain } else { *class - chain };
                }
            }
        }
        let [one, two, three] = classes;
        Liberties { one, two, three }
    }

    /// The empty points on which an own stone would not be suicide.
    #[inline]
    pub fn playable(self, liberties: Liberties<N, W>) -> Points<N, W> {
        let empty = self.empty();
        let helpers = empty | (self.own - liberties.one) | (self.other & liberties.one);
        empty & helpers.neighbours()
    }

    /// Those of some playable points on which an own stone would capture nothing, and be in atari.
    #[inline]
    pub fn self_ataris(self, liberties: Liberties<N, W>, among: Points<N, W>) -> Points<N, W> {
        let empty = self.empty();
        let safe_chains = self.own - liberties.one - liberties.two;
        let safe = empty.shared_neighbours() | (safe_chains | (self.other & liberties.one)).neighbours();
        let is_self_atari = |&point: &usize| {
            let stone = Points::of(point);
            (stone.flood(self.own).neighbours() & (empty - stone)).len() == 1
        };
        (among - safe).iter().filter(is_self_atari).collect()
    }

    /// Tromp-Taylor area: each side's stones, with the empty points that reach only its stones.
    #[inline]
    pub fn area(self) -> Self {
        let empty = self.empty();
        let own = self.own.flood(empty);
        let other = self.other.flood(empty);
        Self { own: own - other, other: other - own }
    }

    /// Own points less the other side's.
    #[inline]
    pub fn difference(self) -> f32 {
        self.own.len() as f32 - self.other.len() as f32
    }

    pub fn transformed(self, symmetry: Symmetry) -> Self {
        Self { own: self.own.transformed(symmetry), other: self.other.transformed(symmetry) }
    }
}

impl<const N: usize, const W: usize> Liberties<N, W> {
    pub const UNKNOWN: Self = Self { one: Points::NONE, two: Points::NONE, three: Points::NONE };
}
