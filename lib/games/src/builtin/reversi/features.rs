//! Input features: facts that follow from the rules, but that a small network is slow to work out for itself.

use super::Reversi;
use crate::{Game, bitboard::columns};

impl<const N: usize> Reversi<N> {
    /// The discs that one side or the other could turn with its next move.
    pub(super) fn flippable(own: u64, other: u64) -> u64 {
        let empty = Self::BOARD & !(own | other);
        let mut found = 0;
        for (shift, inner) in Self::AXES {
            for (mover, discs) in [(own, other & inner), (other, own & inner)] {
                let [up, down] = Self::runs(mover, discs, shift);
                let [open_up, open_down] = Self::runs(empty, discs, shift);
                found |= up & open_down | down & open_up;
            }
        }
        found
    }

    /// Discs that can never be turned: along every axis they end a line, or no empty square is in line with them, or
    /// they touch a stable disc of their own colour. This misses a few.
    pub(super) fn stable(own: u64, other: u64) -> u64 {
        let filled = own | other;
        let empty = Self::BOARD & !(own | other);
        let safe = Self::AXES.map(|(shift, inner)| {
            let between = inner & Self::BOARD << shift & Self::BOARD >> shift;
            let [up, down] = Self::runs(empty, filled & between, shift);
            (shift, !(up | down))
        });
        let mut stable = 0;
        loop {
            let grown = |discs: u64| {
                let firm = stable & discs;
                safe.iter().fold(discs, |grown, (shift, safe)| grown & (safe | firm << shift | firm >> shift))
            };
            let next = grown(own) | grown(other);
            if next == stable {
                return stable;
            }
            stable = next;
        }
    }

    /// The regions of empty squares, joined by sides or corners, that have an odd size.
    pub(super) fn odd_regions(mut empty: u64) -> u64 {
        let left = const { columns(Self::GEOMETRY, 0, N - 2) };
        let right = const { columns(Self::GEOMETRY, 1, N - 1) };
        let mut odd = 0;
        while empty != 0 {
            let mut region = empty & empty.wrapping_neg();
            loop {
                let row = region | (region & left) << 1 | (region & right) >> 1;
                let grown = (row | row << N | row >> N) & empty;
                if grown == region {
                    break;
                }
                region = grown;
            }
            odd |= if region.count_ones() % 2 == 1 { region } else { 0 };
            empty ^= region;
        }
        odd
    }
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
    use spar_encoding::bits;

    use super::*;
    use crate::{Player, Reversi8, Rules};

    #[test]
    fn stable_discs_never_turn_and_flippable_ones_are_those_that_some_move_turns() {
        fn check<const N: usize>() {
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
            let mut stable_before_the_end = 0;
            for _ in 0..200 {
                let mut position = Rules::of::<Reversi<N>>().start();
                let mut kept = [0; 2];
                while position.play_random(&mut rng).is_some() {
                    let game = position.downcast::<Reversi<N>>().unwrap();
                    let [black, white] = [Player::First, Player::Second].map(|player| game.discs(player));
                    assert_eq!([kept[0] & black, kept[1] & white], kept);
                    let stable = Reversi::<N>::stable(black, white);
                    kept = [kept[0] | stable & black, kept[1] | stable & white];
                    stable_before_the_end +=
                        usize::from(game.outcome().is_none() && stable & !Reversi::<N>::CORNERS != 0);
                    let turned = |own, other| {
                        bits::of_word(Reversi::<N>::moves_of(own, other))
                            .fold(0, |all, at| all | Reversi::<N>::flips(own, other, at))
                    };
                    assert_eq!(
                        Reversi::<N>::flippable(black, white),
                        turned(black, white) | turned(white, black)
                    );
                }
            }
            assert!(stable_before_the_end > 2000);
        }
        check::<6>();
        check::<8>();
    }

    #[test]
    fn regions_join_at_corners_but_not_round_the_edge() {
        let h1 = 1 << 7;
        let a2 = 1 << 8;
        let b3 = 1 << 17;
        let a8 = 1 << 56;
        let b8 = 1 << 57;
        let c7 = 1 << 50;
        assert_eq!(Reversi8::odd_regions(h1 | a2 | b3 | a8 | b8 | c7), h1 | a8 | b8 | c7);
    }
}
