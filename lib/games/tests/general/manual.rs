//! Whole games around the fragments that the manual shows. A test of the manual holds the two equal.

use std::fmt;

use spar_games::*;

/// Players fill a 10x10 board, and whoever passes loses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Large {
    board: [Option<Player>; 100],
    to_move: Player,
    has_passed: bool,
}

impl Game for Large {
    const NAME: &'static str = "large";
    const GEOMETRY: Geometry = Geometry::placement(10, 10, 2).with_extra_actions(1);
    const MAX_MOVES: usize = 101;
    const SYMMETRIES: &'static [Symmetry] = &[Symmetry::IDENTITY, Symmetry::HALF_TURN];
    const ONE_SIDED_RANDOM_PLAY: bool = true;

    fn start() -> Self {
        Self { board: [None; 100], to_move: Player::First, has_passed: false }
    }

    fn to_move(&self) -> Player {
        self.to_move
    }

    fn outcome(&self) -> Option<Outcome> {
        self.has_passed.then_some(Outcome::Win(self.to_move))
    }

    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        let open = (0..100).filter(|&square| self.board[square].is_none()).chain([100]);
        open.filter(|_| !self.has_passed).map(|action| Action(action as u16))
    }

    fn play(&mut self, action: Action) {
        match self.board.get_mut(action.index()) {
            Some(square) => *square = Some(self.to_move),
            None => self.has_passed = true,
        }
        self.to_move = self.to_move.opponent();
    }

    fn owner(&self, square: usize) -> Option<Player> {
        self.board[square]
    }

    fn write_planes(&self, planes: &mut [u64]) {
        for (square, owner) in self.board.iter().enumerate() {
            let Some(owner) = owner else { continue };
            let plane = usize::from(*owner != self.to_move);
            bits::set(&mut planes[plane * Self::GEOMETRY.plane_words()..], square);
        }
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        let mut image = self.clone();
        for (square, &owner) in self.board.iter().enumerate() {
            image.board[symmetry.square(square, Self::GEOMETRY)] = owner;
        }
        image
    }

    fn action_name(&self, action: Action) -> String {
        match action.index() {
            100 => "pass".to_owned(),
            square => square_name(square, Self::GEOMETRY),
        }
    }
}

/// One player guesses each card of a deck before it is turned up, for a point each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Deck {
    left: [u8; 3],
    guess: Option<usize>,
    points: u8,
}

impl GeneralGame for Deck {
    const NAME: &'static str = "deck";

    fn setup(_: &mut Options) -> Result<Setup<Self>, SetupError> {
        let start = Self { left: [1, 2, 3], guess: None, points: 0 };
        Ok(Setup::new(start, 1, Geometry::flat(3).with_scalars(3))
            .with_chance()
            .with_points()
            .with_returns(0.0, 6.0))
    }

    fn turn(&self) -> Turn {
        match (self.left, self.guess) {
            ([0, 0, 0], _) => Turn::Over,
            (_, Some(_)) => Turn::Chance,
            (_, None) => Turn::Seat(0),
        }
    }

    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        0..3
    }

    fn chance_outcomes(&self) -> impl IntoIterator<Item = (usize, f32)> {
        let cards: u8 = self.left.iter().sum();
        self.left.map(|copies| f32::from(copies) / f32::from(cards)).into_iter().enumerate()
    }

    fn play(&mut self, card: usize) {
        match self.guess.take() {
            None => self.guess = Some(card),
            Some(guess) => {
                self.left[card] -= 1;
                self.points += u8::from(guess == card);
            }
        }
    }

    fn returns(&self) -> Vec<f32> {
        vec![self.points.into()]
    }

    fn observe(&self, observation: &mut Observation<'_>) {
        observation.set_scalars(&self.left.map(|copies| f32::from(copies) / 3.0));
    }
}

impl fmt::Display for Deck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} left", self.left)
    }
}

#[test]
fn a_large_board_with_a_pass_conforms() {
    conformance::check::<Large>(3).unwrap();
    assert_eq!(Rules::of::<Large>().start().parse_action("pass"), Some(Action(100)));
}

#[test]
fn a_face_down_deck_conforms_without_observing_its_points() {
    conformance::check_general::<Deck>("", 20).unwrap();
}
