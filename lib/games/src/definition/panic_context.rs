//! Wraps a game so that a panic in its rules names the position that caused it.

use std::{
    any::Any,
    fmt,
    marker::PhantomData,
    panic::{self, AssertUnwindSafe},
};

use super::{Definition, GameDefinition, Spec, State};
use crate::{Action, Footprint, Game, Goal, Outcome, Patience, Player, Position, Solution, Solver, Symmetry};

/// A position of `G` that adds itself and the failing call to the message of any panic. It costs a copy of the
/// position for each move, so the built-in games do without.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PanicContext<G>(G);

impl<G: Game> PanicContext<G> {
    fn in_context<T>(&self, call: fmt::Arguments<'_>, run: impl FnOnce() -> T) -> T {
        panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|cause| {
            panic!("{}: {call} panicked ({}) in this position: {:?}", G::NAME, panic_message(&*cause), self.0)
        })
    }
}

/// The message of a caught panic.
pub fn panic_message(cause: &(dyn Any + Send)) -> &str {
    let owned = cause.downcast_ref::<String>().map(String::as_str);
    owned.or(cause.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

#[warn(clippy::missing_trait_methods, reason = "a default would take the place of the game's own method")]
impl<G: Game> State for PanicContext<G> {
    fn to_move(&self) -> Player {
        self.in_context(format_args!("to_move"), || self.0.to_move())
    }

    fn outcome(&self) -> Option<Outcome> {
        self.in_context(format_args!("outcome"), || self.0.outcome())
    }

    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        let mut actions = self.in_context(format_args!("legal_actions"), || self.0.legal_actions());
        std::iter::from_fn(move || self.in_context(format_args!("legal_actions"), || actions.next()))
    }

    fn play(&mut self, action: Action) {
        let mut next = self.0.clone();
        self.in_context(format_args!("play({action:?})"), || next.play(action));
        self.0 = next;
    }

    fn write_planes(&self, planes: &mut [u64]) {
        self.in_context(format_args!("write_planes"), || self.0.write_planes(planes));
    }

    fn owner(&self, square: usize) -> Option<Player> {
        self.in_context(format_args!("owner({square})"), || self.0.owner(square))
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        Self(self.in_context(format_args!("transformed({symmetry:?})"), || self.0.transformed(symmetry)))
    }

    fn action_name(&self, action: Action) -> String {
        self.in_context(format_args!("action_name({action:?})"), || self.0.action_name(action))
    }

    fn footprint(&self, action: Action) -> Footprint {
        self.in_context(format_args!("footprint({action:?})"), || self.0.footprint(action))
    }

    fn material(&self) -> i32 {
        self.in_context(format_args!("material"), || self.0.material())
    }

    fn heuristic(&self) -> i32 {
        self.in_context(format_args!("heuristic"), || self.0.heuristic())
    }

    fn wrapped(&self) -> Option<&dyn Any> {
        Some(&self.0)
    }
}

/// The definition of `G`, with positions and a solver that explain their panics.
pub(crate) struct DefinitionWithPanicContext<G>(pub GameDefinition<G>);

impl<G: Game> Definition for DefinitionWithPanicContext<G> {
    type State = PanicContext<G>;

    fn spec(&self) -> Spec {
        self.0.spec()
    }

    fn start(&self) -> PanicContext<G> {
        PanicContext(self.0.start())
    }

    fn transform_action(&self, action: Action, symmetry: Symmetry) -> Action {
        self.0.transform_action(action, symmetry)
    }

    fn solver(&self) -> Option<Box<dyn Solver>> {
        Some(Box::new(SolverWithPanicContext::<G>(self.0.solver()?, PhantomData)))
    }
}

/// A solver works on the bare game, so this can name only the position that it was given.
struct SolverWithPanicContext<G>(Box<dyn Solver>, PhantomData<G>);

fn solve_in_context<G: Game, T>(position: &Position, run: impl FnOnce() -> T) -> T {
    match position.downcast::<PanicContext<G>>() {
        Some(game) => game.in_context(format_args!("the solver"), run),
        None => run(),
    }
}

impl<G: Game> Solver for SolverWithPanicContext<G> {
    fn solve(&mut self, position: &Position, goal: Goal, patience: &mut Patience<'_>) -> Option<Solution> {
        solve_in_context::<G, _>(position, || self.0.solve(position, goal, patience))
    }

    fn expected_nodes(&self, position: &Position) -> f64 {
        solve_in_context::<G, _>(position, || self.0.expected_nodes(position))
    }

    fn score_actions(
        &mut self,
        position: &Position,
        goal: Goal,
        patience: &mut Patience<'_>,
    ) -> Option<Vec<(Action, i32)>> {
        solve_in_context::<G, _>(position, || self.0.score_actions(position, goal, patience))
    }
}
