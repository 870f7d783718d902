//! A model playing one position as well as it can: with the endgame solver where that is affordable, and with PUCT
//! search elsewhere.

mod leaf_batcher;
mod leaf_pool;
pub(crate) mod limits;
mod progress;
mod tuning;

use std::{
    cmp::Reverse,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    num::NonZero,
    time::{Duration, Instant},
};

use spar_config::EngineSettings;
use spar_games::{Action, Goal, Patience, Position, Returns, Rules, Solution, Solver};
use spar_model::{BackendError, HashedModel, Model};
use spar_search::{Algorithm, GameKind, Puct, RootMove, Search, Settings};

use self::leaf_pool::LeafPool;
pub use self::{
    leaf_batcher::LeafBatcher,
    limits::{MAX_SIMULATIONS, SearchLimitArgs, SearchLimits},
    progress::Progress,
    tuning::Tuning,
};
use crate::ShouldStop;

/// Solver nodes that take about as long as one simulation. It turns a limit on simulations into the solver's budget.
const NODES_PER_SIMULATION: f64 = 300.0;
/// Turns a time limit into the solver's budget.
const NODES_PER_SECOND: f64 = 2e7;
/// The most leaves that one search sends to a batcher at once. Larger batches run faster, but more of their leaves are
/// chosen under virtual loss, without one another's values.
const MAX_BATCHED_LEAVES: usize = 256;

/// What an [`Engine`] found out about a position. Values and scores are for the player to move.
#[derive(Clone, Debug)]
pub struct Analysis {
    /// The move to play.
    pub action: Action,
    /// The expected result in -1..=1, on the network's scale.
    pub value: f32,
    /// Each seat's expected final return, in the game's units.
    pub returns: Returns,
    /// What the solver proved, if anything: the result (-1, 0 or 1), or the game's own score.
    pub exact: Option<(Goal, i32)>,
    /// The root's moves: the chosen one, then the others by visits. Empty if the solver chose.
    pub moves: Vec<RootMove>,
    /// Leaves evaluated, plus solver nodes.
    pub nodes: u64,
}

impl Analysis {
    /// Visits of the root, counting those kept from earlier searches.
    pub fn simulations(&self) -> u32 {
        self.moves.iter().map(|root_move| root_move.visits).sum()
    }
}

/// The only move that is worth a thought, if there is just one. It can be played without a search.
pub fn forced_move(position: &Position) -> Option<Action> {
    let mut actions = position.candidate_actions();
    let first = actions.next()?;
    actions.next().is_none().then_some(first)
}

/// Seeds the dice that a search imagines. With one seed for all positions, it would favour the same rolls on every move.
fn seed_for(position: &Position) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(position)
}

/// The returns of two players, given that of the one to move.
fn zero_sum_returns(position: &Position, of_mover: f32) -> Returns {
    Returns::from_fn(2, |seat| if seat == position.to_move().seat() { of_mover } else { -of_mover })
}

/// Searches one position at a time. It keeps its tree, its evaluation cache and the solver's transposition table from
/// move to move.
pub struct Engine {
    search: Box<dyn Search>,
    pool: LeafPool,
    solver: Option<Box<dyn Solver>>,
    rules: Rules,
    puct: Puct,
    reuse_tree: bool,
    /// The only moves that the next search may choose. Empty allows all.
    allowed_moves: Vec<Action>,
}

impl Engine {
    /// An engine that runs the model on this CPU.
    pub fn new(game: &GameKind, model: &Model, threads: NonZero<usize>) -> Self {
        Self::with_pool(game, LeafPool::new(&game.rules, model, threads))
    }

    /// An engine that shares a batcher with many others. It sends one leaf at a time, so it searches just as one CPU
    /// thread does.
    pub fn sharing_batcher(game: &GameKind, model: &HashedModel, batcher: &LeafBatcher) -> Self {
        Self::with_pool(game, LeafPool::batched(&game.rules, model, batcher, 1))
    }

    /// An engine that has a batcher to itself, and so fills each batch with many leaves of its own.
    pub fn filling_batches(game: &GameKind, model: &HashedModel, batcher: &LeafBatcher) -> Self {
        batcher.warm_up(model, MAX_BATCHED_LEAVES);
        Self::with_pool(game, LeafPool::batched(&game.rules, model, batcher, MAX_BATCHED_LEAVES))
    }

    fn with_pool(game: &GameKind, pool: LeafPool) -> Self {
        let EngineSettings { puct, proving } = EngineSettings::of(&game.rules).unwrap_or_else(|error| {
            tracing::warn!("{error}; the engine has its usual settings");
            EngineSettings::default()
        });
        let mut search = game.new_search();
        search.set_proving(proving);
        Self {
            search,
            puct,
            pool,
            solver: game.rules.solver(),
            rules: game.rules,
            reuse_tree: false,
            allowed_moves: Vec::new(),
        }
    }

    /// Drops the tree, the cache and the solver's table, so that the next move is independent of all before it.
    pub fn forget(&mut self) {
        self.reuse_tree = false;
        self.solver = self.rules.solver();
        self.pool.forget();
    }

    /// Keeps the next search to these moves, unless none of them is a candidate. The solver does not heed it.
    pub fn restrict_next_search(&mut self, moves: Vec<Action>) {
        self.allowed_moves = moves;
    }

    /// The move to play where a seat is to move. Unlike [`think`](Self::think), it does not search a forced move.
    pub fn choose(
        &mut self,
        position: &Position,
        limits: SearchLimits,
        should_stop: ShouldStop<'_>,
    ) -> Result<Action, BackendError> {
        match forced_move(position) {
            Some(action) => Ok(action),
            None => Ok(self.think(position, limits, should_stop)?.action),
        }
    }

    /// Chooses a move where a seat is to move, and values it. If it is stopped early, it returns the best so far.
    pub fn think(
        &mut self,
        position: &Position,
        limits: SearchLimits,
        should_stop: ShouldStop<'_>,
    ) -> Result<Analysis, BackendError> {
        self.solve_or_search(position, limits, should_stop, &mut |_| should_stop())
    }

    /// Like [`think`](Self::think), but it shows its search to `watch` after each batch of leaves, and stops once that
    /// returns true.
    pub fn think_aloud(
        &mut self,
        position: &Position,
        limits: SearchLimits,
        watch: &mut dyn FnMut(&Progress<'_>) -> bool,
    ) -> Result<Analysis, BackendError> {
        self.solve_or_search(position, limits, &|| false, watch)
    }

    /// The last search, which has evaluated so many leaves in so much time.
    pub fn progress(&self, nodes: u64, elapsed: Duration) -> Progress<'_> {
        Progress { search: &*self.search, nodes, elapsed }
    }

    fn solve_or_search(
        &mut self,
        position: &Position,
        limits: SearchLimits,
        should_stop: ShouldStop<'_>,
        watch: &mut dyn FnMut(&Progress<'_>) -> bool,
    ) -> Result<Analysis, BackendError> {
        let start = Instant::now();
        let allowed_moves = std::mem::take(&mut self.allowed_moves);
        let (solved, mut solver_nodes) = self.with_solver(position, limits, should_stop, |solver, budget| {
            // The result is cheaper to prove than the score, and is kept if the budget then runs out.
            let result = solver.solve(position, Goal::Result, budget)?;
            match solver.solve(position, Goal::Score, budget) {
                Some(score) => Some((Goal::Score, score)),
                None => Some((Goal::Result, result)),
            }
        });
        let exact = solved.map(|(goal, solution)| (goal, solution.score));
        // A proved loss without a score ranks no move above another, so the search picks the best resistance.
        if let Some((goal, Solution { action: Some(action), score, .. })) = solved
            && (goal == Goal::Score || score >= 0)
        {
            return Ok(Analysis {
                action,
                value: score.signum() as f32,
                returns: zero_sum_returns(position, score.signum() as f32),
                exact,
                moves: Vec::new(),
                nodes: solver_nodes,
            });
        }

        let settings = Settings {
            simulations: limits.simulations,
            algorithm: Algorithm::Puct(limits.tuning.apply(self.puct)),
        };
        let seed = seed_for(position);
        if self.reuse_tree && allowed_moves.is_empty() {
            self.search.resume(position, settings, seed);
        } else {
            self.search.start(position, settings, seed);
            self.search.restrict_root(&allowed_moves);
        }
        self.reuse_tree = allowed_moves.is_empty();
        // Leave a little time for the last batch and for the reply.
        let deadline =
            limits.time.map_or(Duration::MAX, |time| time - (time / 30).min(Duration::from_millis(10)));
        let mut evaluated = 0;
        let _active = self.pool.begin_search();
        while self.search.tree_bytes() < limits.max_tree_bytes()
            && let Some(leaves) = self.pool.step(&mut *self.search, evaluated, limits.time.is_some())?
        {
            evaluated += leaves;
            // Where the root is known to be lost, so is every move, and proving that would only hide the best resistance.
            if limits.solver && exact.is_none() {
                solver_nodes += self.solve_visited(&|| start.elapsed() >= deadline || should_stop());
            }
            let elapsed = start.elapsed();
            let is_decided = limits.time.is_some() && self.search.proven_result().is_some();
            if elapsed >= deadline || is_decided || watch(&self.progress(evaluated as u64, elapsed)) {
                break;
            }
        }
        let mut moves = self.search.root_moves();
        let result = self.search.conclude();
        moves.sort_by_key(|root_move| (root_move.action != result.action, Reverse(root_move.visits)));
        let value = exact.map_or(moves[0].value.unwrap_or(result.value), |(_, score)| score as f32);
        let returns =
            if self.rules.is_minimax() { zero_sum_returns(position, value) } else { result.returns };
        Ok(Analysis {
            action: result.action,
            value,
            returns,
            exact,
            moves,
            nodes: solver_nodes + evaluated as u64,
        })
    }

    /// Like [`think`](Self::think), but as a new engine would. An engine that is only used in this way keeps its cache
    /// where a hit is exactly what the network would give.
    pub fn think_afresh(
        &mut self,
        position: &Position,
        limits: SearchLimits,
    ) -> Result<Analysis, BackendError> {
        self.reuse_tree = false;
        self.solver = self.rules.solver();
        // A hit may stem from a mirror image or from another backend, and it changes which leaves share a batch.
        if self.rules.symmetries.len() == 1 && limits.time.is_none() && self.pool.takes_single_leaves() {
            return self.think(position, limits, &|| false);
        }
        self.pool.forget();
        let analysis = self.think(position, limits, &|| false);
        self.pool.forget();
        analysis
    }

    /// The exact score of every legal move, best first, if the solver can find them within the limits.
    pub fn solve_moves(
        &mut self,
        position: &Position,
        limits: SearchLimits,
        should_stop: ShouldStop<'_>,
    ) -> Option<Vec<(Action, i32)>> {
        let (scores, _) = self.with_solver(position, limits, should_stop, |solver, budget| {
            solver.score_actions(position, Goal::Score, budget)
        });
        let mut scores = scores?;
        scores.sort_by_key(|&(_, score)| Reverse(score));
        Some(scores)
    }

    /// The most visited line of the last search that begins with this move.
    pub fn principal_variation(&self, first: Action) -> Vec<Action> {
        self.search.principal_variation(first)
    }

    /// Solves the positions in the tree that have had so many visits that solving them is likely to cost less than those
    /// did. Returns the number of nodes visited.
    fn solve_visited(&mut self, should_stop: &dyn Fn() -> bool) -> u64 {
        let Some(solver) = &mut self.solver else { return 0 };
        let mut nodes = 0;
        self.search.solve_visited(&mut |position, visits| {
            let affordable_nodes = f64::from(visits) * NODES_PER_SIMULATION;
            if solver.expected_nodes(position) > affordable_nodes {
                return None;
            }
            let give_up = |visited| visited as f64 > 2.0 * affordable_nodes || should_stop();
            let mut budget = Patience::until(&give_up);
            let solution = solver.solve(position, Goal::Result, &mut budget);
            nodes += budget.nodes();
            Some(solution?.score)
        });
        nodes
    }

    /// Runs `solve` with at most half of the time, unless the position is expected to need more. Also returns the
    /// number of nodes visited.
    fn with_solver<T>(
        &mut self,
        position: &Position,
        limits: SearchLimits,
        should_stop: ShouldStop<'_>,
        solve: impl FnOnce(&mut dyn Solver, &mut Patience<'_>) -> Option<T>,
    ) -> (Option<T>, u64) {
        let start = Instant::now();
        let max_time = limits.time.map_or(Duration::MAX, |time| time / 2);
        let max_nodes = f64::from(limits.simulations) * NODES_PER_SIMULATION;
        let affordable_nodes = max_nodes.min(max_time.as_secs_f64() * NODES_PER_SECOND);
        let solver = match &mut self.solver {
            Some(solver) if limits.solver && solver.expected_nodes(position) < affordable_nodes => solver,
            _ => return (None, 0),
        };
        let give_up = |visited| visited as f64 > max_nodes || start.elapsed() >= max_time || should_stop();
        let mut budget = Patience::until(&give_up);
        let solved = solve(&mut **solver, &mut budget);
        (solved, budget.nodes())
    }
}

#[cfg(test)]
mod tests {
    use spar_model::Shape;
    use spar_search::Registry;

    use super::*;

    fn engine_after(game: &str, moves: &[&str]) -> (Engine, Position) {
        let game = Registry::builtin().get(game).unwrap();
        let geometry = game.rules.geometry;
        let shape = if geometry.has_board() {
            Shape::resnet(geometry, 1, 16, 8)
        } else {
            Shape::mlp(geometry, 1, 16, 8)
        };
        let model = Model::random(game.rules.name, shape, 0);
        let mut position = game.rules.start();
        for name in moves {
            assert!(position.play(position.parse_action(name).unwrap()));
        }
        (Engine::new(&game, &model, NonZero::<usize>::MIN), position)
    }

    #[test]
    fn a_forced_move_is_played_without_a_search_but_can_still_be_analysed() {
        let (mut engine, position) = engine_after("reversi", &["e6", "f4", "g3", "c6", "c4"]);
        let limits = SearchLimits::counted(50, true);
        let action = engine.choose(&position, limits, &|| panic!("it began to think")).unwrap();
        assert_eq!(position.action_name(action), "f3");
        assert_eq!(engine.think(&position, limits, &|| false).unwrap().simulations(), 50);
    }

    #[test]
    fn the_cache_keeps_the_value_of_every_seat() {
        let (mut engine, position) = engine_after("pig3", &["roll", "6"]);
        let limits = SearchLimits::counted(100, false);
        let evaluated = engine.think_afresh(&position, limits).unwrap().returns;
        assert_eq!(engine.think_afresh(&position, limits).unwrap().returns, evaluated);
    }

    #[test]
    fn each_position_imagines_its_own_dice() {
        let mut first_rolls = std::collections::HashSet::new();
        for score in 0..40 {
            let (mut engine, position) = engine_after(&format!("pig,start={score} 0 1 0"), &[]);
            let roll = engine.think(&position, SearchLimits::counted(2, false), &|| false).unwrap().action;
            first_rolls.insert(engine.principal_variation(roll)[1]);
        }
        assert_eq!(first_rolls.len(), 6);
    }

    #[test]
    fn a_tree_stays_within_its_bytes_from_move_to_move() {
        let (mut engine, mut position) = engine_after("gomoku", &[]);
        let limits = SearchLimits { tree_mb: 1, ..SearchLimits::counted(crate::MAX_SIMULATIONS, false) };
        for _ in 0..3 {
            let analysis = engine.think(&position, limits, &|| false).unwrap();
            assert!((175..190).contains(&analysis.simulations()), "{}", analysis.simulations());
            let one_simulation = 5600;
            assert!(engine.search.tree_bytes() < limits.max_tree_bytes() + one_simulation);
            assert!(position.play(analysis.action));
        }
    }
}
