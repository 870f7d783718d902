//! Lights Out: pressing a light switches it and its four neighbours. Put them all out in the fewest presses.

use std::fmt;

use spar::{Geometry, Symmetry, general::*};

const MAX_PRESSES: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lights {
    size: usize,
    /// Row by row from the top left.
    is_lit: Vec<bool>,
    /// The presses that chance must still make before the player begins.
    scramble: usize,
    presses: usize,
}

/// One action for each square, and one input plane.
fn geometry(size: usize) -> Geometry {
    Geometry::placement(size, size, 1)
}

impl GeneralGame for Lights {
    const NAME: &'static str = "lights";

    fn setup(options: &mut Options) -> Result<Setup<Self>, SetupError> {
        let size = options.get_within("size", 3, 2..=10)?;
        let scramble = options.get_within("scramble", 3, 1..=100)?;
        let start = Self { size, is_lit: vec![false; size * size], scramble, presses: 0 };
        Ok(Setup::new(start, 1, geometry(size))
            .with_chance()
            .with_points()
            .with_returns(-(MAX_PRESSES as f32), 0.0)
            .with_max_moves(scramble + MAX_PRESSES)
            .with_symmetries(&Symmetry::ALL))
    }

    fn turn(&self) -> Turn {
        if self.scramble > 0 {
            Turn::Chance
        } else if self.is_lit.contains(&true) {
            Turn::Seat(0)
        } else {
            Turn::Over
        }
    }

    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        0..self.is_lit.len()
    }

    fn chance_outcomes(&self) -> impl IntoIterator<Item = (usize, f32)> {
        let squares = self.is_lit.len();
        (0..squares).map(move |square| (square, 1.0 / squares as f32))
    }

    fn play(&mut self, pressed: usize) {
        for (square, is_lit) in self.is_lit.iter_mut().enumerate() {
            let rows_apart = (square / self.size).abs_diff(pressed / self.size);
            let cols_apart = (square % self.size).abs_diff(pressed % self.size);
            *is_lit ^= rows_apart + cols_apart <= 1;
        }
        if self.scramble > 0 {
            self.scramble -= 1;
        } else {
            self.presses += 1;
        }
    }

    /// Each press costs a point.
    fn returns(&self) -> Vec<f32> {
        vec![0.0 - self.presses as f32]
    }

    fn observe(&self, observation: &mut Observation<'_>) {
        for square in (0..self.is_lit.len()).filter(|&square| self.is_lit[square]) {
            observation.set_bit(0, square);
        }
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        let mut image = self.clone();
        for (square, &is_lit) in self.is_lit.iter().enumerate() {
            image.is_lit[symmetry.square(square, geometry(self.size))] = is_lit;
        }
        image
    }

    fn picture(&self) -> Option<Picture> {
        let cell = |&is_lit: &bool| Cell::EMPTY.with_colour(if is_lit { 0xf5d020 } else { 0x39404d });
        Some(Picture::grid(self.size, self.is_lit.iter().map(cell)))
    }
}

impl fmt::Display for Lights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for row in self.is_lit.chunks(self.size) {
            let marks: String = row.iter().map(|&is_lit| if is_lit { '#' } else { '.' }).collect();
            writeln!(f, "{marks}")?;
        }
        write!(f, "Presses: {}", self.presses)
    }
}
