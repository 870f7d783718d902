//! Plays a slice: some pairs of games between two players of the ladder.

use std::{
    collections::HashSet,
    num::NonZero,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use lru::LruCache;
use parking_lot::Mutex;
use spar_api::ModelRef;
use spar_engine::{
    Bot, LeafBatcher, MoveError, MoveRequest, Openings, SearchLimits, ShouldStop, for_each_in_order,
    matches::{GameResult, Opening, PairOutcome, Rotation, pair_outcome, play_pair},
    players::Entrant,
};
use spar_games::Action;
use spar_model::{FileHash, HashedModel, Model};
use spar_worker::{ClientError, Session, ThreadTime};

use super::{
    costs::Purpose, plan::Slice, round::Round, server_inference::ServerInference, stopwatch::Stopwatch,
};
use crate::Options;

/// An engine that forfeits this often in a round is broken, and more of its games would prove nothing.
pub(super) const MAX_FORFEITS: usize = 2;
/// With the server's inference, so many games or exam positions share each request.
pub(super) const SEARCHES_AT_ONCE: usize = 64;
/// The champion, and the opponent that it met last.
const CACHED_MODELS: NonZero<usize> = NonZero::new(2).unwrap();

/// What a slice has played, even if it was stopped partway.
#[derive(Default)]
pub(super) struct Played {
    pub outcomes: Vec<PairOutcome>,
    /// The reason for each forfeit.
    pub forfeits: Vec<String>,
    /// The first player's seat and all the moves, for each game that it lost.
    pub losses: Vec<(usize, Vec<Action>)>,
    /// What it counts against `ladder.time_share`.
    pub seconds: f64,
    /// The time that each player took to choose its moves.
    pub thinking: [Duration; 2],
}

/// A bot that adds up the time that it takes.
struct TimedBot {
    bot: Box<dyn Bot>,
    thinking: Arc<Mutex<Duration>>,
}

impl Bot for TimedBot {
    fn choose(&mut self, request: MoveRequest<'_>) -> Result<Action, MoveError> {
        let start = Instant::now();
        let choice = self.bot.choose(request);
        *self.thinking.lock() += start.elapsed();
        choice
    }
}

pub(super) struct Games<'a> {
    pub session: &'a Session,
    pub options: &'a Options,
    /// None if the networks run on this CPU.
    server: Option<&'a ServerInference>,
    models: LruCache<FileHash, HashedModel>,
    /// The models whose files the server no longer has, as after a repair.
    lost_models: HashSet<FileHash>,
}

impl<'a> Games<'a> {
    pub fn new(session: &'a Session, options: &'a Options, server: Option<&'a ServerInference>) -> Self {
        Self { session, options, server, models: LruCache::new(CACHED_MODELS), lost_models: HashSet::new() }
    }

    pub fn stopwatch(&self) -> Stopwatch<'a> {
        Stopwatch::start(self.session, self.server)
    }

    pub fn batcher(&self) -> Option<&'a LeafBatcher> {
        self.server.map(|server| &server.batcher)
    }

    pub fn limits(&self) -> SearchLimits {
        SearchLimits::counted(self.session.config.ladder.simulations, false)
    }

    pub fn is_lost(&self, model: ModelRef) -> bool {
        self.lost_models.contains(&model.hash)
    }

    pub fn download(&mut self, model: ModelRef) -> Result<HashedModel> {
        let fetch = || {
            let weights = Model::from_bytes(&self.session.client.get_file("models", model.hash)?)?;
            Ok(HashedModel { hash: model.hash, model: Arc::new(weights) })
        };
        self.models.try_get_or_insert(model.hash, fetch).cloned()
    }

    fn entrant(&mut self, name: &str, round: &Round) -> Result<Entrant, MoveError> {
        if let Ok(baseline) = name.parse() {
            return Ok(Entrant::baseline(baseline));
        }
        if let Some((_, engine)) = self.options.ladder.opponents.iter().find(|(own, _)| own == name) {
            return Ok(Entrant::outside(name, engine.clone()));
        }
        let champion = round.champions().iter().find(|champion| champion.name() == name);
        let model = champion.with_context(|| format!("the ladder has no player {name}"))?.model;
        match self.download(model) {
            Ok(weights) => Ok(Entrant::model(name, weights, self.limits(), self.batcher())),
            Err(error)
                if model != round.champion().model
                    && error.downcast_ref().is_some_and(ClientError::is_stale) =>
            {
                self.lost_models.insert(model.hash);
                Err(MoveError::Interrupted)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// What was played, and why not more if it was cut short.
    pub fn play(
        &mut self,
        slice: &Slice,
        round: &Round,
        should_stop: ShouldStop<'_>,
    ) -> (Played, Result<(), MoveError>) {
        let stopwatch = self.stopwatch();
        let mut played = Played::default();
        let [first, second] = slice.players.each_ref().map(|name| self.entrant(name, round));
        let players = match (first, second) {
            (Ok(first), Ok(second)) => [first, second],
            (Err(error), _) | (_, Err(error)) => return (played, Err(error)),
        };
        let mut of_helpers = ThreadTime::default();
        let outcome = self.play_pairs(&players, slice, round, should_stop, &mut played, &mut of_helpers);
        let is_shared = players.iter().any(|player| player.is_outside() || player.batched_limits().is_some());
        played.seconds = if is_shared { stopwatch.stop_shared(of_helpers) } else { stopwatch.stop_local() };
        (played, outcome)
    }

    fn games_at_once(&self, players: &[Entrant; 2]) -> usize {
        if players[0].batched_limits().is_none() {
            1
        } else if players.iter().any(Entrant::is_outside) {
            // Each game needs an engine process, and self-play must keep most of the cores.
            self.options.cores.total().div_ceil(4)
        } else {
            SEARCHES_AT_ONCE
        }
    }

    /// The seed of a slice's openings, dice and players, and the number of its first pair among those of that seed.
    fn seed(&self, slice: &Slice, round: &Round) -> (u64, usize) {
        let [first, second] = &slice.players;
        // Every run of a game plays the same games between its baselines, and so gets the same scale.
        if slice.purpose == Purpose::Calibration {
            let seed = FileHash::of(format!("{first} {second}").as_bytes()).prefix();
            return (seed, round.tally(first, second).pairs() as usize);
        }
        let generation = round.champion().model.generation;
        let parts = [
            self.session.config.seed,
            self.session.worker.0.into(),
            generation.0.into(),
            round.slices().into(),
        ];
        (rand::Rng::next_u64(&mut spar_search::seeded(&parts)), 0)
    }

    /// Adds to `played`, and adds the time of any other threads to `of_helpers`.
    fn play_pairs(
        &self,
        players: &[Entrant; 2],
        slice: &Slice,
        round: &Round,
        should_stop: ShouldStop<'_>,
        played: &mut Played,
        of_helpers: &mut ThreadTime,
    ) -> Result<(), MoveError> {
        let Session { config, game, .. } = self.session;
        let (seed, first_pair) = self.seed(slice, round);
        let openings = Openings::Random { moves: config.gate.opening_moves };
        let openings = openings.take(&game.rules, first_pair + slice.pairs as usize, seed);
        let numbered: Vec<_> = openings.iter().zip(0..).skip(first_pair).collect();
        let threads = self.games_at_once(players).min(numbered.len());
        let thinking: [Arc<Mutex<Duration>>; 2] = Default::default();
        let new_bot = |index: usize| -> Box<dyn Bot> {
            Box::new(TimedBot { bot: players[index].new_bot(game), thinking: thinking[index].clone() })
        };
        let mut bots: Vec<_> = (0..threads).map(|_| [0, 1].map(new_bot)).collect();
        let forfeit_count = AtomicUsize::new(round.forfeits(&slice.players[1]));
        let play_timed = |bots: &mut [Box<dyn Bot>; 2], &(opening, index): &(&Opening, u64)| {
            if forfeit_count.load(Ordering::Relaxed) >= MAX_FORFEITS {
                return None;
            }
            let mut rng = spar_search::seeded(&[seed, index]);
            let before = ThreadTime::now();
            let games = play_pair(&game.rules, opening, bots, &mut rng, should_stop);
            Some((games, before.elapsed()))
        };
        // The first pairs to finish are the short games, so only an unbroken prefix counts if it is cut short.
        let outcome =
            for_each_in_order(&mut bots, &numbered, play_timed, |_, timed| -> Result<(), MoveError> {
                let Some((games, used)) = timed else { return Ok(()) };
                if threads > 1 {
                    *of_helpers = *of_helpers + used;
                }
                let games = games?;
                for forfeit in games.iter().filter_map(|game| game.forfeit.as_ref()) {
                    tracing::warn!("{} forfeits a game: {}", players[forfeit.player].name, forfeit.reason);
                    played.forfeits.push(forfeit.reason.clone());
                    forfeit_count.fetch_add(1, Ordering::Relaxed);
                }
                played.add_pair(game.rules.players(), games);
                Ok(())
            });
        played.thinking = thinking.map(|time| *time.lock());
        outcome
    }
}

impl Played {
    fn add_pair(&mut self, seats: usize, games: Vec<GameResult>) {
        let outcome = pair_outcome(Rotation { seats, players: 2 }, &games);
        // The first player has seat number n in game number n. In a game for one, it plays only the first.
        for (seat, (game, place)) in games.into_iter().zip(outcome.places(0, None)).enumerate() {
            if place.is_lt() {
                self.losses.push((seat, game.moves));
            }
        }
        self.outcomes.push(outcome);
    }
}
