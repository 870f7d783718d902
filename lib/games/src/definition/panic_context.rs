//! Wraps a game so that a panic in its rules names the position that caused it.

use std::{
    any::Any,
    fmt,
    marker::PhantomData,
    panic::{self, AssertUnwindSafe},
};

use super::{Definition, SizedState, Spec, State};
use crate::{
    Action, ChanceOutcomes, Footprint, Goal, Outcome, Patience, Picture, Player, Position, Returns, Solution,
    Solver, Symmetry, Turn, general::contract::Breach,
};

/// A state that adds itself and the failing call to the message of any panic. It costs a copy of the
/// position for each move, so the built-in games do without.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PanicContext<S> {
    game: &'static str,
    state: S,
}

impl<S: SizedState> PanicContext<S> {
    fn in_context<T>(&self, call: fmt::Arguments<'_>, run: impl FnOnce() -> T) -> T {
        panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|cause| {
            if cause.is::<Breach>() {
                panic::resume_unwind(cause);
            }
            panic!(
                "{}: {call} panicked ({}) in this position: {:?}",
                self.game,
                panic_message(&*cause),
                self.state
            )
        })
    }
}

/// The message of a caught panic.
pub fn panic_message(cause: &(dyn Any + Send)) -> &str {
    let owned = cause.downcast_ref::<String>().map(String::as_str);
    owned.or(cause.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

#[warn(clippy::missing_trait_methods, reason = "a default would take the place of the game's own method")]
impl<S: SizedState> State for PanicContext<S> {
    fn to_move(&self) -> Player {
        self.in_context(format_args!("to_move"), || self.state.to_move())
    }

    fn outcome(&self) -> Option<Outcome> {
        self.in_context(format_args!("outcome"), || self.state.outcome())
    }

    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        let mut actions = self.in_context(format_args!("legal_actions"), || self.state.legal_actions());
        std::iter::from_fn(move || self.in_context(format_args!("legal_actions"), || actions.next()))
    }

    fn candidate_actions(&self) -> impl Iterator<Item = Action> {
        let mut actions = self.in_context(format_args!("legal_actions"), || self.state.candidate_actions());
        std::iter::from_fn(move || self.in_context(format_args!("legal_actions"), || actions.next()))
    }

    fn play(&mut self, action: Action) {
        let mut next = self.state.clone();
        self.in_context(format_args!("play({action:?})"), || next.play(action));
        self.state = next;
    }

    fn write_planes(&self, planes: &mut [u64]) {
        self.in_context(format_args!("write_planes"), || self.state.write_planes(planes));
    }

    fn owner(&self, square: usize) -> Option<Player> {
        self.in_context(format_args!("owner({square})"), || self.state.owner(square))
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        let state =
            self.in_context(format_args!("transformed({symmetry:?})"), || self.state.transformed(symmetry));
        Self { state, ..*self }
    }

    fn action_name(&self, action: Action) -> String {
        self.in_context(format_args!("action_name({action:?})"), || self.state.action_name(action))
    }

    fn footprint(&self, action: Action) -> Footprint {
        self.in_context(format_args!("footprint({action:?})"), || self.state.footprint(action))
    }

    fn material(&self) -> i32 {
        self.in_context(format_args!("material"), || self.state.material())
    }

    fn heuristic(&self) -> i32 {
        self.in_context(format_args!("heuristic"), || self.state.heuristic())
    }

    fn turn(&self) -> Turn {
        self.in_context(format_args!("turn"), || self.state.turn())
    }

    fn returns(&self) -> Returns {
        self.in_context(format_args!("returns"), || self.state.returns())
    }

    fn chance_outcomes(&self) -> ChanceOutcomes {
        self.in_context(format_args!("chance_outcomes"), || self.state.chance_outcomes())
    }

    fn is_truncated(&self) -> bool {
        self.in_context(format_args!("turn"), || self.state.is_truncated())
    }

    fn afterstate_seat(&self) -> Option<usize> {
        self.in_context(format_args!("afterstate_seat"), || self.state.afterstate_seat())
    }

    fn write_legal_actions(&self, mask: &mut [u64]) {
        self.in_context(format_args!("legal_actions"), || self.state.write_legal_actions(mask));
    }

    fn owner_seat(&self, square: usize) -> Option<usize> {
        self.in_context(format_args!("owner({square})"), || self.state.owner_seat(square))
    }

    fn territory(&self, square: usize) -> Option<usize> {
        self.in_context(format_args!("territory({square})"), || self.state.territory(square))
    }

    fn margin(&self) -> Option<f32> {
        self.in_context(format_args!("margin"), || self.state.margin())
    }

    fn view(&self) -> Symmetry {
        self.in_context(format_args!("view"), || self.state.view())
    }

    fn resume(&mut self) {
        let mut resumed = self.state.clone();
        self.in_context(format_args!("resumed"), || resumed.resume());
        self.state = resumed;
    }

    fn position_text(&self) -> Option<String> {
        self.in_context(format_args!("position_text"), || self.state.position_text())
    }

    fn adjudication(&self) -> Option<Returns> {
        self.in_context(format_args!("adjudicate"), || self.state.adjudication())
    }

    fn heuristic_returns(&self) -> Option<Returns> {
        self.in_context(format_args!("heuristic"), || self.state.heuristic_returns())
    }

    fn text(&self) -> Option<String> {
        self.in_context(format_args!("Display"), || self.state.text())
    }

    fn picture(&self) -> Option<Picture> {
        self.in_context(format_args!("picture"), || self.state.picture())
    }

    fn is_ready(&self) -> bool {
        self.state.is_ready()
    }

    fn wrapped(&self) -> Option<&dyn Any> {
        self.state.wrapped().or(Some(&self.state))
    }
}

/// A definition with positions and a solver that explain their panics.
pub struct DefinitionWithPanicContext<D>(pub D);

impl<D: Definition> DefinitionWithPanicContext<D> {
    fn wrap(&self, state: D::State) -> PanicContext<D::State> {
        PanicContext { game: self.0.spec().name, state }
    }
}

impl<D: Definition> Definition for DefinitionWithPanicContext<D> {
    type State = PanicContext<D::State>;

    fn spec(&self) -> Spec {
        self.0.spec()
    }

    fn start(&self) -> Self::State {
        self.wrap(self.0.start())
    }

    fn starts_alike(&self) -> bool {
        self.0.starts_alike()
    }

    fn parse_position(&self, text: &str) -> Result<Self::State, String> {
        Ok(self.wrap(self.0.parse_position(text)?))
    }

    fn training_start(&self, seed: u64) -> Option<String> {
        self.0.training_start(seed)
    }

    fn transform_action(&self, action: Action, symmetry: Symmetry) -> Action {
        self.0.transform_action(action, symmetry)
    }

    fn solver(&self) -> Option<Box<dyn Solver>> {
        Some(Box::new(SolverWithPanicContext::<D::State>(self.0.solver()?, PhantomData)))
    }
}

/// A solver works on the bare game, so this can name only the position that it was given.
struct SolverWithPanicContext<S>(Box<dyn Solver>, PhantomData<S>);

fn solve_in_context<S: SizedState, T>(position: &Position, run: impl FnOnce() -> T) -> T {
    match position.downcast::<PanicContext<S>>() {
        Some(game) => game.in_context(format_args!("the solver"), run),
        None => run(),
    }
}

impl<S: SizedState> Solver for SolverWithPanicContext<S> {
    fn solve(&mut self, position: &Position, goal: Goal, patience: &mut Patience<'_>) -> Option<Solution> {
        solve_in_context::<S, _>(position, || self.0.solve(position, goal, patience))
    }

    fn expected_nodes(&self, position: &Position) -> f64 {
        solve_in_context::<S, _>(position, || self.0.expected_nodes(position))
    }

    fn score_actions(
        &mut self,
        position: &Position,
        goal: Goal,
        patience: &mut Patience<'_>,
    ) -> Option<Vec<(Action, i32)>> {
        solve_in_context::<S, _>(position, || self.0.score_actions(position, goal, patience))
    }
}
