//! A model playing as well as it can: the exact solver where that is in reach, and PUCT search elsewhere.

use std::{
    cmp::Reverse,
    num::NonZero,
    time::{Duration, Instant},
};

use spar_games::{Action, Goal, Patience, Position, Rules, Solution, Solver};
use spar_model::{BackendError, HashedModel, Model};
use spar_search::{Algorithm, GameKind, Puct, RootMove, Search, Settings};

use crate::{Effort, LeafBatcher, leaf_pool::LeafPool, players::Interrupt};

/// The solver may take about as long as the simulations would have.
const NODES_PER_SIMULATION: f64 = 300.0;
const NODES_PER_SECOND: f64 = 2e7;
/// The most leaves that one search sends to a batcher at once. More would be faster, and each would be chosen more blindly.
const MAX_BATCHED_LEAVES: usize = 256;

/// What came of thinking about a position. Values are for the player to move.
#[derive(Clone, Debug)]
pub struct Thought {
    /// The move to play.
    pub action: Action,
    /// The expected result in -1..=1.
    pub value: f32,
    /// What the solver proved, if anything.
    pub exact: Option<(Goal, i32)>,
    /// The search's moves, most visited first. Empty if the solver chose.
    pub moves: Vec<RootMove>,
    /// Network evaluations and solver nodes.
    pub nodes: u64,
}

impl Thought {
    /// Visits of the root, counting those kept from earlier searches.
    pub fn simulations(&self) -> u32 {
        self.moves.iter().map(|root_move| root_move.visits).sum()
    }
}

/// The legal move, if there is only one. A player makes it at once, and only analysis needs to think about it.
pub fn forced_move(position: &Position) -> Option<Action> {
    let mut actions = position.legal_actions();
    let first = actions.next()?;
    actions.next().is_none().then_some(first)
}

/// Keeps its tree and its solver's table from move to move.
pub struct Thinker {
    search: Box<dyn Search>,
    pool: LeafPool,
    solver: Option<Box<dyn Solver>>,
    rules: Rules,
    reuse_tree: bool,
}

impl Thinker {
    /// Runs the model on so many of this CPU's threads.
    pub fn new(game: &GameKind, model: &Model, threads: NonZero<usize>) -> Self {
        Self::with_pool(game, LeafPool::new(&game.rules, model, threads))
    }

    /// Sends one leaf at a time to a batcher, which merges them with those of other searches. It searches just as one
    /// CPU thread does.
    pub fn among_many(game: &GameKind, model: &HashedModel, batcher: &LeafBatcher) -> Self {
        Self::with_pool(game, LeafPool::batched(&game.rules, model, batcher, 1))
    }

    /// Sends many leaves at a time, for a search that must fill the batches by itself.
    pub fn filling_batches(game: &GameKind, model: &HashedModel, batcher: &LeafBatcher) -> Self {
        batcher.warm_up(model, MAX_BATCHED_LEAVES);
        Self::with_pool(game, LeafPool::batched(&game.rules, model, batcher, MAX_BATCHED_LEAVES))
    }

    fn with_pool(game: &GameKind, pool: LeafPool) -> Self {
        Self {
            search: game.new_search(),
            pool,
            solver: game.rules.solver(),
            rules: game.rules,
            reuse_tree: false,
        }
    }

    /// Makes the next move independent of all before it.
    pub fn forget(&mut self) {
        (self.reuse_tree, self.solver) = (false, self.rules.solver());
        self.pool.forget();
    }

    /// The move to play in an unfinished position, for a caller that has no use for its value.
    pub fn choose(
        &mut self,
        position: &Position,
        effort: Effort,
        interrupt: Interrupt<'_>,
    ) -> Result<Action, BackendError> {
        match forced_move(position) {
            Some(action) => Ok(action),
            None => Ok(self.think(position, effort, interrupt)?.action),
        }
    }

    /// Chooses a move in an unfinished position, and values it. An interruption only cuts the thinking short.
    pub fn think(
        &mut self,
        position: &Position,
        effort: Effort,
        interrupt: Interrupt<'_>,
    ) -> Result<Thought, BackendError> {
        let start = Instant::now();
        let solved = self.with_solver(position, effort, interrupt, |solver, patience| {
            let result = solver.solve(position, Goal::Result, patience)?;
            Some(
                solver
                    .solve(position, Goal::Score, patience)
                    .map_or((Goal::Result, result), |score| (Goal::Score, score)),
            )
        });
        let exact = solved.0.map(|(goal, solution)| (goal, solution.score));
        // All that is known of a proved loss is that every move loses, so there the network picks the most stubborn.
        if let Some((goal, Solution { action: Some(action), score, .. })) = solved.0
            && (goal == Goal::Score || score >= 0)
        {
            return Ok(Thought {
                action,
                value: score.signum() as f32,
                exact,
                moves: Vec::new(),
                nodes: solved.1,
            });
        }

        let settings =
            Settings { simulations: effort.simulations, algorithm: Algorithm::Puct(Puct::default()) };
        if std::mem::replace(&mut self.reuse_tree, true) {
            self.search.resume(position, settings, 0);
        } else {
            self.search.start(position, settings, 0);
        }
        // Leave a little for the last batch and for the reply.
        let deadline =
            effort.time.map_or(Duration::MAX, |time| time - (time / 30).min(Duration::from_millis(10)));
        let mut evaluated = 0;
        let _under_way = self.pool.begin_search();
        while self.search.tree_bytes() < effort.max_tree_bytes()
            && let Some(leaves) = self.pool.step(&mut *self.search, evaluated, effort.time.is_some())?
        {
            evaluated += leaves;
            if start.elapsed() >= deadline || interrupt() {
                break;
            }
        }
        let mut moves = self.search.root_moves();
        let conclusion = self.search.conclude();
        moves.sort_by_key(|root_move| (root_move.action != conclusion.action, Reverse(root_move.visits)));
        let value = exact.map_or(moves[0].value.unwrap_or(conclusion.value), |(_, score)| score as f32);
        Ok(Thought { action: conclusion.action, value, exact, moves, nodes: solved.1 + evaluated as u64 })
    }

    /// The exact score of every legal move, best first, if the solver can find them within the effort.
    pub fn solve_moves(
        &mut self,
        position: &Position,
        effort: Effort,
        interrupt: Interrupt<'_>,
    ) -> Option<Vec<(Action, i32)>> {
        let solve = |solver: &mut dyn Solver, patience: &mut Patience<'_>| {
            solver.score_actions(position, Goal::Score, patience)
        };
        let mut scores = self.with_solver(position, effort, interrupt, solve).0?;
        scores.sort_by_key(|&(_, score)| Reverse(score));
        Some(scores)
    }

    /// The most visited line of the last search that begins with this move.
    pub fn line(&self, first: Action) -> Vec<Action> {
        self.search.principal_variation(first)
    }

    /// Gives the solver half of the time, if it has a chance. Also returns its nodes.
    fn with_solver<T>(
        &mut self,
        position: &Position,
        effort: Effort,
        interrupt: Interrupt<'_>,
        work: impl FnOnce(&mut dyn Solver, &mut Patience<'_>) -> Option<T>,
    ) -> (Option<T>, u64) {
        let (start, time) = (Instant::now(), effort.time.map_or(Duration::MAX, |time| time / 2));
        let nodes = f64::from(effort.simulations) * NODES_PER_SIMULATION;
        let in_reach = |solver: &&mut Box<dyn Solver>| {
            solver.expected_nodes(position) < nodes.min(time.as_secs_f64() * NODES_PER_SECOND)
        };
        let Some(solver) = self.solver.as_mut().filter(|solver| effort.solver && in_reach(solver)) else {
            return (None, 0);
        };
        let give_up = |visited| visited as f64 > nodes || start.elapsed() >= time || interrupt();
        let mut patience = Patience::until(&give_up);
        (work(&mut **solver, &mut patience), patience.nodes())
    }
}

#[cfg(test)]
mod tests {
    use spar_model::Shape;
    use spar_search::Registry;

    use super::*;

    fn thinker_after(game: &str, moves: &[&str]) -> (Thinker, Position) {
        let game = Registry::builtin().get(game).unwrap();
        let shape = Shape { geometry: game.rules.geometry, blocks: 1, channels: 16, value_units: 8 };
        let model = Model::random(game.rules.name, shape, 0);
        let mut position = game.rules.start();
        for name in moves {
            assert!(position.play(position.parse_action(name).unwrap()));
        }
        (Thinker::new(&game, &model, NonZero::<usize>::MIN), position)
    }

    #[test]
    fn a_forced_move_is_played_without_a_search_but_can_still_be_analysed() {
        let (mut thinker, position) = thinker_after("reversi", &["e6", "f4", "g3", "c6", "c4"]);
        let effort = Effort::counted(50, true);
        let action = thinker.choose(&position, effort, &|| panic!("it began to think")).unwrap();
        assert_eq!(position.action_name(action), "f3");
        assert_eq!(thinker.think(&position, effort, &|| false).unwrap().simulations(), 50);
    }

    #[test]
    fn a_tree_stays_within_its_bytes_from_move_to_move() {
        let (mut thinker, mut position) = thinker_after("gomoku", &[]);
        let effort = Effort { tree_mb: 1, ..Effort::counted(crate::MAX_SIMULATIONS, false) };
        for _ in 0..3 {
            let thought = thinker.think(&position, effort, &|| false).unwrap();
            assert!((175..190).contains(&thought.simulations()), "{}", thought.simulations());
            let one_simulation = 5600;
            assert!(thinker.search.tree_bytes() < effort.max_tree_bytes() + one_simulation);
            assert!(position.play(thought.action));
        }
    }
}
