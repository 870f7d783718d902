//! Go, with area scoring and positional superko, and without suicide.
//!
//! Two passes in a row end the game, and every stone on the board then counts as alive, as in the Tromp-Taylor rules.
//! spar's own players therefore pass only once nothing is left to capture.

mod board;
mod features;
mod komi;
mod ladders;
mod notation;
mod pass_alive;
mod picture;
mod points;
mod superko;
mod text;

use std::{
    hash::{Hash, Hasher},
    ops::RangeInclusive,
};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use self::{
    board::{Board, Liberties},
    komi::HalfPoints,
    notation::GoNotation,
    pass_alive::pass_alive,
    points::Points,
    superko::Superko,
    text::{handicap_points, vertex},
};
use crate::{
    GeneralGame, Geometry, Observation, Options, Picture, Player, Setup, SetupError, Symmetry, Turn,
    notation::Stones,
};

/// Go on 7 lines.
pub type Go7 = Go<7, 1>;
/// Go on 9 lines.
pub type Go9 = Go<9, 2>;
/// Go on 13 lines.
pub type Go13 = Go<13, 3>;
/// Go on 19 lines.
pub type Go19 = Go<19, 6>;

const DEFAULT_KOMI: f32 = 7.5;
/// The share of training games whose komi is varied, given the option `komi_spread`.
const VARIED_KOMI_SHARE: f64 = 0.5;
/// The share of those in which Black also gets two or three stones.
const HANDICAP_SHARE: f64 = 0.1;

/// Go on a board of `N` lines, whose points fit in `W` words. Black has seat 0. An action is a point, or `N * N` to pass.
#[derive(Clone, Debug)]
pub struct Go<const N: usize, const W: usize> {
    present: Present<N, W>,
    facts: Facts<N, W>,
    superko: Superko<N, W>,
}

/// A position without its history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Present<const N: usize, const W: usize> {
    /// From the side of the player to move.
    board: Board<N, W>,
    to_move: Player,
    /// How many of the latest moves were passes.
    passes: u8,
    /// The points of the last two moves, the latest first.
    last_moves: [Option<u16>; 2],
    komi: HalfPoints,
    /// How far the komi of a training game may be from the run's.
    komi_spread: HalfPoints,
}

/// What follows from a position and its history, for the player to move.
#[derive(Clone, Copy, Debug)]
struct Facts<const N: usize, const W: usize> {
    liberties: Liberties<N, W>,
    pass_alive: Board<N, W>,
    legal: Points<N, W>,
    /// The legal points that can still change the score.
    candidates: Points<N, W>,
    /// Whether a pass is a candidate too.
    may_pass: bool,
}

impl<const N: usize, const W: usize> Facts<N, W> {
    #[inline]
    fn of(present: &Present<N, W>, liberties: Liberties<N, W>, superko: &Superko<N, W>) -> Self {
        let board = present.board;
        let pass_alive = Board { own: pass_alive(board), other: pass_alive(board.swapped()) };
        let legal = board.playable(liberties) - superko.banned(board, present.to_move == Player::First);
        // Within its own pass-alive area, a player need only take the liberties of dead stones.
        let beside_dead_stones = (pass_alive.own & board.other).neighbours();
        let candidates = legal - pass_alive.other - (pass_alive.own - beside_dead_stones);
        // In a seki, every move that is left would fill an eye or be a self-atari.
        let outside_eyes = candidates & (Points::ALL - (board.own - liberties.one)).neighbours();
        let has_open_point = outside_eyes.meets(board.empty().shared_neighbours());
        let may_pass = !has_open_point && outside_eyes == board.self_ataris(liberties, outside_eyes);
        Self { liberties, pass_alive, legal, candidates, may_pass }
    }
}

impl<const N: usize, const W: usize> Go<N, W> {
    const PASS: usize = N * N;
    const ANY_KOMI: RangeInclusive<f32> = -((N * N) as f32)..=(N * N) as f32;

    /// A game that begins with these stones.
    fn set_up(stones: &Stones, usual_komi: HalfPoints, komi_spread: HalfPoints) -> Result<Self, String> {
        let [black, white] = stones.points.each_ref().map(|points| points.iter().copied().collect::<Points<N, W>>());
        let for_black = Board { own: black, other: white };
        if let Some(point) = (black & white).first() {
            return Err(format!("{} has a stone of each colour", vertex(point, N)));
        }
        if for_black.has_captured_stones() {
            return Err("a chain of stones has no liberty".into());
        }
        let komi = stones.komi.map_or(Ok(usual_komi), |komi| HalfPoints::new("the komi", komi, Self::ANY_KOMI))?;
        let to_move = stones.to_move;
        let board = if to_move == Player::First { for_black } else { for_black.swapped() };
        let present = Present { board, to_move, passes: 0, last_moves: [None; 2], komi, komi_spread };
        Ok(Self::new(present, Superko::new()))
    }

    fn new(present: Present<N, W>, superko: Superko<N, W>) -> Self {
        let liberties = present.board.liberties(Liberties::UNKNOWN, Points::ALL);
        Self { present, facts: Facts::of(&present, liberties, &superko), superko }
    }

    /// Turns a board from the mover's side into one from Black's.
    #[inline]
    fn for_black(&self, board: Board<N, W>) -> Board<N, W> {
        if self.present.to_move == Player::First { board } else { board.swapped() }
    }

    fn seat_at(for_black: Board<N, W>, point: usize) -> Option<usize> {
        [for_black.own, for_black.other].iter().position(|points| points.contains(point))
    }

    /// The points that White is given.
    pub fn komi(&self) -> f32 {
        self.present.komi.points()
    }

    fn komi_for_mover(&self) -> f32 {
        if self.present.to_move == Player::First { -self.komi() } else { self.komi() }
    }

    /// The komi that a model of a run which starts here can play. The network sees the komi from the mover's side, so it
    /// has been trained on both ends of this range.
    fn playable_komi(&self) -> RangeInclusive<f32> {
        let most = self.komi().abs() + self.present.komi_spread.points();
        0.0 - most..=most
    }

    /// Each side's pass-alive area, and its stones outside the other's.
    fn held_points(&self) -> Board<N, W> {
        let Board { own, other } = self.present.board;
        let alive = self.facts.pass_alive;
        Board { own: alive.own | (own - alive.other), other: alive.other | (other - alive.own) }
    }

    /// Black's area less White's and the komi.
    fn score(&self) -> f32 {
        self.for_black(self.present.board.area()).difference() - self.komi()
    }

    fn stones(&self) -> Stones {
        let board = self.for_black(self.present.board);
        let points = [board.own, board.other].map(|stones| stones.iter().collect());
        Stones { points, to_move: self.present.to_move, komi: Some(self.komi()) }
    }
}

impl<const N: usize, const W: usize> GeneralGame for Go<N, W> {
    const NAME: &'static str = match N {
        7 => "go7",
        9 => "go9",
        13 => "go13",
        19 => "go19",
        _ => panic!("this board has no name"),
    };

    fn setup(options: &mut Options) -> Result<Setup<Self>, SetupError> {
        let mut half_points = |key: &str, default: f32, allowed: RangeInclusive<f32>| {
            let points = options.get_within(key, default, allowed.clone())?;
            HalfPoints::new(&format!("the option {key}"), points, allowed).map_err(SetupError::new)
        };
        let komi = half_points("komi", DEFAULT_KOMI, Self::ANY_KOMI)?;
        let komi_spread = half_points("komi_spread", 0.0, 0.0..=(N * N) as f32)?;
        let handicap = options.get("handicap", 0)?;
        let mut stones = Stones::default();
        if handicap > 0 {
            let most = (2..=9).rfind(|&count| handicap_points(count, N).is_some()).unwrap_or(2);
            let refusal = || SetupError::new(format!("the option handicap is {handicap}, but must be 0, or from 2 to {most}"));
            stones.points[0] = handicap_points(handicap, N).ok_or_else(refusal)?;
            stones.to_move = Player::Second;
        }
        let start = Self::set_up(&stones, komi, komi_spread).map_err(SetupError::new)?;
        let geometry = Geometry::placement(N, N, features::PLANES)
            .with_extra_actions(1)
            .with_flags(features::FLAGS)
            .with_scalars(features::SCALARS);
        Ok(Setup::new(start, 2, geometry)
            .with_family("go")
            .with_margin((N * N) as f32 / 3.0)
            .with_history()
            .with_max_moves(4 * N * N)
            .with_symmetries(&Symmetry::ALL)
            .with_look(picture::LOOK)
            .with_notation(&GoNotation::<N, W>)
            .with_defaults(include_str!("defaults.toml")))
    }

    #[inline]
    fn turn(&self) -> Turn {
        if self.present.passes >= 2 { Turn::Over } else { Turn::Seat(self.present.to_move.seat()) }
    }

    #[inline]
    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        self.facts.legal.iter().chain([Self::PASS])
    }

    #[inline]
    fn candidate_actions(&self) -> impl IntoIterator<Item = usize> {
        self.facts.candidates.iter().chain(self.facts.may_pass.then_some(Self::PASS))
    }

    fn play(&mut self, action: usize) {
        let before = self.present.board;
        let mut board = before;
        let mut liberties = self.facts.liberties;
        let is_pass = action == Self::PASS;
        if !is_pass {
            self.superko.push(self.for_black(before));
            board = before.after(action);
            let changed = Points::of(action) | (before.other - board.other);
            liberties = board.liberties(liberties, changed | changed.neighbours());
        }
        self.present = Present {
            board: board.swapped(),
            to_move: self.present.to_move.opponent(),
            passes: if is_pass { self.present.passes + 1 } else { 0 },
            last_moves: [(!is_pass).then_some(action as u16), self.present.last_moves[0]],
            ..self.present
        };
        self.facts = Facts::of(&self.present, liberties, &self.superko);
    }

    fn returns(&self) -> Vec<f32> {
        let score = self.score();
        let for_black = if score == 0.0 { 0.0 } else { score.signum() };
        vec![for_black, 0.0 - for_black]
    }

    fn observe(&self, observation: &mut Observation<'_>) {
        self.write_inputs(observation);
    }

    fn adjudicate(&self) -> Option<Vec<f32>> {
        Some(self.returns())
    }

    /// Players who disagree about dead stones play on after their passes.
    fn resumed(&self) -> Option<Self> {
        Some(Self { present: Present { passes: 0, ..self.present }, ..self.clone() })
    }

    fn action_name(&self, action: usize) -> Option<String> {
        Some(if action == Self::PASS { "pass".into() } else { vertex(action, N) })
    }

    fn parse_position(&self, text: &str) -> Result<Self, String> {
        Self::set_up(&text::parse(text, N)?, self.present.komi, self.present.komi_spread)
    }

    fn position_text(&self) -> Option<String> {
        Some(text::write(&self.stones(), N))
    }

    fn training_start(&self, seed: u64) -> Option<String> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        if self.present.komi_spread.points() == 0.0 || !rng.random_bool(VARIED_KOMI_SHARE) {
            return None;
        }
        let mut stones = self.stones();
        let komi = self.present.komi.varied(self.present.komi_spread, &mut rng).points();
        stones.komi = Some(komi.clamp(*Self::ANY_KOMI.start(), *Self::ANY_KOMI.end()));
        if self.present.board.empty() == Points::ALL && rng.random_bool(HANDICAP_SHARE) {
            stones.points[0] = handicap_points(rng.random_range(2..=3), N)?;
            stones.to_move = Player::Second;
        }
        Some(text::write(&stones, N))
    }

    fn owner(&self, point: usize) -> Option<usize> {
        Self::seat_at(self.for_black(self.present.board), point)
    }

    fn territory(&self, point: usize) -> Option<usize> {
        Self::seat_at(self.for_black(self.present.board.area()), point)
    }

    fn margin(&self) -> Option<f32> {
        Some(self.score())
    }

    /// Each side is taken to get its stones that are not in atari, and the empty points that only those stones touch.
    fn heuristic(&self) -> Option<Vec<f32>> {
        let held = self.held_points();
        let own = held.own - self.facts.liberties.one;
        let other = held.other - self.facts.liberties.one;
        let open = Points::ALL - own - other;
        let area = Board {
            own: own | (open & (own.neighbours() - other.neighbours())),
            other: other | (open & (other.neighbours() - own.neighbours())),
        };
        let for_black = ((self.for_black(area).difference() - self.komi()) / (N * N) as f32).clamp(-1.0, 1.0);
        Some(vec![for_black, -for_black])
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        let moved = |point: u16| symmetry.square(point.into(), Geometry::placement(N, N, 1)) as u16;
        let present = Present {
            board: self.present.board.transformed(symmetry),
            last_moves: self.present.last_moves.map(|played| played.map(moved)),
            ..self.present
        };
        Self::new(present, self.superko.transformed(symmetry))
    }

    fn picture(&self) -> Option<Picture> {
        Some(self.draw())
    }
}

/// Of the history, only the points that it bans now are compared.
impl<const N: usize, const W: usize> PartialEq for Go<N, W> {
    fn eq(&self, other: &Self) -> bool {
        self.present == other.present && self.facts.legal == other.facts.legal
    }
}

impl<const N: usize, const W: usize> Eq for Go<N, W> {}

impl<const N: usize, const W: usize> Hash for Go<N, W> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.present.hash(hasher);
    }
}
