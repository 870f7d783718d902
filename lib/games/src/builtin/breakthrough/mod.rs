//! Breakthrough: a piece steps forward, or captures diagonally forward, and the first to reach the far row wins.

use spar_encoding::{Geometry, bits};

use crate::{
    Action, Footprint, Game, Look, Outcome, Player, Symmetry,
    bitboard::{Sides, columns},
    square_name,
};

const TOP_ROW: u64 = 0xff;
const BOTTOM_ROW: u64 = TOP_ROW << 56;

/// Breakthrough on 8x8. The first player starts at the top.
///
/// An action is a piece's square, on the plane of its step: to the left, straight on, or to the right. Planes: own
/// pieces and the opponent's; the row to reach; and for each side the squares that it attacks, and those straight ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Breakthrough {
    sides: Sides,
    /// Whether the player to move goes down the board. With this in the position, turning the board over is a
    /// symmetry, and what is learned for one side holds for the other.
    goes_down: bool,
}

fn ahead(pieces: u64, goes_down: bool) -> u64 {
    if goes_down { pieces << 8 } else { pieces >> 8 }
}

fn left_of(squares: u64) -> u64 {
    (squares & const { columns(Breakthrough::GEOMETRY, 1, 7) }) >> 1
}

fn right_of(squares: u64) -> u64 {
    (squares & const { columns(Breakthrough::GEOMETRY, 0, 6) }) << 1
}

fn far_row(goes_down: bool) -> u64 {
    if goes_down { BOTTOM_ROW } else { TOP_ROW }
}

impl Breakthrough {
    fn squares_of(&self, action: Action) -> (usize, usize) {
        let step = action.index() / 64;
        let from = action.index() % 64;
        (from, if self.goes_down { from + step + 7 } else { from + step - 9 })
    }
}

impl Game for Breakthrough {
    const NAME: &'static str = "breakthrough";
    const GEOMETRY: Geometry = Geometry::placement(8, 8, 7).with_action_planes(3);
    /// Every piece steps up to the row before the last, and then one wins.
    const MAX_MOVES: usize = 2 * 8 * (6 + 5) + 1;
    const SYMMETRIES: &'static [Symmetry] =
        &[Symmetry::IDENTITY, Symmetry::MIRROR, Symmetry::FLIP, Symmetry::HALF_TURN];
    const LOOK: Look = Look::STONES.with_board(0x8fa3b8);

    fn start() -> Self {
        let own = TOP_ROW | TOP_ROW << 8;
        let other = BOTTOM_ROW | BOTTOM_ROW >> 8;
        Self { sides: Sides { own, other, ..Sides::EMPTY }, goes_down: true }
    }

    fn to_move(&self) -> Player {
        self.sides.to_move
    }

    /// A side's foremost piece can always step diagonally, so only one without pieces has no move.
    fn outcome(&self) -> Option<Outcome> {
        let has_lost = self.sides.other & far_row(!self.goes_down) != 0 || self.sides.own == 0;
        has_lost.then_some(Outcome::Win(self.to_move().opponent()))
    }

    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        let own = if self.outcome().is_some() { 0 } else { self.sides.own };
        let [not_own, empty] = [own, self.sides.occupied()].map(|taken| ahead(!taken, !self.goes_down));
        let movers = [own & right_of(not_own), own & empty, own & left_of(not_own)];
        (0..3).flat_map(move |step| {
            bits::of_word(movers[step]).map(move |from| Action((64 * step + from) as u16))
        })
    }

    fn play(&mut self, action: Action) {
        let (from, to) = self.squares_of(action);
        self.sides.own ^= 1 << from | 1 << to;
        self.sides.other &= !(1 << to);
        self.sides.end_turn();
        self.goes_down = !self.goes_down;
    }

    fn write_planes(&self, planes: &mut [u64]) {
        let Sides { own, other, .. } = self.sides;
        let [ours, theirs] = [ahead(own, self.goes_down), ahead(other, !self.goes_down)];
        let attacked = |ahead| left_of(ahead) | right_of(ahead);
        planes.copy_from_slice(&[
            own,
            other,
            far_row(self.goes_down),
            attacked(ours),
            ours,
            attacked(theirs),
            theirs,
        ]);
    }

    fn owner(&self, square: usize) -> Option<Player> {
        self.sides.owner(square)
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        let is_turned_over = symmetry.square(0, Self::GEOMETRY) >= 8;
        Self {
            sides: self.sides.transformed(symmetry, Self::GEOMETRY),
            goes_down: self.goes_down != is_turned_over,
        }
    }

    fn transform_action(action: Action, symmetry: Symmetry) -> Action {
        let step = action.index() / 64;
        let from = action.index() % 64;
        let is_mirrored = !symmetry.square(0, Self::GEOMETRY).is_multiple_of(8);
        Action(
            (64 * if is_mirrored { 2 - step } else { step } + symmetry.square(from, Self::GEOMETRY)) as u16,
        )
    }

    fn action_name(&self, action: Action) -> String {
        let (from, to) = self.squares_of(action);
        square_name(from, Self::GEOMETRY) + &square_name(to, Self::GEOMETRY)
    }

    fn footprint(&self, action: Action) -> Footprint {
        let (from, to) = self.squares_of(action);
        Footprint::between(from, to)
    }
}
