//! Pig: roll a die for as long as you dare, and lose the turn's total on a 1.

use std::fmt;

use crate::{GeneralGame, Geometry, Observation, Options, Setup, SetupError, Turn};

const ROLL: usize = 0;
const HOLD: usize = 1;
/// Within this many points of the goal, one roll can win.
const NEAR_GOAL: usize = 6;

/// Pig for two players.
pub type Pig2 = Pig<2>;
/// Pig for three players.
pub type Pig3 = Pig<3>;

/// Pig for `N` players. The option `goal` is 100 by default.
///
/// `hold` needs a roll first. A player whose score and turn total reach the goal has won at once, and gets 1. The
/// others share a loss of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pig<const N: usize> {
    goal: u16,
    scores: [u16; N],
    turn_total: u16,
    seat: u8,
    /// Whether the mover has chosen to roll, and the die has not yet fallen.
    is_rolling: bool,
}

impl<const N: usize> Pig<N> {
    fn mover(&self) -> usize {
        self.seat.into()
    }

    /// A seat's score, with the turn's total if it is the mover's.
    fn standing(&self, seat: usize) -> u16 {
        self.scores[seat] + if seat == self.mover() { self.turn_total } else { 0 }
    }

    fn end_turn(&mut self) {
        self.turn_total = 0;
        self.seat = (self.seat + 1) % N as u8;
    }

    /// The returns if `wins(seat)` is the probability that each seat wins.
    fn returns_for(wins: impl Fn(usize) -> f32) -> Vec<f32> {
        let loss = -1.0 / (N - 1) as f32;
        (0..N).map(|seat| loss + wins(seat) * (1.0 - loss)).collect()
    }
}

impl<const N: usize> GeneralGame for Pig<N> {
    const NAME: &'static str = if N == 2 { "pig" } else { "pig3" };

    fn setup(options: &mut Options) -> Result<Setup<Self>, SetupError> {
        let goal = options.get_within("goal", 100_u16, 2..=1000)?;
        let start = Self { goal, scores: [0; N], turn_total: 0, seat: 0, is_rolling: false };
        let geometry = Geometry::flat(2).with_flags(1 + NEAR_GOAL).with_scalars(N + 2);
        let setup = Setup::new(start, N, geometry)
            .with_chance()
            .with_max_moves(200 + 10 * N * usize::from(goal))
            .with_defaults(include_str!("defaults.toml"));
        Ok(if N == 2 { setup } else { setup.with_returns(-1.0 / (N - 1) as f32, 1.0) })
    }

    fn turn(&self) -> Turn {
        if self.standing(self.mover()) >= self.goal {
            Turn::Over
        } else if self.is_rolling {
            Turn::Chance
        } else {
            Turn::Seat(self.mover())
        }
    }

    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        ROLL..=if self.turn_total == 0 { ROLL } else { HOLD }
    }

    fn chance_outcomes(&self) -> impl IntoIterator<Item = (usize, f32)> {
        (1..=6).map(|face| (face, 1.0 / 6.0))
    }

    fn play(&mut self, action: usize) {
        let was_rolling = std::mem::take(&mut self.is_rolling);
        match (was_rolling, action) {
            (true, 1) => self.end_turn(),
            (true, face) => self.turn_total += face as u16,
            (false, ROLL) => self.is_rolling = true,
            (false, _) => {
                self.scores[self.mover()] += self.turn_total;
                self.end_turn();
            }
        }
    }

    /// The leaders share the win. Only an adjudicated game can have more than one.
    fn returns(&self) -> Vec<f32> {
        let best = (0..N).map(|seat| self.standing(seat)).max();
        let leads = |seat: usize| Some(self.standing(seat)) == best;
        let leaders = (0..N).filter(|&seat| leads(seat)).count();
        Self::returns_for(|seat| f32::from(leads(seat)) / leaders as f32)
    }

    fn adjudicate(&self) -> Option<Vec<f32>> {
        Some(self.returns())
    }

    /// Values change smoothly with the scores, so those are scalars: each seat's, the turn's total, and the mover's sum
    /// of the two. Flag 0 marks an afterstate, and flag `n` that the mover needs just `n` more points.
    fn observe(&self, observation: &mut Observation<'_>) {
        let standing = self.standing(self.mover());
        let scores = (0..N).map(|later| self.scores[(self.mover() + later) % N]);
        for (index, number) in scores.chain([self.turn_total, standing]).enumerate() {
            observation.set_scalar(index, 4.0 * f32::from(number) / f32::from(self.goal) - 2.0);
        }
        if self.is_rolling {
            observation.set_flag(0);
        }
        let needed = usize::from(self.goal - standing);
        if needed <= NEAR_GOAL {
            observation.set_flag(needed);
        }
    }

    fn afterstate_seat(&self) -> Option<usize> {
        Some(self.mover())
    }

    fn action_name(&self, action: usize) -> Option<String> {
        (!self.is_rolling).then(|| if action == ROLL { "roll" } else { "hold" }.to_owned())
    }

    /// Each seat's score, the seat to move from 1, and its turn's total, as in `40 55 2 12`.
    fn parse_position(&self, text: &str) -> Result<Self, String> {
        let expected = || format!("expected {N} scores, the seat to move from 1, and its turn's total");
        let numbers: Vec<u16> =
            text.split_whitespace().map(str::parse).collect::<Result<_, _>>().map_err(|_| expected())?;
        let Some((&scores, &[seat, turn_total])) = numbers.split_first_chunk::<N>() else {
            return Err(expected());
        };
        if !(1..=N).contains(&usize::from(seat)) {
            return Err(expected());
        }
        let standing = scores[usize::from(seat) - 1].saturating_add(turn_total);
        if scores.iter().chain([&standing]).any(|&number| number >= self.goal) {
            return Err(format!("each score, and the mover's with its turn's total, must be below the goal of {}", self.goal));
        }
        Ok(Self { scores, turn_total, seat: seat as u8 - 1, ..*self })
    }

    /// Each seat is taken to win in proportion to one more than its points.
    fn heuristic(&self) -> Option<Vec<f32>> {
        let weight = |seat| f32::from(self.standing(seat) + 1);
        let total: f32 = (0..N).map(weight).sum();
        Some(Self::returns_for(|seat| weight(seat) / total))
    }
}

impl<const N: usize> fmt::Display for Pig<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (seat, score) in self.scores.iter().enumerate() {
            write!(f, "Player {}: {score}", seat + 1)?;
            if seat == self.mover() {
                write!(f, " + {} this turn", self.turn_total)?;
            }
            writeln!(f)?;
        }
        write!(f, "Goal: {}", self.goal)
    }
}
