//! Sets of points on a Go board, as bitboards.

use std::{
    array,
    ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign},
};

use crate::{Geometry, Symmetry, bits};

/// A set of points on a board of `N` lines, in `W` words. Points are numbered row by row from the top left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Points<const N: usize, const W: usize>(pub [u64; W]);

impl<const N: usize, const W: usize> Points<N, W> {
    pub const NONE: Self = Self([0; W]);
    pub const ALL: Self = Self::without_column(N);
    const BEYOND_LEFT_EDGE: Self = Self::without_column(0);
    const BEFORE_RIGHT_EDGE: Self = Self::without_column(N - 1);

    const fn without_column(column: usize) -> Self {
        assert!(W == (N * N).div_ceil(64));
        let mut words = [0; W];
        let mut point = 0;
        while point < N * N {
            if point % N != column {
                words[point / 64] |= 1 << (point % 64);
            }
            point += 1;
        }
        Self(words)
    }

    #[inline]
    pub fn of(point: usize) -> Self {
        Self(array::from_fn(|word| if word == point / 64 { 1 << (point % 64) } else { 0 }))
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.iter().fold(0, |all, word| all | word) == 0
    }

    #[inline]
    pub fn contains(self, point: usize) -> bool {
        self.0[point / 64] >> (point % 64) & 1 == 1
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    #[inline]
    pub fn is_within(self, other: Self) -> bool {
        (self - other).is_empty()
    }

    #[inline]
    pub fn len(self) -> usize {
        bits::count(&self.0)
    }

    /// For a small `count` this is faster than [`len`](Self::len), unless the build may use the instruction POPCNT.
    #[inline]
    pub fn has_more_than(mut self, count: usize) -> bool {
        for _ in 0..count {
            self = self.without_first();
        }
        !self.is_empty()
    }

    #[inline]
    fn without_first(mut self) -> Self {
        // Subtracting 1 from all the words as one number clears its lowest bit.
        let mut borrow = true;
        for word in &mut self.0 {
            let lower;
            (lower, borrow) = word.overflowing_sub(borrow.into());
            *word &= lower;
        }
        self
    }

    /// Its lowest point.
    #[inline]
    pub fn first(self) -> Option<usize> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(64 * word + self.0[word].trailing_zeros() as usize)
    }

    /// Its points, ascending.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let point = self.first()?;
            self = self.without_first();
            Some(point)
        })
    }

    /// Each point's number raised by `step`, which is from 1 to 63. Points may leave the board.
    #[inline]
    fn raised(self, step: usize) -> Self {
        let carry = |word: usize| if word == 0 { 0 } else { self.0[word - 1] >> (64 - step) };
        Self(array::from_fn(|word| self.0[word] << step | carry(word)))
    }

    #[inline]
    fn lowered(self, step: usize) -> Self {
        let carry = |word: usize| if word + 1 == W { 0 } else { self.0[word + 1] << (64 - step) };
        Self(array::from_fn(|word| self.0[word] >> step | carry(word)))
    }

    /// The points one step away in each of the four directions.
    #[inline]
    fn steps(self) -> [Self; 4] {
        [
            self.raised(1) & Self::BEYOND_LEFT_EDGE,
            self.lowered(1) & Self::BEFORE_RIGHT_EDGE,
            self.raised(N) & Self::ALL,
            self.lowered(N),
        ]
    }

    /// The points that are next to one of these.
    #[inline]
    pub fn neighbours(self) -> Self {
        let [right, left, down, up] = self.steps();
        right | left | down | up
    }

    /// The points that are next to two or more of these.
    #[inline]
    pub fn shared_neighbours(self) -> Self {
        let [right, left, down, up] = self.steps();
        (right & left) | (down & up) | ((right | left) & (down | up))
    }

    /// Flood fill: these points, and all of `within` that are connected to them.
    #[inline]
    pub fn flood(mut self, within: Self) -> Self {
        loop {
            let grown = self | (self.neighbours() & within);
            if grown.is_within(self) {
                return self;
            }
            self = grown;
        }
    }

    /// Its connected parts. Those of one colour's stones are its chains.
    #[inline]
    pub fn components(mut self) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let component = Self::of(self.first()?).flood(self);
            self -= component;
            Some(component)
        })
    }

    pub fn transformed(self, symmetry: Symmetry) -> Self {
        if symmetry == Symmetry::IDENTITY {
            return self;
        }
        self.iter().map(|point| symmetry.square(point, const { Geometry::placement(N, N, 1) })).collect()
    }
}

impl<const N: usize, const W: usize> FromIterator<usize> for Points<N, W> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = usize>>(points: I) -> Self {
        let mut set = Self::NONE;
        points.into_iter().for_each(|point| set |= Self::of(point));
        set
    }
}

impl<const N: usize, const W: usize> BitOr for Points<N, W> {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl<const N: usize, const W: usize> BitAnd for Points<N, W> {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

/// The difference of two sets.
impl<const N: usize, const W: usize> Sub for Points<N, W> {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}

impl<const N: usize, const W: usize> BitOrAssign for Points<N, W> {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl<const N: usize, const W: usize> SubAssign for Points<N, W> {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
