//! A backgammon board from the side of the player on roll, and the rules for moving one checker.

/// Checkers a side.
pub(super) const CHECKERS: u8 = 15;
/// The place of the checkers that have been borne off. The points are 1 to 24, and checkers move downwards.
pub(super) const OFF: usize = 0;
/// The place of the checkers that have been hit.
pub(super) const BAR: usize = 25;
/// Points 1 to 6.
const HOME: u32 = 0b111_1110;

/// How many of one side's checkers are in each place, numbered from that side.
pub(super) type Side = [u8; BAR + 1];

/// The number that the other side gives a point.
pub(super) const fn opposite(point: usize) -> usize {
    25 - point
}

/// One bit for each place that has at least so many checkers, leaving out those that are off.
#[inline]
pub(super) fn places_with(side: &Side, at_least: u8) -> u32 {
    (1..=BAR).fold(0, |places, place| places | u32::from(side[place] >= at_least) << place)
}

/// The other side's numbers for a set of places. Its bar becomes place 0.
#[inline]
pub(super) const fn opposites(places: u32) -> u32 {
    places.reverse_bits() >> (31 - BAR)
}

/// The pips that a side needs in order to bear off.
pub(super) fn pip_count(side: &Side) -> u32 {
    (0..).zip(side).map(|(place, &checkers)| place * u32::from(checkers)).sum()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Board {
    pub own: Side,
    pub other: Side,
}

/// Which of a side's checkers can move, as sets of places in its own numbering.
#[derive(Clone, Copy)]
struct Mobility {
    occupied: u32,
    /// The places with just one checker.
    single: u32,
    /// The points that the opponent holds with two or more.
    blocked: u32,
}

impl Mobility {
    /// The places from which a checker can move by a die.
    #[inline]
    fn origins(self, die: u8) -> u32 {
        let movable = if self.occupied >> BAR != 0 { 1 << BAR } else { self.occupied };
        let open_points = !self.blocked & !(1 << OFF);
        let within_board = movable & open_points << die;
        if self.occupied & !HOME != 0 || self.occupied == 0 {
            return within_board;
        }
        // A die that is larger than needed bears off only from the highest point.
        let bearing_off = self.occupied.ilog2().min(die.into());
        within_board | self.occupied & 1 << bearing_off
    }

    /// The same after a checker has moved. It is exact in `occupied`, which is all that one more move depends on.
    #[inline]
    fn after(self, from: usize, die: u8) -> Self {
        let vacated = self.single & 1 << from;
        let entered = 1 << from.saturating_sub(die.into());
        Self { occupied: (self.occupied & !vacated | entered) & !(1 << OFF), ..self }
    }
}

impl Board {
    pub const START: Self = {
        let mut side = [0; BAR + 1];
        side[24] = 2;
        side[13] = 5;
        side[8] = 3;
        side[6] = 5;
        Self { own: side, other: side }
    };

    /// The same board from the opponent's side.
    pub const fn turned(self) -> Self {
        Self { own: self.other, other: self.own }
    }

    fn mobility(&self) -> Mobility {
        let occupied = places_with(&self.own, 1);
        let single = occupied & !places_with(&self.own, 2);
        Mobility { occupied, single, blocked: opposites(places_with(&self.other, 2)) }
    }

    /// The places from which a checker may move by a die, if no die of another value is left to play.
    pub fn origins(&self, die: u8) -> u32 {
        self.mobility().origins(die)
    }

    /// The places from which the first checker may move, by each of two different dice.
    ///
    /// Both dice must be played if that is possible, and otherwise the higher if that is.
    pub fn first_origins(&self, high: u8, low: u8) -> [u32; 2] {
        let mobility = self.mobility();
        let before_a_second_move = |die: u8, other_die: u8| {
            let origins = crate::bits::of_word(mobility.origins(die).into());
            let continued = origins.filter(|&from| mobility.after(from, die).origins(other_die) != 0);
            continued.fold(0, |places, from| places | 1 << from)
        };
        let [by_high, by_low] = match [before_a_second_move(high, low), before_a_second_move(low, high)] {
            [0, 0] if mobility.origins(high) != 0 => [mobility.origins(high), 0],
            [0, 0] => [0, mobility.origins(low)],
            both_dice => both_dice,
        };
        // If either die would bear off the same checker, the choice changes nothing, and the two moves share a name.
        let bearing_off_by_low = (2 << low) - 1;
        [by_high, by_low & !(by_high & bearing_off_by_low)]
    }

    /// Moves a checker, and sends a blot that it hits to the bar.
    pub fn move_checker(&mut self, from: usize, die: u8) {
        let to = from.saturating_sub(die.into());
        self.own[from] -= 1;
        self.own[to] += 1;
        if to != OFF {
            self.other[BAR] += std::mem::take(&mut self.other[opposite(to)]);
        }
    }

    /// What `own` wins, once it has borne off: 1, 2 for a gammon, or 3 for a backgammon.
    pub fn points_won(&self) -> u8 {
        if self.other[OFF] > 0 {
            return 1;
        }
        let is_stranded = self.other[opposite(6)..].iter().any(|&checkers| checkers > 0);
        if is_stranded { 3 } else { 2 }
    }
}
