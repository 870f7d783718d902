//! Who meets whom in a match or a tournament.

/// The form of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// All players are in every game, so there must be one for each seat.
    Match,
    /// Every two players meet.
    RoundRobin,
    /// The first player meets each of the others.
    Gauntlet,
}

impl Schedule {
    /// Each two players whose results against one another are reported.
    pub(super) fn pairings(self, players: usize) -> Vec<[usize; 2]> {
        let firsts = if self == Self::Gauntlet { 0..1 } else { 0..players };
        firsts.flat_map(|first| (first + 1..players).map(move |second| [first, second])).collect()
    }

    /// The players of each pair that is played from the opening with this number.
    ///
    /// In a game for one, each player plays an opening once, whatever the form. Where two players fill three or more
    /// seats, they take turns at being the one that plays against copies of the other.
    pub(super) fn lineups(self, players: usize, seats: usize, number: usize) -> Vec<Vec<usize>> {
        if self == Self::Match || seats == 1 {
            return vec![(0..players).collect()];
        }
        let is_reversed = seats > 2 && number % 2 == 1;
        let lineup =
            |[first, second]: [usize; 2]| if is_reversed { vec![second, first] } else { vec![first, second] };
        self.pairings(players).into_iter().map(lineup).collect()
    }
}
