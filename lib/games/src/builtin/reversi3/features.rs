//! Input features: facts that follow from the rules, but that a small network is slow to work out for itself.

use super::{Reversi3, STEPS, runs, step};

impl Reversi3 {
    /// Discs that can never be turned: along every axis they end a line, or no empty square is in line with them, or
    /// they touch a stable disc of their own colour. This misses a few.
    pub(super) fn stable(&self) -> u64 {
        let occupied = self.occupied();
        let axes = STEPS.as_chunks::<2>().0;
        let safe: [u64; 4] = std::array::from_fn(|axis| {
            let [forward, back] = axes[axis];
            let inner = step(u64::MAX, forward) & step(u64::MAX, back);
            let open = runs(!occupied, occupied, forward) | runs(!occupied, occupied, back);
            !(inner & open)
        });
        let mut stable = 0;
        loop {
            let grown = |discs: u64| {
                let known = stable & discs;
                axes.iter().zip(safe).fold(discs, |grown, (&[forward, back], safe)| {
                    grown & (safe | step(known, forward) | step(known, back))
                })
            };
            let next = self.discs.iter().fold(0, |all, &discs| all | grown(discs));
            if next == stable {
                return stable;
            }
            stable = next;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::IteratorRandom};

    use super::{super::CORNERS, *};
    use crate::{GeneralGame, bits};

    #[test]
    fn stable_discs_never_turn_and_a_full_board_has_no_others() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut positions_with_more_than_corners = 0;
        for _ in 0..200 {
            let mut game = Reversi3::START;
            while let Some(square) = bits::of_word(game.moves()).choose(&mut rng) {
                let stable = game.stable();
                let before = game.discs.map(|discs| discs & stable);
                game.play(square);
                assert_eq!(game.discs.map(|discs| discs & stable), before);
                assert_eq!(game.stable() & stable, stable);
                positions_with_more_than_corners += usize::from(stable & !CORNERS != 0);
            }
            assert_eq!(game.stable(), u64::MAX);
        }
        assert!(positions_with_more_than_corners > 2000);
    }
}
