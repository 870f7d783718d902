//! One round of the ladder: a champion's matches and its exam.

use std::{
    num::NonZero,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};
use spar_api::{Generation, Ladder, LadderEncounter, LadderRound, ModelRef, generation_name};
use spar_engine::{
    Bot, Engine, LeafBatcher, MoveError, Openings, SearchLimits, ShouldStop,
    exam::{self, ExamPosition},
    for_each_in_order,
    matches::play_pair,
    players::Entrant,
};
use spar_games::notation::WrittenGame;
use spar_model::{HashedModel, Model};
use spar_rating::Tally;
use spar_search::Baseline;
use spar_worker::ClientError;

use super::server_inference::ServerInference;
use crate::{Options, time_budget::TimeBudget};

/// A champion goes on to the next stronger baseline if it scores at least this.
const MIN_SCORE_TO_ADVANCE: f64 = 0.4;
/// Neighbouring baselines play each other for this many rounds, since every rating is anchored through them.
const CALIBRATION_ROUNDS: u64 = 10;
/// An engine that forfeits this often is broken, and more of its games would prove nothing.
const MAX_FORFEITS: usize = 2;
/// The earlier champions that a champion plays, counted back from the latest that is rated.
const PREDECESSORS: [usize; 2] = [0, 3];
/// With the server's inference, so many games or exam positions share each request.
const SEARCHES_AT_ONCE: usize = 64;

fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

pub(super) struct Round<'a> {
    budget: &'a TimeBudget<'a>,
    options: &'a Options,
    /// None if the networks run on this CPU.
    server: Option<&'a ServerInference>,
    /// The ratings when the round began.
    ladder: Ladder,
    should_stop: ShouldStop<'a>,
    pub report: LadderRound,
    /// Time spent playing, which leaves out any spent waiting for the server.
    busy: Duration,
    /// The games' CPU time on all cores together. With many games at once, it may be more than `busy`.
    cpu_time: Duration,
    /// The part of `busy` that later rounds will not need.
    setup_time: Duration,
}

impl<'a> Round<'a> {
    pub fn new(
        budget: &'a TimeBudget<'a>,
        options: &'a Options,
        server: Option<&'a ServerInference>,
        ladder: Ladder,
        should_stop: ShouldStop<'a>,
        generation: Generation,
    ) -> Self {
        Self {
            budget,
            options,
            server,
            ladder,
            should_stop,
            report: LadderRound { generation, encounters: Vec::new(), exam: None },
            busy: Duration::ZERO,
            cpu_time: Duration::ZERO,
            setup_time: Duration::ZERO,
        }
    }

    /// How long another round like it would take.
    pub fn recurring_time(&self) -> Duration {
        self.busy.saturating_sub(self.setup_time)
    }

    /// What it counts against `ladder.time_share`.
    pub fn cost(&self) -> Duration {
        self.busy.max(self.cpu_time)
    }

    fn batcher(&self) -> Option<&LeafBatcher> {
        self.server.map(|server| &server.batcher)
    }

    fn limits(&self) -> SearchLimits {
        SearchLimits::counted(self.budget.session.config.ladder.simulations, false)
    }

    /// Counts the time since `start` as work, less any outage of the server.
    fn add_busy_time(&mut self, start: Instant) {
        let elapsed = start.elapsed();
        let outage = self.server.map_or(Duration::ZERO, ServerInference::take_outage_time);
        let busy = elapsed.saturating_sub(outage);
        self.busy += busy;
        self.budget.session.count(|work| work.busy_seconds += busy.as_secs_f64());
    }

    fn download(&self, model: ModelRef) -> Result<(Entrant, HashedModel)> {
        let weights =
            Arc::new(Model::from_bytes(&self.budget.session.client.get_file("models", model.hash)?)?);
        let hashed = HashedModel { hash: model.hash, model: weights };
        let player =
            Entrant::model(&generation_name(model.generation), hashed.clone(), self.limits(), self.batcher());
        Ok((player, hashed))
    }

    /// Plays the round's parts in order of importance, since the run's end may cut it short. The exam's positions are
    /// generated in the first round, and kept in `exam_positions`.
    pub fn play(
        &mut self,
        champion: ModelRef,
        exam_positions: &mut Option<Vec<ExamPosition>>,
    ) -> Result<(), MoveError> {
        // A champion that was chosen by hand may be older than some that are rated.
        self.ladder.generations.retain(|rated| rated.model.generation < champion.generation);
        let (champion, weights) = self.download(champion)?;
        self.play_baselines(&champion)?;
        if let Ok(goal) = self.budget.session.config.stop.opponent.parse() {
            self.play_pairing(&champion, &Entrant::baseline(goal))?;
        }
        self.play_predecessors(&champion)?;
        for (name, engine) in &self.options.ladder.opponents {
            self.play_pairing(&champion, &Entrant::outside(name, engine.clone()))?;
        }
        self.take_exam(&weights, exam_positions)
    }

    /// Starts at the last baseline that is rated below the previous champion, and goes up until the score is too low.
    fn play_baselines(&mut self, champion: &Entrant) -> Result<(), MoveError> {
        let baselines = self.budget.session.config.baselines();
        let level = self.ladder.generations.last().and_then(|latest| latest.elo).map_or(0.0, |elo| elo.value);
        let is_below = |baseline: &Baseline| {
            self.ladder.elo_of(&baseline.to_string()).is_some_and(|elo| elo.value < level)
        };
        for rung in baselines.iter().rposition(is_below).unwrap_or(0)..baselines.len() {
            let score = self.play_pairing(champion, &Entrant::baseline(baselines[rung]))?;
            if let Some(lower) = rung.checked_sub(1) {
                self.calibrate([baselines[rung], baselines[lower]])?;
            }
            if score < MIN_SCORE_TO_ADVANCE {
                break;
            }
        }
        Ok(())
    }

    fn play_predecessors(&mut self, champion: &Entrant) -> Result<(), MoveError> {
        for back in PREDECESSORS {
            let Some(earlier) = self.ladder.generations.iter().rev().nth(back) else { continue };
            let opponent = match self.download(earlier.model) {
                Ok((opponent, _)) => opponent,
                // The server no longer has the model's file, as after a repair.
                Err(error) if error.downcast_ref().is_some_and(ClientError::is_stale) => continue,
                Err(error) => return Err(error.into()),
            };
            self.play_pairing(champion, &opponent)?;
        }
        Ok(())
    }

    fn take_exam(
        &mut self,
        model: &HashedModel,
        positions: &mut Option<Vec<ExamPosition>>,
    ) -> Result<(), MoveError> {
        let session = self.budget.session;
        let start = Instant::now();
        let positions = match positions {
            Some(positions) => positions,
            None => {
                let count = session.config.ladder.exam_positions;
                let generated =
                    exam::generate(&session.game, count, self.should_stop).ok_or(MoveError::Interrupted)?;
                self.setup_time = start.elapsed();
                positions.insert(generated)
            }
        };
        let mut engines = match self.batcher() {
            Some(batcher) => (0..SEARCHES_AT_ONCE)
                .map(|_| Engine::sharing_batcher(&session.game, model, batcher))
                .collect(),
            None => vec![Engine::new(&session.game, &model.model, NonZero::<usize>::MIN)],
        };
        let grade = exam::grade(&mut engines, self.limits(), positions, self.should_stop)?;
        self.report.exam = Some(grade.score()).filter(|score| score.positions > 0);
        self.add_busy_time(start);
        Ok(())
    }

    /// Plays two neighbouring baselines against each other, until the ladder has enough of their games.
    fn calibrate(&mut self, baselines: [Baseline; 2]) -> Result<(), MoveError> {
        let [upper, lower] = baselines.map(Entrant::baseline);
        let enough = CALIBRATION_ROUNDS * u64::from(self.budget.session.config.ladder.pairs);
        if self.ladder.tally(&upper.name, &lower.name).pairs() < enough {
            self.play_pairing(&upper, &lower)?;
        }
        Ok(())
    }

    /// Plays the round's pairs between two players, unless it already has. Returns the first one's score.
    fn play_pairing(&mut self, first: &Entrant, second: &Entrant) -> Result<f64, MoveError> {
        let config = &self.budget.session.config;
        let players = [first.name.clone(), second.name.clone()];
        if players[0] == players[1] || self.report.encounters.iter().any(|played| played.players == players) {
            return Ok(0.5);
        }
        let pairs = self.play_pairs(first, second, config.ladder.pairs)?;
        // Every champion is tested against `stop.opponent`, so one would soon pass by luck. More pairs must confirm it.
        let is_goal =
            first.name == generation_name(self.report.generation) && second.name == config.stop.opponent;
        if is_goal && pairs.pairs() == u64::from(config.ladder.pairs) && pairs.mean() >= config.stop.score {
            self.play_pairs(first, second, config.goal_pairs() - config.ladder.pairs)?;
        }
        Ok(pairs.mean())
    }

    fn games_at_once(&self, first: &Entrant, second: &Entrant) -> usize {
        if first.batched_limits().is_none() {
            1
        } else if second.is_outside() {
            // Each game needs an engine process, and self-play must keep most of the cores.
            self.options.cores.total().div_ceil(4)
        } else {
            SEARCHES_AT_ONCE
        }
    }

    /// Plays `count` pairs and adds them to the report, even if it is stopped partway. Returns the first player's
    /// pentanomial counts.
    fn play_pairs(&mut self, first: &Entrant, second: &Entrant, count: u32) -> Result<Tally, MoveError> {
        let session = self.budget.session;
        let config = &session.config;
        let players = [first.name.clone(), second.name.clone()];
        let start = Instant::now();
        let seed_parts = [
            config.seed,
            session.worker.0.into(),
            self.report.generation.0.into(),
            self.report.encounters.len() as u64,
        ];
        let seed = rand::Rng::next_u64(&mut spar_search::seeded(&seed_parts));
        let openings = Openings::Random { moves: config.gate.opening_moves };
        let openings = openings.take(&session.game.rules, count as usize, seed);
        let threads = self.games_at_once(first, second).min(openings.len());
        let mut bots: Vec<_> =
            (0..threads).map(|_| [first.new_bot(&session.game), second.new_bot(&session.game)]).collect();
        let numbered: Vec<_> = openings.iter().zip(0..).collect();
        let forfeit_count = AtomicUsize::new(0);
        let play_timed = |[a, b]: &mut [Box<dyn Bot>; 2], &(opening, index): &(&WrittenGame, u64)| {
            if forfeit_count.load(Ordering::Relaxed) >= MAX_FORFEITS {
                return None;
            }
            let mut rng = spar_search::seeded(&[seed, index]);
            let before = thread_cpu_time();
            let games = play_pair(opening, [&mut **a, &mut **b], &mut rng, self.should_stop);
            Some((games, thread_cpu_time() - before))
        };
        let mut pairs = Tally::default();
        let mut forfeits = Vec::new();
        let mut cpu_time = Duration::ZERO;
        // The first pairs to finish are the short games, so only an unbroken prefix counts if it is cut short.
        let outcome =
            for_each_in_order(&mut bots, &numbered, play_timed, |_, played| -> Result<(), MoveError> {
                let Some((games, took)) = played else { return Ok(()) };
                cpu_time += took;
                let games = games?;
                for forfeit in games.iter().filter_map(|game| game.forfeit.as_ref()) {
                    tracing::warn!("{} forfeits a game: {}", players[forfeit.player], forfeit.reason);
                    forfeits.push(forfeit.reason.clone());
                }
                forfeit_count.store(forfeits.len(), Ordering::Relaxed);
                pairs.add_pair(games.iter().map(|game| game.half_points).sum());
                Ok(())
            });
        self.add_busy_time(start);
        self.cpu_time += cpu_time;
        if pairs.pairs() > 0 {
            self.report.encounters.push(LadderEncounter { players, pairs, forfeits });
        }
        outcome?;
        Ok(pairs)
    }
}
