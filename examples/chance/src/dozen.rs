//! Dozen: three players in turn roll a die as often as they like. The highest total of at most 12 wins.

use std::fmt;

use spar::{Geometry, general::*};

const PLAYERS: usize = 3;
const LIMIT: usize = 12;
const ROLL: usize = 0;
const STOP: usize = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Dozen {
    /// A player who goes over the limit is left with 0.
    totals: [usize; PLAYERS],
    /// The seat that is playing, or `PLAYERS` once all have played.
    seat: usize,
    /// Whether that seat has chosen to roll, and the die has yet to fall.
    is_rolling: bool,
}

impl GeneralGame for Dozen {
    const NAME: &'static str = "dozen";

    fn setup(_: &mut Options) -> Result<Setup<Self>, SetupError> {
        let geometry = Geometry::flat(2).with_flags(PLAYERS + PLAYERS * (LIMIT + 1));
        Ok(Setup::new(Self::default(), PLAYERS, geometry).with_chance().with_returns(0.0, 1.0))
    }

    fn turn(&self) -> Turn {
        if self.seat == PLAYERS {
            Turn::Over
        } else if self.is_rolling {
            Turn::Chance
        } else {
            Turn::Seat(self.seat)
        }
    }

    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        [ROLL, STOP]
    }

    fn chance_outcomes(&self) -> impl IntoIterator<Item = (usize, f32)> {
        (1..=6).map(|face| (face, 1.0 / 6.0))
    }

    fn play(&mut self, action: usize) {
        if self.is_rolling {
            self.is_rolling = false;
            self.totals[self.seat] += action;
            if self.totals[self.seat] > LIMIT {
                self.totals[self.seat] = 0;
                self.seat += 1;
            }
        } else if action == ROLL {
            self.is_rolling = true;
        } else {
            self.seat += 1;
        }
    }

    /// The players with the highest total share one point.
    fn returns(&self) -> Vec<f32> {
        let best = self.totals.into_iter().max().unwrap();
        let winners = self.totals.iter().filter(|&&total| total == best).count();
        self.totals.iter().map(|&total| if total == best { 1.0 / winners as f32 } else { 0.0 }).collect()
    }

    /// A flag for the mover's seat, and then a flag for each player's total, starting with the mover's.
    fn observe(&self, observation: &mut Observation<'_>) {
        observation.set_flag(self.seat);
        for later in 0..PLAYERS {
            let total = self.totals[(self.seat + later) % PLAYERS];
            observation.set_flag(PLAYERS + later * (LIMIT + 1) + total);
        }
    }

    /// The die's faces keep their numbers as names.
    fn action_name(&self, action: usize) -> Option<String> {
        (!self.is_rolling).then(|| ["roll", "stop"][action].to_owned())
    }
}

impl fmt::Display for Dozen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Totals: {:?}", self.totals)
    }
}
