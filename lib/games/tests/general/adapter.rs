//! What the adapter adds to a game: order among actions, the cap on moves, and the scale of scores.

use std::fmt;

use spar_games::*;

use crate::{after_names, rules};

/// One player draws from a deck and adds up the cards, for `length` draws. Options choose how that is scored.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Sum {
    total: usize,
    draws_left: usize,
    is_drawing: bool,
    adjudicates: bool,
}

impl GeneralGame for Sum {
    const NAME: &'static str = "sum";

    fn setup(options: &mut Options) -> Result<Setup<Self>, SetupError> {
        let draws_left = options.get("length", 100)?;
        let start =
            Self { total: 0, draws_left, is_drawing: false, adjudicates: options.get("adjudicates", false)? };
        let setup = Setup::new(start, options.get("players", 1)?, Geometry::flat(3).with_scalars(1))
            .with_chance()
            .with_max_moves(options.get("cap", 1000)?);
        Ok(match options.get("scoring", String::new())?.as_str() {
            "points" => setup.with_scores().with_points(),
            "scores" => setup.with_scores(),
            _ => setup.with_returns(5.0, 1000.0),
        })
    }

    fn turn(&self) -> Turn {
        match (self.draws_left, self.is_drawing) {
            (0, _) => Turn::Over,
            (_, true) => Turn::Chance,
            (_, false) => Turn::Seat(0),
        }
    }

    fn legal_actions(&self) -> impl IntoIterator<Item = usize> {
        [2, 0, 2]
    }

    fn chance_outcomes(&self) -> impl IntoIterator<Item = (usize, f32)> {
        [(9, 0.25), (7, 0.5), (9, 0.25), (8, 0.0)]
    }

    fn play(&mut self, action: usize) {
        if self.is_drawing {
            self.total += action;
            self.draws_left -= 1;
        }
        self.is_drawing = !self.is_drawing;
    }

    fn returns(&self) -> Vec<f32> {
        vec![self.total as f32]
    }

    fn observe(&self, observation: &mut Observation<'_>) {
        observation.set_scalar(0, self.draws_left as f32);
    }

    fn adjudicate(&self) -> Option<Vec<f32>> {
        self.adjudicates.then(|| vec![500.0])
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.total)
    }
}

#[test]
fn actions_and_outcomes_come_in_order_without_repeats_or_impossible_ones() {
    let start = rules::<Sum>("").start();
    assert_eq!(start.legal_actions().collect::<Vec<_>>(), [Action(0), Action(2)]);
    let outcomes: Vec<_> = after_names(&start, "0").chance_outcomes().collect();
    assert_eq!(outcomes, [(Action(7), 0.5), (Action(9), 0.5)]);
}

#[test]
fn the_cap_counts_chance_and_ends_a_game_with_its_verdict_or_its_points_or_the_return_nearest_zero() {
    for (options, expected) in [
        ("adjudicates=true", 500.0),
        ("adjudicates=true,scoring=points", 500.0),
        ("scoring=points", 16.0),
        ("scoring=scores", 0.0),
        ("", 5.0),
        // It ends by its own rules on the last move that the cap allows.
        ("adjudicates=true,length=2", 16.0),
    ] {
        let before = after_names(&rules::<Sum>(&format!("cap=4,{options}")).start(), "0 7 0");
        assert_eq!(before.turn(), Turn::Chance);
        let end = after_names(&before, "9");
        assert_eq!((end.turn(), end.legal_actions().count()), (Turn::Over, 0));
        assert_eq!(*end.returns(), [expected], "{options}");
    }
}

#[test]
fn only_a_game_with_points_has_returns_before_its_end() {
    let returns = |options| after_names(&rules::<Sum>(options).start(), "0 7").returns();
    assert_eq!(*returns("scoring=points"), [7.0]);
    assert_eq!(*returns("scoring=scores"), [0.0]);
}

#[test]
fn the_scale_of_scores_is_the_power_of_two_nearest_eight_times_a_random_score() {
    let range = |length: usize| rules::<Sum>(&format!("scoring=scores,length={length}")).geometry.returns;
    assert_eq!(range(4), ReturnRange::Unbounded { scale: 256.0 });
    assert_eq!(range(128), ReturnRange::Unbounded { scale: 8192.0 });
}

#[test]
fn a_setup_beyond_the_limits_is_refused_with_the_limit() {
    for (options, limit) in
        [("players=9", "1 to 8 players"), ("players=0", "1 to 8 players"), ("cap=0", "cap on moves")]
    {
        let error = general::GeneralDefinition::<Sum>::new(options).unwrap_err().to_string();
        assert!(error.contains(limit), "{error}");
    }
}
