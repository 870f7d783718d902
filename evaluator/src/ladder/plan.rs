//! Chooses a round's next slice.
//!
//! The first slices are *essential*: one for the rating, a few pairs against each opponent, and the exam. The round is
//! reported once they are played. Each [`Purpose`] keeps to its share of the time, and the rating gets all the rest.

use spar_api::{NamedLeague, fit_returns};
use spar_config::Config;
use spar_engine::ShouldStop;
use spar_rating::{CALIBRATION_PAIRS, LeagueFit};
use spar_search::Baseline;

use super::{
    costs::{Costs, Purpose},
    exam::Exam,
    games::{Games, MAX_FORFEITS},
    next_baseline::{self, Candidate, FIRST_PAIRS},
    round::Round,
};

/// A slice lasts about this many seconds, unless one pair takes longer.
const SLICE_SECONDS: f64 = 0.6;
/// An outside engine is started for each slice, so its slices are this many times as long.
const ENGINE_SLICE_FACTOR: f64 = 20.0;
/// The champion also meets the next baseline if the one before is at most this many Elo above it.
const REACH_ELO: f64 = 100.0;
/// Games against a baseline that is this many Elo below the champion are spot checks. A loss to one shows a blind spot,
/// and says little about the champion's strength against its equals.
const SPOT_CHECK_ELO: f64 = 400.0;
/// Such a baseline is skipped if it takes this many times as long as the champion.
const SLOW_BASELINE: f64 = 2.0;
/// The most that is saved up for the first pairs against one baseline, as a share of a round's time.
const SAVED_UP_SHARE: f64 = 0.33;
/// The last champion's round ends early once this many times `ladder.pairs` count towards the ratings.
const LAST_ROUND_SLICES: u64 = 8;
/// The share of the last round that the games against the baselines may take.
const LAST_ROUND_BASELINES: f64 = 0.7;

/// Some pairs of games between two players.
#[derive(Clone, Debug)]
pub(super) struct Slice {
    pub purpose: Purpose,
    /// A baseline or an outside engine is the second, unless both are baselines.
    pub players: [String; 2],
    pub pairs: u32,
    pub is_spot_check: bool,
    is_essential: bool,
}

pub(super) enum Plan {
    Games(Slice),
    /// The exam, which has this many seconds left of its share.
    Exam {
        seconds: f64,
    },
}

impl Plan {
    pub fn is_essential(&self) -> bool {
        match self {
            Self::Games(slice) => slice.is_essential,
            Self::Exam { .. } => true,
        }
    }
}

/// How many more pairs the champion must play against `stop.opponent`. Every champion is tested, so one would soon pass by
/// luck. A score that reaches the goal in `ladder.pairs` must therefore hold up over more.
pub(super) fn goal_pairs_wanted(games: &Games<'_>, round: &Round) -> u32 {
    let config = &games.session.config;
    let opponent = &config.stop.opponent;
    if opponent.is_empty() || !games.options.ladder.knows(opponent) {
        return 0;
    }
    let tally = round.tally(&round.champion().name(), opponent);
    let played = tally.pairs() as u32;
    let is_hopeless = tally.score().high < config.stop.score || round.forfeits(opponent) >= MAX_FORFEITS;
    let wanted = if tally.mean() >= config.stop.score && played >= config.ladder.pairs {
        config.goal_pairs()
    } else {
        config.ladder.pairs
    };
    if is_hopeless { 0 } else { wanted.saturating_sub(played) }
}

pub(super) struct Planner<'a> {
    games: &'a Games<'a>,
    config: &'a Config,
    round: &'a Round,
    costs: &'a Costs,
    /// The seconds of play that a round is expected to have.
    allowance: f64,
    champion: String,
    named: NamedLeague,
    fit: LeagueFit,
    /// The baselines within the champion's reach that are quick enough to play, weakest first, each with its cost.
    baselines: Vec<(String, f64)>,
}

impl<'a> Planner<'a> {
    pub fn new(
        games: &'a Games<'a>,
        round: &'a Round,
        costs: &'a mut Costs,
        allowance: f64,
        should_stop: ShouldStop<'_>,
    ) -> Self {
        let config = &games.session.config;
        let named = NamedLeague::new(round.champions(), round.table());
        let fit = named.league.fit();
        let champion = round.champion().name();
        let mut baselines = Vec::new();
        for baseline in config.baselines() {
            let name = baseline.to_string();
            let limit = if baseline == Baseline::Random { f64::INFINITY } else { allowance / 2.0 };
            let Some(cost) = costs.of_baseline(baseline, limit, should_stop) else { continue };
            let lead = lead(&named, &fit, &champion, &name);
            baselines.push((name, cost));
            if lead.is_none_or(|lead| lead < -REACH_ELO) {
                break;
            }
        }
        Self { games, config, round, costs, allowance, champion, named, fit, baselines }
    }

    /// While the run trains.
    pub fn next(&self, exam: &Exam) -> Option<Plan> {
        if !self.round.has_games() {
            return Some(Plan::Games(Slice { is_essential: true, ..self.most_informative() }));
        }
        let credit = |purpose| self.costs.credit(purpose, self.allowance);
        let slice = self.against_baseline(FIRST_PAIRS, credit(Purpose::Baselines));
        if let Some(slice) = slice.or_else(|| self.against_engine(1, credit(Purpose::Engines))) {
            return Some(Plan::Games(Slice { is_essential: true, ..slice }));
        }
        let later = || {
            self.calibration(credit(Purpose::Calibration))
                .or_else(|| self.against_goal().filter(|_| credit(Purpose::Goal) > 0.0))
                .or_else(|| self.against_engine(self.config.ladder.pairs, credit(Purpose::Engines)))
                .or_else(|| self.against_baseline(self.config.ladder.pairs, credit(Purpose::Baselines)))
                .unwrap_or_else(|| self.most_informative())
        };
        Some(self.exam(exam, credit(Purpose::Exam)).unwrap_or_else(|| Plan::Games(later())))
    }

    /// Once training has ended, and the round has `spent` seconds of its `allowance` since. The order is that of
    /// importance, since the run's end may cut it short. None when it is complete.
    pub fn next_at_end(&self, exam: &Exam, allowance: f64, spent: f64) -> Option<Plan> {
        if !self.round.has_games() {
            return Some(Plan::Games(self.most_informative()));
        }
        let pairs = self.config.ladder.pairs;
        let for_baselines = LAST_ROUND_BASELINES * allowance - spent;
        if let Some(next) = next_baseline::at_end(&self.wanted_baselines(pairs), for_baselines) {
            return Some(Plan::Games(self.against(Purpose::Baselines, next.name, next.pairs)));
        }
        let wants_more = spent < allowance && self.round.rated_pairs() < LAST_ROUND_SLICES * u64::from(pairs);
        let later = || {
            self.against_goal()
                .or_else(|| self.against_engine(pairs, f64::INFINITY))
                .or_else(|| wants_more.then(|| self.most_informative()))
        };
        // There is no time for another attempt at generating the exam.
        let for_exam = if exam.grading_seconds().is_some() { allowance } else { 0.0 };
        self.exam(exam, for_exam).or_else(|| later().map(Plan::Games))
    }

    /// The seconds that the last round will take, given its allowance. Its first slice is played whatever that is.
    pub fn seconds_at_end(&self, exam: &Exam, allowance: f64) -> f64 {
        let pairs = f64::from(self.config.ladder.pairs);
        let own_cost = self.pair_cost(&self.champion);
        let first_slice = own_cost.map_or(0.0, |cost| cost * f64::from(self.pairs_within(0.0, own_cost)));
        // The baselines get about as many games as the rating does.
        let most_games = own_cost.map_or(allowance, |cost| 2.0 * LAST_ROUND_SLICES as f64 * pairs * cost);
        let engines = self.games.options.ladder.opponents.iter().filter_map(|(name, _)| self.pair_cost(name));
        let extras = pairs * engines.sum::<f64>() + exam.grading_seconds().unwrap_or(0.0);
        first_slice + allowance.min(most_games) + extras.min(2.0 * self.allowance)
    }

    fn exam(&self, exam: &Exam, seconds: f64) -> Option<Plan> {
        let is_affordable = exam.seconds_needed().is_some_and(|needed| needed <= seconds);
        (is_affordable && !self.round.has_exam()).then_some(Plan::Exam { seconds })
    }

    /// What the champion's pair against an opponent costs, if both have played.
    fn pair_cost(&self, opponent: &str) -> Option<f64> {
        let own = self.costs.of_champion(self.round.champions())?;
        Some(self.costs.of_pair([own, self.costs.of(opponent).unwrap_or(own)]))
    }

    /// How many pairs of this cost fit in `seconds`: at least one, and at most `ladder.pairs`.
    fn pairs_within(&self, seconds: f64, pair_cost: Option<f64>) -> u32 {
        let fitting = |seconds: f64| pair_cost.map_or(1, |cost| (seconds / cost) as u32);
        // Games that share the server's batches take little longer together than alone, so a slice may be a whole round.
        let least = if self.games.batcher().is_some() { fitting(self.allowance).max(FIRST_PAIRS) } else { 1 };
        fitting(seconds).max(least).min(self.config.ladder.pairs)
    }

    fn slice_seconds(&self) -> f64 {
        // In a long run, shorter slices would only mean fitting the ratings more often.
        SLICE_SECONDS.min(self.allowance / 4.0).max(self.allowance / 40.0)
    }

    /// Up to `wanted` of the champion's pairs against an opponent.
    fn against(&self, purpose: Purpose, opponent: &str, wanted: u32) -> Slice {
        let is_baseline = opponent.parse::<Baseline>().is_ok();
        let seconds = if is_baseline { self.slice_seconds() } else { ENGINE_SLICE_FACTOR * SLICE_SECONDS };
        let pair_cost = self.costs.of(opponent).and(self.pair_cost(opponent));
        Slice {
            purpose,
            players: [self.champion.clone(), opponent.to_owned()],
            pairs: self.pairs_within(seconds, pair_cost).min(wanted),
            is_spot_check: is_baseline && self.is_far_below(opponent),
            is_essential: false,
        }
    }

    fn is_far_below(&self, opponent: &str) -> bool {
        lead(&self.named, &self.fit, &self.champion, opponent).is_some_and(|lead| lead > SPOT_CHECK_ELO)
    }

    fn pairs_against(&self, opponent: &str) -> u32 {
        self.round.tally(&self.champion, opponent).pairs() as u32
    }

    fn against_goal(&self) -> Option<Slice> {
        let wanted = goal_pairs_wanted(self.games, self.round);
        (wanted > 0).then(|| self.against(Purpose::Goal, &self.config.stop.opponent, wanted))
    }

    /// Against an outside engine that the champion has played fewer than `enough` pairs with.
    fn against_engine(&self, enough: u32, credit: f64) -> Option<Slice> {
        let engines = self.games.options.ladder.opponents.iter().map(|(name, _)| name);
        let is_wanted = |name: &&String| {
            // Beyond its first pair, the goal has rules of its own.
            let enough = if **name == *self.config.stop.opponent { 1 } else { enough };
            self.pairs_against(name) < enough && self.round.forfeits(name) < MAX_FORFEITS
        };
        let name =
            engines.filter(is_wanted).min_by_key(|name| self.pairs_against(name)).filter(|_| credit > 0.0)?;
        let wanted = self.config.ladder.pairs - self.pairs_against(name);
        Some(self.against(
            Purpose::Engines,
            name,
            wanted.min(self.pairs_within(credit, self.pair_cost(name))),
        ))
    }

    /// Whether the champion's own games show which of the two is stronger.
    fn is_decided(&self, opponent: &str) -> bool {
        let score = self.round.tally(&self.champion, opponent).score();
        score.low > 0.5 || score.high < 0.5
    }

    /// The baselines that the champion has played fewer than `enough` pairs with.
    fn wanted_baselines(&self, enough: u32) -> Vec<Candidate<'_>> {
        let own_cost = self.costs.of_champion(self.round.champions()).unwrap_or(0.0);
        let mut candidates = Vec::new();
        for (name, cost) in &self.baselines {
            let played = self.pairs_against(name);
            let pairs = enough.max(FIRST_PAIRS).saturating_sub(played).min(FIRST_PAIRS);
            let is_long_beaten_and_slow = self.is_far_below(name) && *cost > SLOW_BASELINE * own_cost;
            if pairs == 0 || is_long_beaten_and_slow {
                continue;
            }
            candidates.push(Candidate {
                name,
                played,
                is_decided: self.is_decided(name),
                pairs,
                seconds: f64::from(pairs) * self.costs.of_pair([own_cost, *cost]),
                spent: self.costs.spent_against(name),
            });
        }
        candidates
    }

    /// Against a baseline that the champion has played fewer than `enough` pairs with, if `credit` pays for that.
    fn against_baseline(&self, enough: u32, credit: f64) -> Option<Slice> {
        let most_saved = SAVED_UP_SHARE * self.allowance;
        let next = next_baseline::while_training(&self.wanted_baselines(enough), credit, most_saved)?;
        Some(self.against(Purpose::Baselines, next.name, next.pairs))
    }

    /// Between the weakest two neighbouring baselines that lack games, if `credit` pays for all that they lack. Fewer
    /// would not fix the scale.
    fn calibration(&self, credit: f64) -> Option<Slice> {
        let listed: Vec<String> = self.config.baselines().iter().map(Baseline::to_string).collect();
        let missing = |link: &[String]| {
            CALIBRATION_PAIRS.saturating_sub(self.round.tally(&link[1], &link[0]).pairs() as u32)
        };
        let link = listed.windows(2).find(|link| link[0] != link[1] && missing(link) > 0)?;
        let cost = |name: &String| Some(self.baselines.iter().find(|(own, _)| own == name)?.1);
        let pair_cost = self.costs.of_pair([cost(&link[1])?, cost(&link[0])?]);
        let slice = Slice {
            purpose: Purpose::Calibration,
            players: [link[1].clone(), link[0].clone()],
            pairs: ((self.slice_seconds() / pair_cost) as u32).clamp(1, missing(link)),
            is_spot_check: false,
            is_essential: false,
        };
        (f64::from(missing(link)) * pair_cost <= credit).then_some(slice)
    }

    /// The pairing that tells the most for its cost: a champion against an earlier one or a baseline. In a game for one
    /// only the champion's own returns matter, so its opponent is the quickest.
    fn most_informative(&self) -> Slice {
        let champions = self.round.champions();
        let rules = &self.games.session.game.rules;
        let random = Baseline::Random.to_string();
        let latest_cost = self.costs.of_champion(champions);
        let cost_of = |index: usize| self.costs.of_champion(&champions[..=index]).or(latest_cost);
        let returns_fit = fit_returns(champions, rules.geometry.returns.bounds());
        // The round's own champion must play before it can be reported.
        let first = if self.round.has_games() { 0 } else { champions.len() - 1 };

        let mut best = (0.0, self.against(Purpose::Rating, &random, self.config.ladder.pairs));
        best.1.is_spot_check = false;
        let mut opponents: Vec<(String, Option<f64>)> =
            self.baselines.iter().map(|(name, cost)| (name.clone(), Some(*cost))).collect();
        for (index, champion) in
            champions.iter().enumerate().filter(|(_, own)| !self.games.is_lost(own.model))
        {
            let name = champion.name();
            for (opponent, opponent_cost) in opponents.iter().filter(|_| index >= first) {
                let pair_cost =
                    cost_of(index).zip(*opponent_cost).map(|costs| self.costs.of_pair(costs.into()));
                let pairs = self.pairs_within(self.slice_seconds(), pair_cost);
                let value = match &returns_fit {
                    Some(fit) => (*opponent == random).then(|| fit.value_of(index, pairs)),
                    None => self.value_of([&name, opponent], pairs),
                };
                let per_second = value.unwrap_or(0.0) / (f64::from(pairs) * pair_cost.unwrap_or(1.0));
                if per_second > best.0 && self.round.has_room_for(&name, opponent) {
                    best = (per_second, Slice { players: [name.clone(), opponent.clone()], pairs, ..best.1 });
                }
            }
            opponents.push((name, cost_of(index)));
        }
        best.1
    }

    fn value_of(&self, [player, other]: [&str; 2], pairs: u32) -> Option<f64> {
        self.fit.value_of([self.named.index(player)?, self.named.index(other)?], pairs)
    }
}

/// How many Elo stronger one player is than another, if both are rated.
fn lead(named: &NamedLeague, fit: &LeagueFit, player: &str, other: &str) -> Option<f64> {
    Some(fit.ratings.difference(named.index(player)?, named.index(other)?)?.value)
}
