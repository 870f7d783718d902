//! A tournament's results. Every confidence interval is 95%, and treats the pair, not the game, as the independent trial.

use std::{cmp::Ordering, collections::HashSet};

use serde::Serialize;
use spar_games::Rules;
use spar_rating::{Estimate, Moments, Pairing, Ratings, Tally};

use super::{Schedule, Tournament, journal::PlayedPair};
use crate::matches::{PairOutcome, pair_outcome};

/// One side's results.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Record {
    /// Games in which it finished above every opponent. A player that has several seats of a game counts each.
    pub wins: u32,
    /// Games in which it finished level with the best of them.
    pub draws: u32,
    /// Games in which it finished below one.
    pub losses: u32,
    /// Pentanomial counts: the pairs that gave 0, 0.5, 1, 1.5 and 2 points.
    pub pairs: Tally,
    /// The mean score of a game: the share of opponents that it finished above, with a tie counting half.
    pub score: Estimate,
}

impl Record {
    /// A player's results in its pairs, each with the index that it has there, and that of the one opponent who counts.
    fn of<'a>(pairs: impl Iterator<Item = (&'a PairOutcome, usize, Option<usize>)>) -> Self {
        let mut record = Self::default();
        let mut scores = Vec::new();
        for (outcome, own, opponent) in pairs {
            for place in outcome.places(own, opponent) {
                match place {
                    Ordering::Greater => record.wins += 1,
                    Ordering::Equal => record.draws += 1,
                    Ordering::Less => record.losses += 1,
                }
            }
            scores.push(outcome.score(own, opponent));
        }
        Self { pairs: scores.iter().copied().collect(), score: mean_share(&scores), ..record }
    }
}

/// The mean of each pair's share in 0..=1. The interval comes from the pentanomial counts, which are rounded.
fn mean_share(shares: &[f64]) -> Estimate {
    let rounded = Tally::from_iter(shares.iter().copied()).score();
    let value = Moments::from_iter(shares.iter().copied()).mean().unwrap_or(rounded.value);
    Estimate { value, low: rounded.low.min(value), high: rounded.high.max(value) }
}

/// One player over the whole tournament.
#[derive(Clone, Debug, Serialize)]
pub struct PlayerReport {
    /// The player's name, which is unique in the tournament.
    pub name: String,
    /// Its results against all of its opponents.
    #[serde(flatten)]
    pub record: Record,
    /// Its rating relative to the anchor. The fit leaves out pairings in which every game was forfeited.
    pub elo: Option<Estimate>,
}

/// The games between two players, from the first one's side.
#[derive(Clone, Debug, Serialize)]
pub struct PairingReport {
    /// The two players' names.
    pub players: [String; 2],
    /// Their games with each other.
    #[serde(flatten)]
    pub record: Record,
    /// The difference of their ratings.
    pub elo: Option<Estimate>,
    /// Every game was forfeited. That says nothing of strength, so the ratings leave this pairing out.
    pub all_forfeited: bool,
}

/// A game that was lost by crashing, timing out or playing an illegal move.
#[derive(Clone, Debug, Serialize)]
pub struct ForfeitReport {
    /// The loser's name.
    pub player: String,
    /// The pair's number, counted from 1.
    pub pair: usize,
    /// What the loser did.
    pub reason: String,
}

/// A tournament's result, as `--json` prints it.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The game's name.
    pub game: &'static str,
    /// False if it was interrupted.
    pub complete: bool,
    /// Games played.
    pub games: usize,
    /// The pairs that those make up.
    #[serde(skip)]
    pub pairs: usize,
    /// How many of them differ in their moves. Repeats are not independent evidence.
    pub distinct_games: usize,
    /// The player at 0 Elo: `random` if it plays, and otherwise the last that has a rating.
    pub anchor: String,
    /// The players, in the order that they were given.
    pub players: Vec<PlayerReport>,
    /// The cross table.
    pub pairings: Vec<PairingReport>,
    /// Every forfeited game.
    pub forfeits: Vec<ForfeitReport>,
    /// Each player's mean return in the game's own units, if it has played.
    pub means: Vec<Option<f64>>,
    /// The same with intervals, which take two pairs.
    pub mean_intervals: Vec<Option<Estimate>>,
    /// In a match, the share of games in which each player finished above all others, if there are others.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub first_places: Vec<Option<f64>>,
    /// The same with intervals.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub first_place_intervals: Vec<Option<Estimate>>,
    /// Each player's mean time for a move, without any games that a journal already held. It differs from one run of a match
    /// to the next, so it is printed only on request.
    #[serde(skip)]
    pub move_milliseconds: Vec<Option<f64>>,
}

impl Report {
    /// `played` may be only a part of what was scheduled.
    pub(super) fn new(
        event: &Tournament,
        played: &[PlayedPair],
        move_milliseconds: Vec<Option<f64>>,
    ) -> Self {
        let rules = &event.game.rules;
        let results = Results::new(rules, played);
        let names: Vec<String> = event.players.iter().map(|entrant| entrant.name.clone()).collect();
        let pairings = event.schedule.pairings(names.len());
        let records: Vec<_> =
            pairings.into_iter().map(|[a, b]| ([a, b], results.record(a, Some(b)))).collect();
        let rated_pairings: Vec<_> = records
            .iter()
            .filter(|(players, _)| !all_forfeited(played, *players))
            .map(|&(players, record)| Pairing { players, tally: record.pairs })
            .collect();
        let is_rated = |player: &usize| rated_pairings.iter().any(|pairing| pairing.players.contains(player));
        let rated: Vec<usize> = (0..names.len()).filter(is_rated).collect();
        let random = rated.iter().find(|&&player| event.players[player].is_random());
        let anchor = random.or(rated.last()).copied().unwrap_or(names.len() - 1);
        let ratings = Ratings::fit(names.len(), anchor, &rated_pairings);

        let games = || played.iter().flat_map(|pair| pair.games.iter().map(move |game| (pair, game)));
        let forfeits = games().filter_map(|(pair, game)| {
            let forfeit = game.forfeit.as_ref()?;
            Some(ForfeitReport {
                player: names[pair.players[forfeit.player]].clone(),
                pair: pair.number + 1,
                reason: forfeit.reason.clone(),
            })
        });
        let player = |index: usize| PlayerReport {
            name: names[index].clone(),
            record: results.record(index, None),
            elo: ratings.difference(index, anchor).filter(|_| rated.contains(&index)),
        };
        let pairing = |&([a, b], record): &([usize; 2], Record)| PairingReport {
            players: [names[a].clone(), names[b].clone()],
            record,
            elo: ratings.difference(a, b),
            all_forfeited: all_forfeited(played, [a, b]),
        };
        let returns: Vec<Moments> = (0..names.len()).map(|player| results.returns(player)).collect();
        let interval = |moments: &Moments| {
            moments.estimate(rules.geometry.returns.bounds()).filter(|_| moments.count > 1)
        };
        let first_places: Vec<_> = match event.schedule {
            Schedule::Match => (0..names.len()).map(|player| results.first_places(player)).collect(),
            Schedule::RoundRobin | Schedule::Gauntlet => Vec::new(),
        };
        Self {
            game: rules.name,
            complete: played.len() == event.total_pairs(),
            games: games().count(),
            pairs: played.len(),
            distinct_games: games().map(|(_, game)| &game.moves).collect::<HashSet<_>>().len(),
            anchor: names[anchor].clone(),
            players: (0..names.len()).map(player).collect(),
            pairings: records.iter().map(pairing).collect(),
            forfeits: forfeits.collect(),
            means: returns.iter().map(|moments| moments.mean()).collect(),
            mean_intervals: returns.iter().map(interval).collect(),
            first_places: first_places.iter().map(|share| share.map(|share| share.value)).collect(),
            first_place_intervals: first_places,
            move_milliseconds,
        }
    }
}

/// The outcome of each pair, with its players.
struct Results<'a>(Vec<(&'a [usize], PairOutcome)>);

impl<'a> Results<'a> {
    fn new(rules: &Rules, played: &'a [PlayedPair]) -> Self {
        let outcome =
            |pair: &'a PlayedPair| (&pair.players[..], pair_outcome(pair.rotation(rules), &pair.games));
        Self(played.iter().map(outcome).collect())
    }

    /// The pairs that a player was in, with `opponent` if that is given, and the indexes that the two had there.
    fn of(
        &self,
        player: usize,
        opponent: Option<usize>,
    ) -> impl Iterator<Item = (&PairOutcome, usize, Option<usize>)> {
        self.0.iter().filter_map(move |(players, outcome)| {
            let index = |wanted| players.iter().position(|&player| player == wanted);
            let opponent = match opponent {
                Some(opponent) => Some(index(opponent)?),
                None => None,
            };
            Some((outcome, index(player)?, opponent))
        })
    }

    fn record(&self, player: usize, opponent: Option<usize>) -> Record {
        Record::of(self.of(player, opponent))
    }

    /// A player's mean return in each of its pairs.
    fn returns(&self, player: usize) -> Moments {
        self.of(player, None).map(|(outcome, own, _)| outcome.mean_return(own)).collect()
    }

    /// The share of its games in which a player finished above all others. None if it met nobody.
    fn first_places(&self, player: usize) -> Option<Estimate> {
        let share = |(outcome, own, _): (&PairOutcome, usize, _)| {
            Moments::from_iter(outcome.places(own, None).map(|place| f64::from(place.is_gt()))).mean()
        };
        let shares: Vec<f64> = self.of(player, None).filter_map(share).collect();
        (!shares.is_empty()).then(|| mean_share(&shares))
    }
}

/// Whether these two have played, and every one of their games was forfeited.
fn all_forfeited(played: &[PlayedPair], players: [usize; 2]) -> bool {
    let mut games =
        played.iter().filter(|pair| pair.players == players).flat_map(|pair| &pair.games).peekable();
    games.peek().is_some() && games.all(|game| game.forfeit.is_some())
}
