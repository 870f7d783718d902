//! Makes a [`GeneralGame`] a [`Definition`] and a [`State`]: it sorts the actions, applies the cap on moves, and checks
//! what the game says.

use std::{
    any::Any,
    fmt,
    hash::{Hash, Hasher},
};

use smallvec::SmallVec;
use spar_encoding::{ReturnRange, bits};

use super::{
    GeneralGame, NO_NOTATION, Observation, Options, SetupError, contract::require, score_scale, split_options,
};
use crate::{
    Action, ChanceOutcomes, Footprint, Outcome, Picture, Player, Returns, Symmetry, Turn,
    definition::{Definition, Spec, State, default_action_name, default_footprint, default_transform_action},
};

/// How far probabilities may be from summing to one, and returns from their range, by rounding.
const TOLERANCE: f32 = 1e-4;
/// The largest cap on moves. A game this long still fits in an upload once each policy is thinned to one entry.
const MAX_MOVES: usize = 100_000;

type Actions = SmallVec<[Action; 96]>;

/// A general game under the options of one run.
#[derive(Clone, Debug)]
pub struct GeneralDefinition<G> {
    /// The usual start, whatever the option `start` says.
    usual_start: GeneralState<G>,
    start: GeneralState<G>,
}

impl<G: GeneralGame> GeneralDefinition<G> {
    /// Sets the game up with options, which are `KEY=VALUE,...` or empty. A few hundred bytes are never freed.
    pub fn new(options: &str) -> Result<Self, SetupError> {
        let mut options = Options::parse(options)?;
        let setup = G::setup(&mut options)?;
        let start_text = options.get("start", String::new())?;
        let has_notation = || !setup.start.parse_position("").is_err_and(|why| why == NO_NOTATION);
        let name = options.canonical_name(G::NAME, |key| key != "start" || has_notation())?.leak();

        // Until their scale has been estimated, scores need only be known to be unbounded.
        let returns = setup.returns.unwrap_or(ReturnRange::Unbounded { scale: 1.0 });
        let geometry = setup.geometry.with_players(setup.players, returns, setup.has_points);
        if let Some(limit) = geometry.broken_limit() {
            return Err(SetupError::new(format!("its setup is beyond spar's limits: {limit}")));
        }
        if !(1..=MAX_MOVES).contains(&setup.max_moves) {
            return Err(SetupError::new(format!("its cap on moves must be from 1 to {MAX_MOVES}")));
        }
        if !(setup.typical_margin.is_finite() && setup.typical_margin > 0.0) {
            return Err(SetupError::new("its typical margin must be above 0"));
        }
        let mut spec = Spec {
            family: setup.family.unwrap_or(G::NAME),
            has_history: setup.has_history,
            typical_margin: setup.typical_margin,
            notation: setup.notation,
            has_chance: setup.has_chance,
            is_general: true,
            symmetries: setup.symmetries,
            // A given start may well be won for one seat.
            one_sided_random_play: setup.one_sided_random_play || !start_text.is_empty(),
            defaults: setup.defaults,
            look: setup.look,
            ..Spec::new(name, geometry, setup.max_moves)
        };
        if setup.returns.is_none() {
            spec.geometry.returns = ReturnRange::Unbounded {
                scale: score_scale::estimate(&GeneralState::new(setup.start.clone(), leak(spec))),
            };
        }
        let usual_start = GeneralState::new(setup.start, leak(spec));
        let mut definition = Self { start: usual_start.clone(), usual_start };
        if !start_text.is_empty() {
            let invalid = |why| SetupError::new(format!("the option start cannot be {start_text:?}: {why}"));
            definition.start = definition.parse_position(&start_text).map_err(invalid)?;
            if definition.start.turn() == Turn::Over {
                return Err(invalid("the game is over there".into()));
            }
        }
        Ok(definition)
    }
}

fn leak(spec: Spec) -> &'static Spec {
    Box::leak(Box::new(spec))
}

impl<G: GeneralGame> Definition for GeneralDefinition<G> {
    type State = GeneralState<G>;

    fn spec(&self) -> Spec {
        *self.start.spec
    }

    fn start(&self) -> GeneralState<G> {
        self.start.clone()
    }

    fn starts_alike(&self) -> bool {
        let (_, options) = split_options(self.start.spec.name);
        let setup = Options::parse(options).and_then(|mut options| G::setup(&mut options));
        setup.is_ok_and(|setup| setup.start == self.usual_start.game)
    }

    fn parse_position(&self, text: &str) -> Result<GeneralState<G>, String> {
        let game = self.usual_start.game.parse_position(text)?;
        Ok(GeneralState::new(game, self.start.spec))
    }

    fn training_start(&self, seed: u64) -> Option<String> {
        self.start.game.training_start(seed)
    }

    fn transform_action(&self, action: Action, symmetry: Symmetry) -> Action {
        match G::transform_action(action.index(), symmetry) {
            Some(image) => self.start.checked_action(image),
            None => default_transform_action(action, symmetry, self.start.spec.geometry),
        }
    }
}

/// A position of a general game, with the moves that are left before its cap.
#[derive(Clone)]
pub struct GeneralState<G> {
    game: G,
    moves_left: u32,
    spec: &'static Spec,
}

impl<G: GeneralGame> GeneralState<G> {
    fn new(game: G, spec: &'static Spec) -> Self {
        Self { game, moves_left: spec.max_moves as u32, spec }
    }

    #[inline]
    fn checked_seat(&self, method: &str, seat: usize) -> usize {
        let players = self.spec.geometry.players;
        require!(
            seat < players,
            "{method} names seat {seat}, which does not exist; the {players} seats count from 0"
        );
        seat
    }

    #[inline]
    fn checked_action(&self, action: usize) -> Action {
        let actions = self.spec.geometry.actions();
        require!(
            action < actions,
            "action {action} is out of range; the geometry's {actions} actions count from 0"
        );
        Action(action as u16)
    }

    /// What a seat may do, ascending and without repeats.
    #[inline]
    fn sorted_actions(&self, seat: usize, listed: impl IntoIterator<Item = usize>) -> Actions {
        let mut actions: Actions = listed.into_iter().map(|action| self.checked_action(action)).collect();
        require!(
            !actions.is_empty(),
            "seat {seat} is to move and has no legal action; give it one that passes, or \
             end the game"
        );
        actions.sort_unstable();
        actions.dedup();
        let bound = self.spec.geometry.legal_actions_bound();
        require!(
            actions.len() <= bound,
            "there are {} legal actions, and the geometry allows {bound}; raise Geometry::with_max_legal_actions",
            actions.len()
        );
        actions
    }

    fn one_for_each_seat(&self, method: &str, returns: &[f32]) -> Returns {
        let players = self.spec.geometry.players;
        require!(
            returns.len() == players,
            "{method} has the wrong length: it gives {returns:?}, and there are {players} seats"
        );
        require!(
            returns.iter().all(|earned| earned.is_finite()),
            "{method} is not finite: it gives {returns:?}"
        );
        Returns::from_fn(players, |seat| returns[seat])
    }

    fn checked_returns(&self, method: &str, returns: &[f32]) -> Returns {
        let checked = self.one_for_each_seat(method, returns);
        let range = self.spec.geometry.returns;
        let (min, max) = range.bounds().unwrap_or((f32::MIN, f32::MAX));
        let slack = TOLERANCE * max.abs().max(min.abs());
        let is_in_range = returns.iter().all(|earned| (min - slack..=max + slack).contains(earned));
        let is_balanced = !range.is_zero_sum() || (returns[0] + returns[1]).abs() <= slack;
        let is_result = range != ReturnRange::WinDrawLoss || returns[0].fract() == 0.0;
        require!(
            is_in_range && is_balanced && is_result,
            "{method} is out of range: it gives {returns:?}, and the setup declares {range}; \
             mend it, or declare another range with Setup::with_returns, with_zero_sum_returns or with_scores"
        );
        checked
    }

    /// The returns of an unfinished game that has reached its cap on moves.
    fn adjudicated(&self) -> Returns {
        let geometry = &self.spec.geometry;
        match self.adjudication() {
            Some(returns) => returns,
            None if geometry.has_points => self.checked_returns("returns", &self.game.returns()),
            None => {
                let nearest_zero = geometry.returns.bounds().map_or(0.0, |(min, max)| 0_f32.clamp(min, max));
                Returns::from_fn(geometry.players, |_| nearest_zero)
            }
        }
    }
}

#[warn(clippy::missing_trait_methods, reason = "the defaults are for games of two players without chance")]
impl<G: GeneralGame> State for GeneralState<G> {
    #[inline]
    fn turn(&self) -> Turn {
        if self.moves_left == 0 {
            return Turn::Over;
        }
        let turn = self.game.turn();
        match turn {
            Turn::Seat(seat) => _ = self.checked_seat("turn", seat),
            Turn::Chance => {
                require!(
                    self.spec.has_chance,
                    "it is chance's turn, and the setup declares no chance; add Setup::with_chance"
                );
            }
            Turn::Over => {}
        }
        turn
    }

    #[inline]
    fn to_move(&self) -> Player {
        Player::of_seat(self.turn().seat().unwrap_or(0))
    }

    #[inline]
    fn outcome(&self) -> Option<Outcome> {
        (self.turn() == Turn::Over).then(|| self.returns().outcome())
    }

    #[inline]
    fn returns(&self) -> Returns {
        if self.is_truncated() {
            return self.adjudicated();
        }
        if self.game.turn() == Turn::Over || self.spec.geometry.has_points {
            return self.checked_returns("returns", &self.game.returns());
        }
        Returns::zero(self.spec.geometry.players)
    }

    #[inline]
    fn legal_actions(&self) -> impl Iterator<Item = Action> {
        let actions = match self.turn() {
            Turn::Seat(seat) => self.sorted_actions(seat, self.game.legal_actions()),
            _ => self.chance_outcomes().into_iter().map(|(outcome, _)| outcome).collect(),
        };
        actions.into_iter()
    }

    #[inline]
    fn candidate_actions(&self) -> impl Iterator<Item = Action> {
        let actions = match self.turn() {
            Turn::Seat(seat) => self.sorted_actions(seat, self.game.candidate_actions()),
            _ => self.legal_actions().collect(),
        };
        actions.into_iter()
    }

    #[inline]
    fn write_legal_actions(&self, mask: &mut [u64]) {
        if self.turn() == Turn::Chance {
            bits::set(mask, Action::OF_AFTERSTATE.index());
            return;
        }
        for action in self.game.candidate_actions() {
            bits::set(mask, self.checked_action(action).index());
        }
    }

    fn chance_outcomes(&self) -> ChanceOutcomes {
        let mut outcomes = ChanceOutcomes::new();
        if self.turn() != Turn::Chance {
            return outcomes;
        }
        let mut sum = 0.0;
        for (outcome, probability) in self.game.chance_outcomes() {
            require!(
                outcome <= u16::MAX.into(),
                "chance's outcome {outcome} is out of range; outcomes are below 65,536"
            );
            require!(probability >= 0.0, "chance's outcome {outcome} has the probability {probability}");
            sum += f64::from(probability);
            if probability > 0.0 {
                outcomes.push((Action(outcome as u16), probability));
            }
        }
        require!(
            (sum - 1.0).abs() <= f64::from(TOLERANCE),
            "chance's probabilities do not sum to one, but to {}; divide each by their sum",
            sum as f32
        );
        outcomes.sort_unstable_by_key(|&(outcome, _)| outcome);
        // A deck may list a card once for each copy.
        outcomes.dedup_by(|repeat, kept| {
            let is_repeat = repeat.0 == kept.0;
            if is_repeat {
                kept.1 += repeat.1;
            }
            is_repeat
        });
        outcomes
    }

    #[inline]
    fn afterstate_seat(&self) -> Option<usize> {
        if self.turn() != Turn::Chance {
            return None;
        }
        Some(self.checked_seat("afterstate_seat", self.game.afterstate_seat()?))
    }

    #[inline]
    fn play(&mut self, action: Action) {
        self.game.play(action.index());
        self.moves_left -= 1;
    }

    #[inline]
    fn write_planes(&self, inputs: &mut [u64]) {
        self.game.observe(&mut Observation::new(&self.spec.geometry, inputs));
    }

    fn owner(&self, square: usize) -> Option<Player> {
        self.owner_seat(square).map(Player::of_seat)
    }

    fn owner_seat(&self, square: usize) -> Option<usize> {
        Some(self.checked_seat("owner", self.game.owner(square)?))
    }

    fn territory(&self, square: usize) -> Option<usize> {
        Some(self.checked_seat("territory", self.game.territory(square)?))
    }

    fn margin(&self) -> Option<f32> {
        let margin = self.game.margin()?;
        require!(margin.is_finite(), "margin is not finite: it gives {margin}");
        Some(margin)
    }

    fn view(&self) -> Symmetry {
        let view = self.game.view();
        require!(view.fits(self.spec.geometry), "the view transposes a board that is not square");
        view
    }

    fn resume(&mut self) {
        if self.turn() == Turn::Over
            && let Some(game) = self.game.resumed()
        {
            *self = Self::new(game, self.spec);
        }
    }

    fn position_text(&self) -> Option<String> {
        self.game.position_text()
    }

    fn transformed(&self, symmetry: Symmetry) -> Self {
        Self { game: self.game.transformed(symmetry), ..*self }
    }

    fn action_name(&self, action: Action) -> String {
        if let Some(name) = self.game.action_name(action.index()) {
            return name;
        }
        let geometry = self.spec.geometry;
        let is_on_board = self.turn() != Turn::Chance && default_footprint(action, geometry).to.is_some();
        if is_on_board { default_action_name(action, geometry) } else { action.0.to_string() }
    }

    fn footprint(&self, action: Action) -> Footprint {
        if self.turn() == Turn::Chance {
            return Footprint::OFF_BOARD;
        }
        self.game.footprint(action.index()).unwrap_or_else(|| default_footprint(action, self.spec.geometry))
    }

    fn material(&self) -> i32 {
        0
    }

    fn heuristic(&self) -> i32 {
        0
    }

    #[inline]
    fn is_truncated(&self) -> bool {
        self.moves_left == 0 && self.game.turn() != Turn::Over
    }

    fn adjudication(&self) -> Option<Returns> {
        Some(self.checked_returns("adjudicate", &self.game.adjudicate()?))
    }

    fn heuristic_returns(&self) -> Option<Returns> {
        Some(self.one_for_each_seat("heuristic", &self.game.heuristic()?))
    }

    fn text(&self) -> Option<String> {
        Some(self.game.to_string())
    }

    fn picture(&self) -> Option<Picture> {
        self.game.picture()
    }

    #[inline]
    fn is_ready(&self) -> bool {
        true
    }

    fn wrapped(&self) -> Option<&dyn Any> {
        Some(&self.game)
    }
}

impl<G: PartialEq> PartialEq for GeneralState<G> {
    fn eq(&self, other: &Self) -> bool {
        self.moves_left == other.moves_left && self.game == other.game
    }
}

impl<G: Eq> Eq for GeneralState<G> {}

impl<G: Hash> Hash for GeneralState<G> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.game.hash(hasher);
        self.moves_left.hash(hasher);
    }
}

impl<G: fmt::Debug> fmt::Debug for GeneralState<G> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.game.fmt(formatter)
    }
}
