//! A tournament's results. Every confidence interval is 95%, and treats the pair, not the game, as the independent trial.

use std::collections::HashSet;

use serde::Serialize;
use spar_rating::{Estimate, Pairing, Ratings, Tally};

use super::journal::PlayedPair;
use crate::players::Entrant;

/// One side's results.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Record {
    /// Games won.
    pub wins: u32,
    /// Games drawn.
    pub draws: u32,
    /// Games lost.
    pub losses: u32,
    /// Pentanomial counts: the pairs that gave 0, 0.5, 1, 1.5 and 2 points.
    pub pairs: Tally,
    /// The mean score of a game.
    pub score: Estimate,
}

impl Record {
    /// From the half points of each pair's two games.
    fn of(pairs: impl Iterator<Item = [usize; 2]>) -> Self {
        let mut games = [0; 3];
        let mut tally = Tally::default();
        for pair in pairs {
            for half_points in pair {
                games[half_points] += 1;
            }
            tally.add_pair(pair[0] + pair[1]);
        }
        Self { losses: games[0], draws: games[1], wins: games[2], pairs: tally, score: tally.score() }
    }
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
}

impl Report {
    /// `pairings` and `total_pairs` are what was scheduled, of which `played` may be only a part.
    pub(super) fn new(
        game: &'static str,
        entrants: &[Entrant],
        pairings: &[[usize; 2]],
        total_pairs: usize,
        played: &[PlayedPair],
    ) -> Self {
        let names: Vec<String> = entrants.iter().map(|entrant| entrant.name.clone()).collect();
        let record = |player: usize, opponent: Option<usize>| {
            let met = |pair: &&PlayedPair| {
                pair.players.contains(&player) && opponent.is_none_or(|other| pair.players.contains(&other))
            };
            let own = |pair: &PlayedPair| {
                [0, 1]
                    .map(|game| pair.games[game].half_points)
                    .map(|half| if pair.players[0] == player { half } else { 2 - half })
            };
            Record::of(played.iter().filter(met).map(own))
        };
        let records: Vec<_> =
            pairings.iter().map(|&players| (players, record(players[0], Some(players[1])))).collect();
        let rated_pairings: Vec<_> = records
            .iter()
            .filter(|(players, _)| !all_forfeited(played, *players))
            .map(|&(players, record)| Pairing { players, tally: record.pairs })
            .collect();
        let is_rated = |player: &usize| rated_pairings.iter().any(|pairing| pairing.players.contains(player));
        let rated: Vec<usize> = (0..names.len()).filter(is_rated).collect();
        let random = rated.iter().find(|&&player| entrants[player].is_random());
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
            record: record(index, None),
            elo: ratings.difference(index, anchor).filter(|_| rated.contains(&index)),
        };
        let pairing = |&([a, b], record): &([usize; 2], Record)| PairingReport {
            players: [names[a].clone(), names[b].clone()],
            record,
            elo: ratings.difference(a, b),
            all_forfeited: all_forfeited(played, [a, b]),
        };
        Self {
            game,
            complete: played.len() == total_pairs,
            games: 2 * played.len(),
            distinct_games: games().map(|(_, game)| &game.moves).collect::<HashSet<_>>().len(),
            anchor: names[anchor].clone(),
            players: (0..names.len()).map(player).collect(),
            pairings: records.iter().map(pairing).collect(),
            forfeits: forfeits.collect(),
        }
    }
}

/// Whether these two have played, and every one of their games was forfeited.
fn all_forfeited(played: &[PlayedPair], players: [usize; 2]) -> bool {
    let mut games =
        played.iter().filter(|pair| pair.players == players).flat_map(|pair| &pair.games).peekable();
    games.peek().is_some() && games.all(|game| game.forfeit.is_some())
}
