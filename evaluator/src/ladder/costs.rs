//! What each player's games cost, and how the ladder has divided its time.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use spar_api::RatedGeneration;
use spar_engine::ShouldStop;
use spar_search::{Baseline, GameKind};

use super::{games::Played, plan::Slice};

/// What the ladder spends time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    /// The games that tell most about the gain and the rating.
    Rating,
    /// The champion's games against each baseline.
    Baselines,
    /// Its games against outside engines.
    Engines,
    /// Its games against `stop.opponent`.
    Goal,
    /// The games between baselines that fix the scale.
    Calibration,
    Exam,
}

impl Purpose {
    /// The most that it may take of the ladder's time.
    fn share(self) -> f64 {
        match self {
            Self::Rating => 1.0,
            Self::Goal => 0.6,
            Self::Baselines => 0.12,
            Self::Engines => 0.3,
            Self::Calibration => 0.25,
            Self::Exam => 0.04,
        }
    }
}

/// What is known of the seconds that a baseline takes for one seat's moves in a game.
#[derive(Clone, Copy)]
enum Probe {
    Measured(f64),
    MoreThan(f64),
}

/// All times are in seconds.
pub(super) struct Costs {
    game: GameKind,
    /// What each player that has played takes for its part of a pair, as the first of the two.
    by_player: HashMap<String, f64>,
    probes: HashMap<String, Probe>,
    by_purpose: HashMap<Purpose, f64>,
    /// What each baseline has taken of [`Purpose::Baselines`].
    by_opponent: HashMap<String, f64>,
}

impl Costs {
    pub fn new(game: &GameKind) -> Self {
        Self {
            game: *game,
            by_player: HashMap::new(),
            probes: HashMap::new(),
            by_purpose: HashMap::new(),
            by_opponent: HashMap::new(),
        }
    }

    pub fn spend(&mut self, purpose: Purpose, seconds: f64) {
        *self.by_purpose.entry(purpose).or_default() += seconds;
    }

    pub fn spent_in_all(&self) -> f64 {
        self.by_purpose.values().sum()
    }

    pub fn spent_against(&self, opponent: &str) -> f64 {
        self.by_opponent.get(opponent).copied().unwrap_or(0.0)
    }

    /// What a purpose has left of its share, counting that of a round which is about to play for `allowance`.
    pub fn credit(&self, purpose: Purpose, allowance: f64) -> f64 {
        purpose.share() * (self.spent_in_all() + allowance)
            - self.by_purpose.get(&purpose).copied().unwrap_or(0.0)
    }

    /// How many seats the second player of a pair has for each of the first's.
    fn opposing_seats(&self) -> f64 {
        self.game.rules.players().saturating_sub(1).max(1) as f64
    }

    pub fn add_slice(&mut self, slice: &Slice, played: &Played) {
        self.spend(slice.purpose, played.seconds);
        if slice.purpose == Purpose::Baselines {
            *self.by_opponent.entry(slice.players[1].clone()).or_default() += played.seconds;
        }
        let thinking: Duration = played.thinking.iter().sum();
        if played.outcomes.is_empty() || thinking.is_zero() {
            return;
        }
        let seats = [1.0, self.opposing_seats()];
        for (index, name) in slice.players.iter().enumerate() {
            let share = played.thinking[index].div_duration_f64(thinking);
            let latest = share * played.seconds / played.outcomes.len() as f64 / seats[index];
            let known = self.by_player.entry(name.clone()).or_insert(latest);
            *known = f64::midpoint(*known, latest);
        }
    }

    /// A player's part of a pair, if it has played or been probed.
    pub fn of(&self, player: &str) -> Option<f64> {
        match (self.by_player.get(player), self.probes.get(player)) {
            (Some(&seconds), _) => Some(seconds),
            (None, Some(Probe::Measured(seconds))) => Some(seconds * self.game.rules.players() as f64),
            _ => None,
        }
    }

    /// The same for the last of these champions. One that has not played is taken to cost what the one before it does.
    pub fn of_champion(&self, champions: &[RatedGeneration]) -> Option<f64> {
        champions.iter().rev().find_map(|champion| self.of(&champion.name()))
    }

    /// What a pair costs, given each player's part.
    pub fn of_pair(&self, [first, second]: [f64; 2]) -> f64 {
        first + self.opposing_seats() * second
    }

    /// A baseline's part of a pair, unless that is more than `limit`.
    ///
    /// A deep search of slow rules may take minutes for a game. So a baseline that has not played is timed on one move in
    /// the middle of a random game, which is cut off at its part of the limit.
    pub fn of_baseline(
        &mut self,
        baseline: Baseline,
        limit: f64,
        should_stop: ShouldStop<'_>,
    ) -> Option<f64> {
        let name = baseline.to_string();
        let seat_limit = limit / self.game.rules.players() as f64;
        let is_known = match self.probes.get(&name) {
            Some(&Probe::MoreThan(seconds)) => seat_limit < 2.0 * seconds,
            probe => probe.is_some() || self.by_player.contains_key(&name),
        };
        if !is_known {
            self.probes.insert(name.clone(), self.probe(baseline, seat_limit, should_stop));
        }
        self.of(&name).filter(|&seconds| seconds <= limit)
    }

    fn probe(&self, baseline: Baseline, limit: f64, should_stop: ShouldStop<'_>) -> Probe {
        let mut rng = spar_search::seeded(&[]);
        let mut position = self.game.rules.start();
        let mut decisions = Vec::new();
        loop {
            while position.play_chance(&mut rng).is_some() {}
            if position.turn().seat().is_none() {
                break;
            }
            let action = self.game.baseline_move(Baseline::Random, &position, &mut rng, should_stop);
            decisions.push(position.clone());
            assert!(position.play(action), "a baseline chooses among the legal actions");
        }
        let Some(middle) = decisions.get(decisions.len() / 2) else { return Probe::Measured(0.0) };
        let own_moves = decisions.len() as f64 / self.game.rules.players() as f64;
        let start = Instant::now();
        let estimate = || start.elapsed().as_secs_f64() * own_moves;
        let is_cut_off = || estimate() > limit || should_stop();
        self.game.baseline_move(baseline, middle, &mut rng, &is_cut_off);
        if is_cut_off() { Probe::MoreThan(limit) } else { Probe::Measured(estimate()) }
    }
}
