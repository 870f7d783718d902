//! 2048: slide the tiles, merge equal ones, and score their sums. Play goes on until no tile can move.

mod picture;

use std::fmt;

use crate::{Picture, GeneralGame, Geometry, Observation, Options, Setup, SetupError, Symmetry, Turn};

const SIDE: usize = 4;
const SQUARES: usize = SIDE * SIDE;
/// The largest tile that the board has room to make is 2^17.
const MAX_EXPONENT: usize = 17;
/// After one plane for each exponent, of which 0 is an empty square, comes that of tiles with an equal neighbour.
const MERGEABLE_PLANE: usize = MAX_EXPONENT + 1;
const GEOMETRY: Geometry = Geometry::flat(4).with_board(SIDE, SIDE, MERGEABLE_PLANE + 1).with_flags(1);
const PROBABILITY_OF_FOUR: f32 = 0.1;

const DIRECTIONS: [&str; 4] = ["up", "right", "down", "left"];
/// For each direction, its four lines of squares. Each begins at the edge towards which tiles slide.
const LINES: [[[usize; SIDE]; SIDE]; 4] = [
    [[0, 4, 8, 12], [1, 5, 9, 13], [2, 6, 10, 14], [3, 7, 11, 15]],
    [[3, 2, 1, 0], [7, 6, 5, 4], [11, 10, 9, 8], [15, 14, 13, 12]],
    [[12, 8, 4, 0], [13, 9, 5, 1], [14, 10, 6, 2], [15, 11, 7, 3]],
    [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11], [12, 13, 14, 15]],
];

/// 2048. Chance's outcome `2 * square` is a new 2 there, and the next is a new 4. They are named as in `c1-2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Game2048 {
    /// Each tile is 2 to this power, and 0 is an empty square.
    exponents: [u8; SQUARES],
    score: u32,
    /// The tiles that chance must place before the next move.
    tiles_due: u8,
    /// One bit for each direction in which some tile can move, once no tile is due.
    open_directions: u8,
}

impl Game2048 {
    fn can_slide(&self, direction: usize) -> bool {
        let neighbours = LINES[direction].iter().flat_map(|line| line.windows(2));
        neighbours.fold(false, |can, pair| {
            let ahead = self.exponents[pair[0]];
            let behind = self.exponents[pair[1]];
            can | (behind != 0) & ((ahead == 0) | (ahead == behind))
        })
    }

    fn find_open_directions(&mut self) {
        self.open_directions = (0..4).map(|direction| u8::from(self.can_slide(direction)) << direction).sum();
    }

    fn slide(&mut self, direction: usize) {
        for line in LINES[direction] {
            let mut slid = [0; SIDE];
            let mut filled = 0;
            // A tile that a merge has made does not merge again in the same move.
            let mut can_merge = false;
            for exponent in line.map(|square| self.exponents[square]).into_iter().filter(|&tile| tile != 0) {
                if can_merge && slid[filled - 1] == exponent {
                    slid[filled - 1] += 1;
                    self.score += 2 << exponent;
                    can_merge = false;
                } else {
                    slid[filled] = exponent;
                    filled += 1;
                    can_merge = true;
                }
            }
            for (square, exponent) in line.into_iter().zip(slid) {
                self.exponents[square] = exponent;
            }
        }
    }

    /// The number on a square's tile.
    fn tile(&self, square: usize) -> Option<u32> {
        (self.exponents[square] != 0).then(|| 1 << self.exponents[square])
    }
}

impl GeneralGame for Game2048 {
    const NAME: &'static str = "2048";

    fn setup(_: &mut Options) -> Result<Setup<Self>, SetupError> {
        let start = Self { exponents: [0; SQUARES], score: 0, tiles_due: 2, open_directions: 0 };
        Ok(Setup::new(start, 1, GEOMETRY)
            .with_chance()
            .with_points()
            .with_typical_score(16_384.0)
            .with_max_moves(100_000)
            .with_symmetries(&Symmetry::ALL)
            .with_look(picture::LOOK)
            .with_defaults(include_str!("defaults.toml")))
    }

    fn turn(&self) -> Turn {
        match (self.tiles_due, self.open_directions) {
            (1.., _) => Turn::Chance,
            (0, 0) => Turn::Over,
            (0, _) => Turn::Seat(0),
        }
    }

    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        crate::bits::of_word(self.open_directions.into())
    }

    fn chance_outcomes(&self) -> impl IntoIterator<Item = (usize, f32)> {
        let empty = (0..SQUARES).filter(|&square| self.exponents[square] == 0);
        let share = 1.0 / empty.clone().count() as f32;
        empty.flat_map(move |square| {
            [(2 * square, share * (1.0 - PROBABILITY_OF_FOUR)), (2 * square + 1, share * PROBABILITY_OF_FOUR)]
        })
    }

    fn play(&mut self, action: usize) {
        if self.tiles_due == 0 {
            self.slide(action);
            self.tiles_due = 1;
            self.open_directions = 0;
            return;
        }
        self.exponents[action / 2] = 1 + (action % 2) as u8;
        self.tiles_due -= 1;
        if self.tiles_due == 0 {
            self.find_open_directions();
        }
    }

    fn returns(&self) -> Vec<f32> {
        vec![self.score as f32]
    }

    /// The only flag marks an afterstate.
    fn observe(&self, observation: &mut Observation<'_>) {
        for (square, &exponent) in self.exponents.iter().enumerate() {
            observation.set_bit(exponent.into(), square);
        }
        for pair in LINES[..2].iter().flatten().flat_map(|line| line.windows(2)) {
            if self.exponents[pair[0]] != 0 && self.exponents[pair[0]] == self.exponents[pair[1]] {
                observation.set_bit(MERGEABLE_PLANE, pair[0]);
                observation.set_bit(MERGEABLE_PLANE, pair[1]);
            }
        }
        if self.tiles_due > 0 {
            observation.set_flag(0);
        }
    }

    fn afterstate_seat(&self) -> Option<usize> {
        (self.tiles_due == 1).then_some(0)
    }

    fn action_name(&self, action: usize) -> Option<String> {
        if self.tiles_due == 0 {
            return Some(DIRECTIONS[action].to_owned());
        }
        Some(format!("{}-{}", crate::square_name(action / 2, GEOMETRY), 2 << (action % 2)))
    }

    /// The sixteen tiles row by row, with 0 for an empty square. The player is to move, and has no points.
    fn parse_position(&self, text: &str) -> Result<Self, String> {
        let exponent = |word: &str| match word.parse::<u32>() {
            Ok(0) => Ok(0),
            Ok(tile @ 2..=65_536) if tile.is_power_of_two() => Ok(tile.ilog2() as u8),
            _ => Err(format!("{word:?} is not 0 or a power of two from 2 to 65536")),
        };
        let exponents: Vec<u8> = text.split_whitespace().map(exponent).collect::<Result<_, _>>()?;
        let exponents: [u8; SQUARES] = exponents.try_into().map_err(|_| "expected 16 tiles, row by row")?;
        let mut game = Self { exponents, score: 0, tiles_due: 0, open_directions: 0 };
        if (0..SQUARES).filter_map(|square| game.tile(square)).sum::<u32>() > 1 << MAX_EXPONENT {
            return Err("the tiles sum to more than 131072".into());
        }
        game.find_open_directions();
        Ok(game)
    }

    /// The score, and a little for each empty square.
    fn heuristic(&self) -> Option<Vec<f32>> {
        let empty = self.exponents.iter().filter(|&&exponent| exponent == 0).count();
        Some(vec![self.score as f32 + 32.0 * (1 + empty) as f32])
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        let mut image = *self;
        for (square, &exponent) in self.exponents.iter().enumerate() {
            image.exponents[symmetry.square(square, GEOMETRY)] = exponent;
        }
        if image.tiles_due == 0 {
            image.find_open_directions();
        }
        image
    }

    fn transform_action(direction: usize, symmetry: Symmetry) -> Option<usize> {
        let image = LINES[direction][0].map(|square| symmetry.square(square, GEOMETRY));
        LINES.iter().position(|lines| lines.contains(&image))
    }

    fn picture(&self) -> Option<Picture> {
        Some(picture::picture(self))
    }
}

impl fmt::Display for Game2048 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for row in 0..SIDE {
            for col in 0..SIDE {
                let tile = self.tile(row * SIDE + col).map_or(".".to_owned(), |tile| tile.to_string());
                write!(f, "{tile:>7}")?;
            }
            writeln!(f)?;
        }
        write!(f, "Score: {}", self.score)
    }
}
