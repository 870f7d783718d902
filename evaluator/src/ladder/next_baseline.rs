//! Chooses which baseline the champion plays next.

/// The fewest pairs that can show that one player beats another.
pub(super) const FIRST_PAIRS: u32 = 4;

/// A baseline that the champion should play more pairs with.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate<'a> {
    pub name: &'a str,
    /// The pairs that this champion has played with it.
    pub played: u32,
    /// Whether those show which of the two is stronger.
    pub is_decided: bool,
    /// The pairs of its next slice.
    pub pairs: u32,
    /// What that slice costs.
    pub seconds: f64,
    /// The seconds that all champions have spent on it.
    pub spent: f64,
}

/// While the run trains. Undecided baselines come first, and then the one that has taken the least time, so that quick
/// ones get more games.
///
/// If that one costs more than `credit` but at most `most_saved`, nothing is played until the credit has grown. Quicker
/// ones would otherwise always take it first.
pub(super) fn while_training<'a>(
    candidates: &[Candidate<'a>],
    credit: f64,
    most_saved: f64,
) -> Option<Candidate<'a>> {
    let affordable = candidates.iter().filter(|candidate| candidate.seconds <= credit.max(most_saved));
    let next = affordable.min_by(|a, b| a.is_decided.cmp(&b.is_decided).then(a.spent.total_cmp(&b.spent)))?;
    (next.seconds <= credit).then_some(*next)
}

/// In the last round, whose credit will not grow. Undecided baselines take turns, quickest first, so that the champion
/// meets as many as it can.
pub(super) fn at_end<'a>(candidates: &[Candidate<'a>], credit: f64) -> Option<Candidate<'a>> {
    let affordable =
        candidates.iter().filter(|candidate| !candidate.is_decided && candidate.seconds <= credit);
    affordable.min_by(|a, b| a.played.cmp(&b.played).then(a.seconds.total_cmp(&b.seconds))).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUICK: Candidate = Candidate {
        name: "quick",
        played: 0,
        is_decided: false,
        pairs: FIRST_PAIRS,
        seconds: 0.1,
        spent: 5.0,
    };
    const SLOW: Candidate = Candidate { name: "slow", seconds: 1.0, spent: 0.0, ..QUICK };

    #[test]
    fn training_saves_up_for_a_slow_baseline_unless_it_is_too_slow() {
        let next =
            |credit, most_saved| while_training(&[QUICK, SLOW], credit, most_saved).map(|next| next.name);
        assert_eq!([next(0.5, 2.0), next(1.0, 2.0), next(0.5, 0.8)], [None, Some("slow"), Some("quick")]);
    }

    #[test]
    fn the_last_champion_meets_the_baselines_that_it_can_afford_in_turn() {
        let next = |quick, credit| at_end(&[SLOW, quick], credit).map(|next| next.name);
        let played = Candidate { played: FIRST_PAIRS, ..QUICK };
        assert_eq!([next(QUICK, 0.5), next(QUICK, 2.0)], [Some("quick"); 2]);
        assert_eq!([next(played, 0.5), next(played, 2.0)], [Some("quick"), Some("slow")]);
        assert_eq!(next(Candidate { is_decided: true, ..played }, 0.5), None);
    }
}
