//! What a tournament showed. Every interval is 95%, and computed on pairs.

use std::collections::HashSet;

use serde::Serialize;
use spar_rating::{Encounter, Estimate, Ratings, Tally};

use super::{Tournament, journal::PlayedPair};

/// One side's results.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Record {
    /// Games won.
    pub wins: u32,
    /// Games drawn.
    pub draws: u32,
    /// Games lost.
    pub losses: u32,
    /// The same by pairs.
    pub pairs: Tally,
    /// The mean score of a game.
    pub score: Estimate,
}

impl Record {
    /// From pairs of half points.
    fn of(pairs: impl Iterator<Item = [usize; 2]>) -> Self {
        let (mut games, mut tally) = ([0; 3], Tally::default());
        for pair in pairs {
            pair.into_iter().for_each(|half_points| games[half_points] += 1);
            tally.add_pair(pair[0] + pair[1]);
        }
        Self { losses: games[0], draws: games[1], wins: games[2], pairs: tally, score: tally.score() }
    }
}

/// One player over the whole tournament.
#[derive(Clone, Debug, Serialize)]
pub struct PlayerReport {
    /// Its name.
    pub name: String,
    /// Its results.
    #[serde(flatten)]
    pub record: Record,
    /// Relative to the anchor, fitted to all the pairings but those of nothing but forfeits.
    pub elo: Option<Estimate>,
}

/// Two players, from the first one's side.
#[derive(Clone, Debug, Serialize)]
pub struct PairingReport {
    /// Their names.
    pub players: [String; 2],
    /// Their games with each other.
    #[serde(flatten)]
    pub record: Record,
    /// The difference of their ratings.
    pub elo: Option<Estimate>,
    /// Every game was forfeited. That says nothing of strength, so the ratings leave this pairing out.
    pub all_forfeited: bool,
}

/// A game that was lost by misbehaving.
#[derive(Clone, Debug, Serialize)]
pub struct ForfeitReport {
    /// Who lost it.
    pub player: String,
    /// Which pair, from 1.
    pub pair: usize,
    /// What it did.
    pub reason: String,
}

/// The whole result.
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
    /// In the order given.
    pub players: Vec<PlayerReport>,
    /// The cross table.
    pub pairings: Vec<PairingReport>,
    /// All forfeits.
    pub forfeits: Vec<ForfeitReport>,
}

impl Report {
    pub(super) fn new(tournament: &Tournament, played: &[PlayedPair]) -> Self {
        let names: Vec<&String> = tournament.entrants.iter().map(|entrant| &entrant.name).collect();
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
        let records: Vec<_> = tournament
            .pairings()
            .into_iter()
            .map(|players| (players, record(players[0], Some(players[1]))))
            .collect();
        let encounters: Vec<_> = records
            .iter()
            .filter(|(players, _)| !all_forfeited(played, *players))
            .map(|&(players, record)| Encounter { players, tally: record.pairs })
            .collect();
        let is_rated = |player: &usize| encounters.iter().any(|encounter| encounter.players.contains(player));
        let rated: Vec<usize> = (0..names.len()).filter(is_rated).collect();
        let random = rated.iter().find(|&&player| names[player] == "random");
        let anchor = random.or(rated.last()).copied().unwrap_or(names.len() - 1);
        let ratings = Ratings::fit(names.len(), anchor, &encounters);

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
            game: tournament.game.rules.name,
            complete: played.len() == tournament.total_pairs(),
            games: 2 * played.len(),
            distinct_games: games().map(|(_, game)| &game.moves).collect::<HashSet<_>>().len(),
            anchor: names[anchor].clone(),
            players: (0..names.len()).map(player).collect(),
            pairings: records.iter().map(pairing).collect(),
            forfeits: forfeits.collect(),
        }
    }
}

/// Whether these two have played, and no game of theirs has come to its end.
fn all_forfeited(played: &[PlayedPair], players: [usize; 2]) -> bool {
    let mut games =
        played.iter().filter(|pair| pair.players == players).flat_map(|pair| &pair.games).peekable();
    games.peek().is_some() && games.all(|game| game.forfeit.is_some())
}
