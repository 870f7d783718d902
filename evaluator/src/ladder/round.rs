//! One champion's games and exam.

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
use spar_games::notation::WrittenGame;
use spar_model::{HashedModel, Model};
use spar_protocol::{
    ClientError,
    api::{Generation, Ladder, LadderEncounter, LadderRound, ModelRef, generation_name},
};
use spar_rating::Tally;
use spar_search::Baseline;

use super::server_inference::ServerInference;
use crate::{
    Effort, LeafBatcher, Openings, Options, Thinker, duel,
    exam::{self, Question},
    for_each_in_order,
    pace::Pace,
    players::{Entrant, Interrupt, Mover, Trouble},
};

/// A champion goes on up the list of baselines for as long as it scores this much.
const CLIMBING_SCORE: f64 = 0.4;
/// Neighbouring baselines play each other for this many rounds, since every rating hangs from their chain.
const CALIBRATION_ROUNDS: u64 = 10;
/// An engine that forfeits this often is broken, and more of its games would prove nothing.
const MAX_FORFEITS: usize = 2;
/// Earlier champions that it plays, counted back from the latest.
const PREDECESSORS: [usize; 2] = [0, 3];
/// With the server's inference, so many games or exam positions share each request.
const SEARCHES_AT_ONCE: usize = 64;

fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

pub(super) struct Round<'a> {
    pace: &'a Pace<'a>,
    options: &'a Options,
    /// None if the networks run on this CPU.
    server: Option<&'a ServerInference>,
    /// As it stood when the round began.
    ladder: Ladder,
    interrupt: Interrupt<'a>,
    pub report: LadderRound,
    /// Time spent playing, which leaves out any spent waiting for the server.
    busy: Duration,
    /// What the games took of all cores together. With many games at once, it may be more than `busy`.
    cpu_time: Duration,
    /// The part of `busy` that later rounds will not need.
    setup_time: Duration,
}

impl<'a> Round<'a> {
    pub fn new(
        pace: &'a Pace<'a>,
        options: &'a Options,
        server: Option<&'a ServerInference>,
        ladder: Ladder,
        interrupt: Interrupt<'a>,
        generation: Generation,
    ) -> Self {
        Self {
            pace,
            options,
            server,
            ladder,
            interrupt,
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

    fn effort(&self) -> Effort {
        Effort::counted(self.pace.session.config.ladder.simulations, false)
    }

    fn count(&mut self, start: Instant) {
        let busy = start
            .elapsed()
            .saturating_sub(self.server.map_or(Duration::ZERO, ServerInference::take_outage_time));
        self.busy += busy;
        self.pace.session.count(|work| work.busy_seconds += busy.as_secs_f64());
    }

    fn download(&self, model: ModelRef) -> Result<(Entrant, HashedModel)> {
        let weights = Arc::new(Model::from_bytes(&self.pace.session.client.get_file("models", model.hash)?)?);
        let hashed = HashedModel { hash: model.hash, model: weights };
        let entrant =
            Entrant::model(&generation_name(model.generation), hashed.clone(), self.effort(), self.batcher());
        Ok((entrant, hashed))
    }

    /// In order of importance, since the run's end may cut it short.
    pub fn play(&mut self, champion: ModelRef, questions: &mut Option<Vec<Question>>) -> Result<(), Trouble> {
        let session = self.pace.session;
        // A champion that was chosen by hand may be older than some that are rated.
        self.ladder.generations.retain(|rated| rated.model.generation < champion.generation);
        let (champion, weights) = self.download(champion)?;
        let baselines = session.config.baselines();
        let level = self.ladder.generations.last().and_then(|latest| latest.elo).map_or(0.0, |elo| elo.value);
        let is_below = |baseline: &Baseline| {
            self.ladder.elo_of(&baseline.to_string()).is_some_and(|elo| elo.value < level)
        };
        for rung in baselines.iter().rposition(is_below).unwrap_or(0)..baselines.len() {
            let score = self.encounter(&champion, &Entrant::baseline(baselines[rung]))?;
            if let Some(lower) = rung.checked_sub(1) {
                self.calibrate([baselines[rung], baselines[lower]])?;
            }
            if score < CLIMBING_SCORE {
                break;
            }
        }
        let goal = session.config.stop.opponent.parse().ok().map(Entrant::baseline);
        goal.iter().try_for_each(|goal| self.encounter(&champion, goal).map(drop))?;
        for back in PREDECESSORS {
            if let Some(earlier) = self.ladder.generations.iter().rev().nth(back).map(|rated| rated.model) {
                match self.download(earlier) {
                    // Its model was lost to damage.
                    Err(error) if error.downcast_ref().is_some_and(ClientError::is_stale) => {}
                    downloaded => {
                        self.encounter(&champion, &downloaded?.0)?;
                    }
                }
            }
        }
        for (name, engine) in &self.options.ladder.opponents {
            self.encounter(&champion, &Entrant::outside(name, engine.clone()))?;
        }

        let start = Instant::now();
        if questions.is_none() {
            let count = session.config.ladder.exam_positions;
            *questions =
                Some(exam::generate(&session.game, count, self.interrupt).ok_or(Trouble::Interrupted)?);
            self.setup_time = start.elapsed();
        }
        let mut thinkers = match self.batcher() {
            Some(batcher) => {
                (0..SEARCHES_AT_ONCE).map(|_| Thinker::among_many(&session.game, &weights, batcher)).collect()
            }
            None => vec![Thinker::new(&session.game, &weights.model, NonZero::<usize>::MIN)],
        };
        let grade = exam::grade(
            &mut thinkers,
            self.effort(),
            questions.as_deref().unwrap_or_default(),
            self.interrupt,
        )?;
        self.report.exam = Some(grade.score()).filter(|score| score.positions > 0);
        self.count(start);
        Ok(())
    }

    fn calibrate(&mut self, baselines: [Baseline; 2]) -> Result<(), Trouble> {
        let [upper, lower] = baselines.map(Entrant::baseline);
        let enough = CALIBRATION_ROUNDS * u64::from(self.pace.session.config.ladder.pairs);
        if self.ladder.tally(&upper.name, &lower.name).pairs() < enough {
            self.encounter(&upper, &lower)?;
        }
        Ok(())
    }

    /// Plays the round's pairs between two players, unless it already has. Returns the first one's score.
    fn encounter(&mut self, first: &Entrant, second: &Entrant) -> Result<f64, Trouble> {
        let (config, players) = (&self.pace.session.config, [first.name.clone(), second.name.clone()]);
        if players[0] == players[1] || self.report.encounters.iter().any(|played| played.players == players) {
            return Ok(0.5);
        }
        let pairs = self.play_pairs(first, second, config.ladder.pairs)?;
        // Every champion gets a try at the goal, so one lucky encounter must not end the run.
        let is_goal =
            first.name == generation_name(self.report.generation) && second.name == config.stop.opponent;
        if is_goal && pairs.pairs() == u64::from(config.ladder.pairs) && pairs.mean() >= config.stop.score {
            self.play_pairs(first, second, config.goal_pairs() - config.ladder.pairs)?;
        }
        Ok(pairs.mean())
    }

    fn games_at_once(&self, first: &Entrant, second: &Entrant) -> usize {
        if first.batched_effort().is_none() {
            1
        } else if second.is_outside() {
            // Each game has a process of the engine's, and self-play must keep most of the cores.
            self.options.cores.total().div_ceil(4)
        } else {
            SEARCHES_AT_ONCE
        }
    }

    fn play_pairs(&mut self, first: &Entrant, second: &Entrant, count: u32) -> Result<Tally, Trouble> {
        let (session, players) = (self.pace.session, [first.name.clone(), second.name.clone()]);
        let (config, start) = (&session.config, Instant::now());
        let place = [
            config.seed,
            session.worker.0.into(),
            self.report.generation.0.into(),
            self.report.encounters.len() as u64,
        ];
        let seed = rand::Rng::next_u64(&mut spar_search::seeded(&place));
        let openings = Openings::Random { moves: config.gate.opening_moves }.take(
            &session.game.rules,
            count as usize,
            seed,
        );
        let seat_both = |_| [first.seat(&session.game), second.seat(&session.game)];
        let mut boards: Vec<_> =
            (0..self.games_at_once(first, second).min(openings.len())).map(seat_both).collect();
        let numbered: Vec<_> = openings.iter().zip(0..).collect();
        let forfeit_count = AtomicUsize::new(0);
        let play_pair = |[a, b]: &mut [Box<dyn Mover>; 2], &(opening, index): &(&WrittenGame, u64)| {
            let mut rng = spar_search::seeded(&[seed, index]);
            let is_worth_playing = forfeit_count.load(Ordering::Relaxed) < MAX_FORFEITS;
            let before = thread_cpu_time();
            let games = is_worth_playing
                .then(|| duel::play_pair(opening, [&mut **a, &mut **b], &mut rng, self.interrupt));
            (games, thread_cpu_time() - before)
        };
        let mut pairs = Tally::default();
        let mut forfeits = Vec::new();
        let mut cpu_time = Duration::ZERO;
        // The first pairs to finish are the short games, so only an unbroken prefix counts if it is cut short.
        let outcome = for_each_in_order(&mut boards, &numbered, play_pair, |_, (games, took)| {
            cpu_time += took;
            let Some(games) = games.transpose()? else { return Ok(()) };
            for forfeit in games.iter().filter_map(|game| game.forfeit.as_ref()) {
                tracing::warn!("{} forfeits a game: {}", players[forfeit.player], forfeit.reason);
                forfeits.push(forfeit.reason.clone());
            }
            forfeit_count.store(forfeits.len(), Ordering::Relaxed);
            pairs.add_pair(games.iter().map(|game| game.half_points).sum());
            Ok(())
        });
        self.count(start);
        self.cpu_time += cpu_time;
        self.report.encounters.extend((pairs.pairs() > 0).then_some(LadderEncounter {
            players,
            pairs,
            forfeits,
        }));
        outcome.map(|()| pairs)
    }
}
