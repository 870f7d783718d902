//! One round of the ladder: a champion's matches and its exam.

use std::{
    collections::BTreeMap,
    num::NonZero,
    ops::Range,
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
    matches::{Opening, PairOutcome, Rotation, pair_outcome, play_pair},
    players::Entrant,
};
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

/// The pairs of a pairing that have been played so far.
#[derive(Default)]
struct Played {
    outcomes: Vec<PairOutcome>,
    /// The reason for each forfeit.
    forfeits: Vec<String>,
}

pub(super) struct Round<'a> {
    budget: &'a TimeBudget<'a>,
    options: &'a Options,
    /// None if the networks run on this CPU.
    server: Option<&'a ServerInference>,
    /// The ratings when the round began.
    ladder: Ladder,
    should_stop: ShouldStop<'a>,
    /// The game's seats.
    seats: usize,
    pub report: LadderRound,
    /// In a game for one, each player's returns in the round's games, by its name.
    returns_alone: BTreeMap<String, Vec<f64>>,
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
        let seats = budget.session.game.rules.players();
        let bounds = budget.session.game.rules.geometry.returns.bounds();
        let return_bounds = bounds.filter(|_| seats == 1).map(<[f32; 2]>::from);
        Self {
            budget,
            options,
            server,
            ladder,
            should_stop,
            seats,
            report: LadderRound {
                generation,
                encounters: Vec::new(),
                exam: None,
                seats: (seats != 2).then_some(seats),
                return_bounds,
                returns: BTreeMap::new(),
            },
            returns_alone: BTreeMap::new(),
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
        // Champions of a game for one are compared by their mean returns, which the ladder already has.
        if self.seats > 1 {
            self.play_predecessors(&champion)?;
        }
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
        let pairs = self.play_pairs(first, second, 0..config.ladder.pairs)?;
        // Every champion is tested against `stop.opponent`, so one would soon pass by luck. More pairs must confirm it.
        let is_goal =
            first.name == generation_name(self.report.generation) && second.name == config.stop.opponent;
        if is_goal && pairs.pairs() == u64::from(config.ladder.pairs) && pairs.mean() >= config.stop.score {
            self.play_pairs(first, second, config.ladder.pairs..config.goal_pairs())?;
        }
        Ok(pairs.mean())
    }

    fn games_at_once(&self, players: &[&Entrant]) -> usize {
        if players[0].batched_limits().is_none() {
            1
        } else if players.iter().any(|player| player.is_outside()) {
            // Each game needs an engine process, and self-play must keep most of the cores.
            self.options.cores.total().div_ceil(4)
        } else {
            SEARCHES_AT_ONCE
        }
    }

    /// Plays the pairs with these numbers and adds them to the report, even if it is stopped partway. Returns the first
    /// player's pentanomial counts.
    fn play_pairs(
        &mut self,
        first: &Entrant,
        second: &Entrant,
        numbers: Range<u32>,
    ) -> Result<Tally, MoveError> {
        let numbers = numbers.start as usize..numbers.end as usize;
        let mut played = Played::default();
        let outcome = if self.seats == 1 {
            self.compare_alone([first, second], numbers, &mut played)
        } else {
            let stream = self.report.encounters.len() as u64;
            self.play_games(&[first, second], stream, 0..numbers.len(), &mut played)
        };
        let pairs: Tally = played.outcomes.iter().map(|outcome| outcome.score(0, None)).collect();
        if pairs.pairs() > 0 {
            let players = [first.name.clone(), second.name.clone()];
            self.report.encounters.push(LadderEncounter { players, pairs, forfeits: played.forfeits });
        }
        outcome?;
        Ok(pairs)
    }

    /// In a game for one, a round has one list of openings and dice. Each player plays those once, however many others
    /// it is compared with.
    fn compare_alone(
        &mut self,
        players: [&Entrant; 2],
        numbers: Range<usize>,
        played: &mut Played,
    ) -> Result<(), MoveError> {
        // The opponent is the quicker one, and goes first so that a round that is cut short has something to compare.
        let outcome = players.iter().rev().try_for_each(|player| self.play_alone(player, numbers.end));
        let [own, other] = players.map(|player| self.returns_alone.get(&player.name).into_iter().flatten());
        for (&own, &other) in own.zip(other).take(numbers.end).skip(numbers.start) {
            played.outcomes.push(PairOutcome::alone([own, other]));
        }
        outcome
    }

    /// Has a player play those of the round's first `count` games for one that it has not played yet.
    fn play_alone(&mut self, player: &Entrant, count: usize) -> Result<(), MoveError> {
        let done = self.returns_alone.get(&player.name).map_or(0, Vec::len);
        let mut played = Played::default();
        let outcome = self.play_games(&[player], 0, done.min(count)..count, &mut played);
        let returns = self.returns_alone.entry(player.name.clone()).or_default();
        returns.extend(played.outcomes.iter().map(|outcome| outcome.mean_return(0)));
        self.report.returns.insert(player.name.clone(), returns.iter().copied().collect());
        outcome
    }

    /// Plays the pairs with these numbers, from the openings and dice of one of the round's streams.
    fn play_games(
        &mut self,
        players: &[&Entrant],
        stream: u64,
        numbers: Range<usize>,
        played: &mut Played,
    ) -> Result<(), MoveError> {
        let session = self.budget.session;
        let config = &session.config;
        let rules = &session.game.rules;
        let start = Instant::now();
        let seed_parts = [config.seed, session.worker.0.into(), self.report.generation.0.into(), stream];
        let seed = rand::Rng::next_u64(&mut spar_search::seeded(&seed_parts));
        let openings = Openings::Random { moves: config.gate.opening_moves }.take(rules, numbers.end, seed);
        let numbered: Vec<_> = openings.iter().zip(0..).skip(numbers.start).collect();
        let threads = self.games_at_once(players).min(numbered.len());
        let new_bots = |_| players.iter().map(|player| player.new_bot(&session.game)).collect();
        let mut bots: Vec<Vec<_>> = (0..threads).map(new_bots).collect();
        let forfeit_count = AtomicUsize::new(0);
        let play_timed = |bots: &mut Vec<Box<dyn Bot>>, &(opening, index): &(&Opening, u64)| {
            if forfeit_count.load(Ordering::Relaxed) >= MAX_FORFEITS {
                return None;
            }
            let mut rng = spar_search::seeded(&[seed, index]);
            let before = thread_cpu_time();
            let games = play_pair(rules, opening, bots, &mut rng, self.should_stop);
            Some((games, thread_cpu_time() - before))
        };
        let rotation = Rotation { seats: self.seats, players: players.len() };
        let mut cpu_time = Duration::ZERO;
        // The first pairs to finish are the short games, so only an unbroken prefix counts if it is cut short.
        let outcome =
            for_each_in_order(&mut bots, &numbered, play_timed, |_, timed| -> Result<(), MoveError> {
                let Some((games, took)) = timed else { return Ok(()) };
                cpu_time += took;
                let games = games?;
                for forfeit in games.iter().filter_map(|game| game.forfeit.as_ref()) {
                    tracing::warn!("{} forfeits a game: {}", players[forfeit.player].name, forfeit.reason);
                    played.forfeits.push(forfeit.reason.clone());
                }
                forfeit_count.store(played.forfeits.len(), Ordering::Relaxed);
                played.outcomes.push(pair_outcome(rotation, &games));
                Ok(())
            });
        self.add_busy_time(start);
        self.cpu_time += cpu_time;
        outcome
    }
}
