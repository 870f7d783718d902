//! Benson's algorithm ("Life in the game of Go", 1976): the stones that cannot be captured even if their owner always
//! passes, with the regions that keep them alive.

use smallvec::SmallVec;

use super::{board::Board, points::Points};

/// A connected set of points without an own stone, in which every empty point is next to an own stone.
struct Region<const N: usize, const W: usize> {
    points: Points<N, W>,
    empty: Points<N, W>,
    border: Points<N, W>,
}

/// The own stones that are pass-alive, and the regions that they enclose in which the other side cannot make an eye.
#[inline]
pub(super) fn pass_alive<const N: usize, const W: usize>(board: Board<N, W>) -> Points<N, W> {
    let empty = board.empty();
    let outside = Points::ALL - board.own;
    let enclosed = outside - (empty - board.own.neighbours()).flood(outside);
    if (enclosed & empty).len() < 2 {
        return Points::NONE;
    }
    let region =
        |points: Points<N, W>| Region { points, empty: points & empty, border: points.neighbours() & board.own };
    let mut regions: SmallVec<[_; 12]> = enclosed.components().map(region).collect();
    if regions.len() < 2 {
        return Points::NONE;
    }
    let mut alive = (enclosed.neighbours() & board.own).flood(board.own);
    let mut chains: SmallVec<[_; 12]> = alive.components().collect();
    loop {
        let before = alive;
        chains.retain(|chain| {
            let beside = chain.neighbours();
            let mut vital = regions.iter().filter(|region| region.empty.is_within(beside));
            let has_two_eyes = vital.nth(1).is_some();
            if !has_two_eyes {
                alive -= *chain;
            }
            has_two_eyes
        });
        if alive == before {
            return regions.iter().fold(alive, |area, region| area | region.points);
        }
        regions.retain(|region| region.border.is_within(alive));
    }
}
