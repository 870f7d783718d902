//! Backgammon without the doubling cube. Each die is one action, so 24/20 with a 3 and a 1 is `24-21 21-20`.

mod board;
mod features;
mod picture;
mod text;

use self::board::{BAR, Board, CHECKERS, OFF, pip_count, places_with};
use crate::{Footprint, Picture, GeneralGame, Geometry, Observation, Options, Setup, SetupError, Turn, bits};

/// Action `6 * (place - 1) + die - 1` moves a checker from a place by a die. This one follows those.
const PASS: usize = 6 * BAR;

/// Backgammon. Every win is worth 1, unless the option `gammons` is true: then a gammon is 2 and a backgammon 3.
///
/// A move is named `13-8`, `bar-22` or `6-off`, from the mover's side, and a roll that cannot be played is a `pass`.
/// A roll is named `5-3`, with the higher die first. The opening roll has seat 0's die first, and decides who starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Backgammon {
    /// From the side of `seat`.
    board: Board,
    /// The seat on roll.
    seat: u8,
    /// The dice that are still to be played, in descending order, and then zeros.
    dice: [u8; 4],
    is_opening: bool,
    has_gammons: bool,
}

/// The two dice of chance's outcome `6 * (first - 1) + second - 1`.
fn dice_of(outcome: usize) -> [u8; 2] {
    [outcome / 6, outcome % 6].map(|index| index as u8 + 1)
}

/// The place that an action moves from, and its die.
fn checker_move(action: usize) -> (usize, u8) {
    (action / 6 + 1, (action % 6) as u8 + 1)
}

impl Backgammon {
    fn seat(&self) -> usize {
        self.seat.into()
    }

    fn dice(&self) -> &[u8] {
        let count = self.dice.iter().take_while(|&&die| die != 0).count();
        &self.dice[..count]
    }

    /// The first two dice, each with the places from which it may move a checker.
    fn origins(&self) -> [(u8, u32); 2] {
        let [high, low, ..] = self.dice;
        if low == 0 || low == high {
            return [(high, self.board.origins(high)), (low, 0)];
        }
        let [by_high, by_low] = self.board.first_origins(high, low);
        [(high, by_high), (low, by_low)]
    }

    fn roll(&mut self, [first, second]: [u8; 2]) {
        if self.is_opening {
            self.seat = u8::from(second > first);
            self.is_opening = false;
        }
        self.dice = if first == second { [first; 4] } else { [first.max(second), first.min(second), 0, 0] };
    }

    fn end_turn(&mut self) {
        self.board = self.board.turned();
        self.seat = 1 - self.seat;
        self.dice = [0; 4];
    }

    fn has_won(&self) -> bool {
        self.board.own[OFF] == CHECKERS
    }

    /// The returns if the seat on roll gains this much.
    fn returns_for(&self, gain: f32) -> Vec<f32> {
        if self.seat == 0 { vec![gain, -gain] } else { vec![-gain, gain] }
    }
}

impl GeneralGame for Backgammon {
    const NAME: &'static str = "backgammon";

    fn setup(options: &mut Options) -> Result<Setup<Self>, SetupError> {
        let has_gammons = options.get("gammons", false)?;
        let start = Self { board: Board::START, seat: 0, dice: [0; 4], is_opening: true, has_gammons };
        let geometry = Geometry::flat(PASS + 1).with_flags(features::FLAGS).with_scalars(features::SCALARS);
        let setup = Setup::new(start, 2, geometry)
            .with_chance()
            .with_max_moves(5000)
            .with_look(picture::LOOK)
            .with_defaults(include_str!("defaults.toml"));
        Ok(if has_gammons { setup.with_zero_sum_returns(3.0) } else { setup })
    }

    fn turn(&self) -> Turn {
        if self.has_won() {
            Turn::Over
        } else if self.dice[0] == 0 {
            Turn::Chance
        } else {
            Turn::Seat(self.seat())
        }
    }

    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        let origins = self.origins();
        let must_pass = origins.iter().all(|&(_, places)| places == 0);
        let moves = origins.into_iter().flat_map(|(die, places)| {
            bits::of_word(places.into()).map(move |from| 6 * (from - 1) + usize::from(die) - 1)
        });
        moves.chain(must_pass.then_some(PASS))
    }

    fn chance_outcomes(&self) -> impl IntoIterator<Item = (usize, f32)> {
        (0..36).filter_map(|outcome| match dice_of(outcome) {
            [first, second] if self.is_opening => (first != second).then_some((outcome, 1.0 / 30.0)),
            [first, second] if first == second => Some((outcome, 1.0 / 36.0)),
            [first, second] => (first > second).then_some((outcome, 2.0 / 36.0)),
        })
    }

    fn play(&mut self, action: usize) {
        if self.dice[0] == 0 {
            self.roll(dice_of(action));
            return;
        }
        if action == PASS {
            self.end_turn();
            return;
        }
        let (from, die) = checker_move(action);
        self.board.move_checker(from, die);
        let [first, second, third, fourth] = self.dice;
        self.dice = if die == first { [second, third, fourth, 0] } else { [first, 0, 0, 0] };
        let can_go_on = self.dice[0] != 0 && self.board.origins(self.dice[0]) != 0;
        if !can_go_on && !self.has_won() {
            self.end_turn();
        }
    }

    fn returns(&self) -> Vec<f32> {
        self.returns_for(if self.has_gammons { self.board.points_won().into() } else { 1.0 })
    }

    fn observe(&self, observation: &mut Observation<'_>) {
        features::observe(&self.board, self.dice(), observation);
    }

    fn afterstate_seat(&self) -> Option<usize> {
        (!self.is_opening).then_some(self.seat())
    }

    fn action_name(&self, action: usize) -> Option<String> {
        if self.dice[0] == 0 {
            let [first, second] = dice_of(action);
            return Some(format!("{first}-{second}"));
        }
        if action == PASS {
            return Some("pass".to_owned());
        }
        let (from, die) = checker_move(action);
        let name = |place: usize| match place {
            BAR => "bar".to_owned(),
            OFF => "off".to_owned(),
            point => point.to_string(),
        };
        Some(format!("{}-{}", name(from), name(from.saturating_sub(die.into()))))
    }

    /// Seat 0, which is about to roll, and then seat 1, as in `24:2 13:5 8:3 6:5; bar:1 6:5`.
    fn parse_position(&self, text: &str) -> Result<Self, String> {
        Ok(Self { board: text::parse_board(text)?, is_opening: false, ..*self })
    }

    /// The lead in pips, with a few pips for each point that is held and each checker that is off.
    fn heuristic(&self) -> Option<Vec<f32>> {
        let [own, other] = [&self.board.own, &self.board.other].map(|side| {
            let bonus = 4 * (places_with(side, 2) & !(1 << BAR)).count_ones() + 4 * u32::from(side[OFF]);
            bonus as f32 - pip_count(side) as f32
        });
        Some(self.returns_for(((own - other) / 100.0).tanh()))
    }

    fn picture(&self) -> Option<Picture> {
        Some(picture::picture(self))
    }

    fn footprint(&self, action: usize) -> Option<Footprint> {
        Some(picture::footprint(self, action))
    }
}
