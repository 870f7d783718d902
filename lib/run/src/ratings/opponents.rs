//! A champion's record against baselines and outside engines, from its games alone.

use spar_api::{UpsetGame, Upsets, Versus, generation_name};
use spar_rating::games_per_pair;

use super::{Round, Standings};

/// The ladder lists at most this many games that each baseline has won.
const UPSET_GAMES_LISTED: usize = 5;

impl Standings<'_> {
    pub(super) fn versus(&self, champion: &str, opponent: &str) -> Versus {
        let played = self.table.iter().find(|played| played.is_between(champion, opponent));
        let played = played.cloned().unwrap_or_default();
        Versus {
            name: opponent.to_owned(),
            elo: self.difference(champion, opponent),
            games: games_per_pair(self.seats).saturating_mul(played.pairs.pairs()),
            score: (!played.is_all_forfeits()).then(|| played.pairs_of(champion).score()),
            forfeits: played.forfeits,
        }
    }

    /// The rounds of a champion and of those in the second half of its time. One champion has too few spot checks to
    /// show a rare loss.
    fn recent_rounds(&self, champion: usize) -> impl DoubleEndedIterator<Item = &Round> {
        let latest = &self.champions[champion];
        let is_recent = |round: &&Round| {
            round.model.generation <= latest.model.generation && round.seconds >= latest.seconds / 2.0
        };
        self.rounds.iter().filter(is_recent)
    }

    /// None if the opponent has won no spot check lately.
    pub(super) fn upsets(&self, champion: usize, opponent: &str) -> Option<Upsets> {
        let since = self.recent_rounds(champion).next()?.model.generation;
        let mut upsets = Upsets { opponent: opponent.to_owned(), since, games: 0, won: 0 };
        for round in self.recent_rounds(champion) {
            let name = generation_name(round.model.generation);
            let encounters =
                round.played.encounters.iter().filter(|played| played.is_between(&name, opponent));
            for checks in encounters.filter_map(|played| played.spot_checks) {
                // In a game for one, only one game of a pair is the champion's.
                upsets.games += self.seats as u64 * checks.pairs.pairs();
                upsets.won += u64::from(checks.upsets);
            }
        }
        (upsets.won > 0).then_some(upsets)
    }

    /// Newest first.
    pub(super) fn upset_games(&self, champion: usize) -> Vec<UpsetGame> {
        let mut listed: Vec<UpsetGame> = Vec::new();
        for game in self.recent_rounds(champion).flat_map(|round| &round.played.upset_games).rev() {
            if listed.iter().filter(|other| other.opponent == game.opponent).count() < UPSET_GAMES_LISTED {
                listed.push(game.clone());
            }
        }
        listed
    }
}
