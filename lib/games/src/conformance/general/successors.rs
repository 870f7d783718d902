//! Whether the same moves lead to the same things from two positions, as far as the network could tell.

use spar_encoding::Geometry;

use super::inputs::{Observed, hash, is_close};
use crate::{Action, Position, Returns, Turn, after};

/// Chance nodes in a row are followed until there would be more than this many positions.
const MAX_BRANCHES: usize = 256;
/// Nor are more than this many followed, since a node may have a single outcome.
const MAX_DEPTH: usize = 8;

/// The mean over chance's outcomes of what follows a move, from the side of the seat that observed the position before
/// it. Means are the same however the outcomes are numbered.
struct Expectation {
    /// A number in 0..1 that stands for all that must be exactly equal: the turn, the bits and the legal actions.
    fingerprint: f32,
    /// The real inputs.
    reals: Vec<f32>,
    /// What each seat earns, counting from the observer. Points so far are left out, as the value leaves them out.
    gains: Vec<f32>,
    /// Whether a game reaches its cap. The observation need not count moves, so nothing can then be concluded.
    is_truncated: bool,
}

/// A position that the network is shown.
struct Origin<'a> {
    position: &'a Position,
    seat: usize,
    returns: Returns,
    geometry: Geometry,
}

impl<'a> Origin<'a> {
    fn new(position: &'a Position, geometry: Geometry) -> Option<Self> {
        let seat = Observed::seat_of(position)?;
        Some(Self { position, seat, returns: position.returns(), geometry })
    }

    /// What follows an action, or with none what follows chance's turn.
    fn expectation(&self, action: Option<Action>) -> Expectation {
        let mut sum = Expectation {
            fingerprint: 0.0,
            reals: vec![0.0; self.geometry.reals()],
            gains: vec![0.0; self.geometry.players],
            is_truncated: false,
        };
        let path = Path { probability: 1.0, branches: 1, depth: 0 };
        match action {
            Some(action) => self.add(&after(self.position, action), path, &mut sum),
            None => self.add_outcomes(self.position, path, &mut sum),
        }
        sum
    }

    fn add_outcomes(&self, position: &Position, path: Path, sum: &mut Expectation) {
        let branches = path.branches * position.chance_outcomes().count();
        for (outcome, probability) in position.chance_outcomes() {
            let path = Path { probability: path.probability * probability, branches, depth: path.depth + 1 };
            self.add(&after(position, outcome), path, sum);
        }
    }

    fn add(&self, position: &Position, path: Path, sum: &mut Expectation) {
        let observed = Observed::of(position, self.geometry);
        if observed.is_none() && path.goes_through(position) {
            self.add_outcomes(position, path, sum);
            return;
        }
        let players = self.geometry.players;
        let exact_inputs = observed.as_ref().map(|observed| {
            let seats_later = (observed.seat + players - self.seat) % players;
            (seats_later, observed.inputs().bit_planes, observed.inputs().flags, observed.batch.get(0).legal)
        });
        let exact = hash((std::mem::discriminant(&position.turn()), exact_inputs));
        sum.fingerprint += path.probability * exact as f32 / u64::MAX as f32;
        for (sum, number) in sum.reals.iter_mut().zip(observed.iter().flat_map(Observed::reals)) {
            *sum += path.probability * number;
        }
        let returns = position.returns();
        for (later, gain) in sum.gains.iter_mut().enumerate() {
            let seat = (self.seat + later) % players;
            *gain += path.probability * (returns[seat] - self.returns[seat]);
        }
        sum.is_truncated |= position.is_truncated();
    }

    /// How far a gain may be off, as the difference of two large totals.
    fn rounding_of_gains(&self) -> f32 {
        self.returns.iter().map(|earned| 4.0 * f32::EPSILON * earned.abs()).sum()
    }
}

/// The chance nodes between a move and a position.
#[derive(Clone, Copy)]
struct Path {
    probability: f32,
    /// The product of their numbers of outcomes.
    branches: usize,
    depth: usize,
}

impl Path {
    fn goes_through(self, position: &Position) -> bool {
        let outcomes = position.chance_outcomes().count();
        let is_affordable = self.depth < MAX_DEPTH && self.branches * outcomes <= MAX_BRANCHES;
        outcomes > 0 && (self.depth == 0 || is_affordable)
    }
}

impl Expectation {
    fn agrees_with(&self, other: &Self, rounding_of_gains: f32) -> bool {
        let mut reals = self.reals.iter().zip(&other.reals);
        let mut gains = self.gains.iter().zip(&other.gains);
        let is_alike = is_close(self.fingerprint, other.fingerprint)
            && reals.all(|(&one, &other)| is_close(one, other))
            && gains.all(|(&one, &other)| is_close(one, other) || (one - other).abs() <= rounding_of_gains);
        is_alike || self.is_truncated || other.is_truncated
    }
}

/// In words, how play differs between two decisions, or between two afterstates.
pub(super) fn difference(one: &Position, other: &Position, geometry: Geometry) -> Option<String> {
    let origins = [Origin::new(one, geometry)?, Origin::new(other, geometry)?];
    let rounding = origins.iter().map(Origin::rounding_of_gains).sum();
    let agree =
        |action| origins[0].expectation(action).agrees_with(&origins[1].expectation(action), rounding);
    if one.turn() == Turn::Chance {
        return (!agree(None)).then(|| "chance's outcomes differ".to_owned());
    }
    if one.legal_actions().ne(other.legal_actions()) {
        return Some("the legal actions differ".to_owned());
    }
    let action = one.legal_actions().find(|&action| !agree(Some(action)))?;
    Some(format!("{} leads elsewhere", one.action_name(action)))
}
