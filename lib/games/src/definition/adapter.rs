//! Makes every [`Game`] a [`Definition`] and a [`State`].

use std::marker::PhantomData;

use super::{Definition, Spec, State};
use crate::{Action, Footprint, Game, Outcome, Player, Solver, Symmetry};

/// The constants and associated functions of `G`, as a value of no size.
pub(crate) struct GameDefinition<G>(PhantomData<G>);

impl<G: Game> GameDefinition<G> {
    pub const NEW: Self = Self(PhantomData);
}

impl<G: Game> Definition for GameDefinition<G> {
    type State = G;

    fn spec(&self) -> Spec {
        Spec {
            family: G::FAMILY,
            symmetries: G::SYMMETRIES,
            one_sided_random_play: G::ONE_SIDED_RANDOM_PLAY,
            defaults: G::DEFAULTS,
            look: G::LOOK,
            notation: G::NOTATION,
            ..Spec::new(G::NAME, G::GEOMETRY, G::MAX_MOVES)
        }
    }

    fn start(&self) -> G {
        G::start()
    }

    fn transform_action(&self, action: Action, symmetry: Symmetry) -> Action {
        G::transform_action(action, symmetry)
    }

    fn solver(&self) -> Option<Box<dyn Solver>> {
        G::solver()
    }
}

impl<G: Game> State for G {
    #[inline]
    fn to_move(&self) -> Player {
        Game::to_move(self)
    }

    #[inline]
    fn outcome(&self) -> Option<Outcome> {
        Game::outcome(self)
    }

    #[inline]
    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        Game::legal_actions(self)
    }

    #[inline]
    fn play(&mut self, action: Action) {
        Game::play(self, action);
    }

    #[inline]
    fn write_planes(&self, planes: &mut [u64]) {
        Game::write_planes(self, planes);
    }

    #[inline]
    fn owner(&self, square: usize) -> Option<Player> {
        Game::owner(self, square)
    }

    #[inline]
    fn transformed(&self, symmetry: Symmetry) -> Self {
        Game::transformed(self, symmetry)
    }

    #[inline]
    fn action_name(&self, action: Action) -> String {
        Game::action_name(self, action)
    }

    #[inline]
    fn footprint(&self, action: Action) -> Footprint {
        Game::footprint(self, action)
    }

    #[inline]
    fn material(&self) -> i32 {
        Game::material(self)
    }

    #[inline]
    fn heuristic(&self) -> i32 {
        Game::heuristic(self)
    }
}
