//! Plays a comparison's matches, on every core or in batches on a GPU.

use anyhow::Result;
use spar_config::Config;
use spar_engine::{
    Openings, for_each_in_order,
    matches::{Opening, PairOutcome},
    players::Entrant,
};
use spar_rating::Pairing;
use spar_search::GameKind;
use spar_worker::{Cores, Stop};

use super::schedule::Match;
use crate::{args::device::games_at_once, terminal::progress};

/// On a CPU, a thread plays this many pairs for each time that it prepares two models.
const PAIRS_AT_A_TIME: usize = 10;

/// The players of a comparison, and what their games need.
pub(super) struct Field<'a> {
    pub game: GameKind,
    pub config: &'a Config,
    pub players: Vec<&'a Entrant>,
    pub cores: &'a Cores,
    pub line: &'a progress::StatusLine,
    pub stop: &'a Stop,
}

pub(super) struct Played {
    /// One for each match.
    pub pairings: Vec<Pairing>,
    /// For each player, its return in each game of a game for one. Empty lists in other games.
    pub returns: Vec<Vec<f64>>,
}

impl Field<'_> {
    pub fn play(&self, matches: &[Match]) -> Result<Played> {
        if self.game.rules.players() == 1 {
            return self.play_alone(matches);
        }
        let lineups: Vec<_> = matches.iter().map(|(players, pairs)| (players.to_vec(), *pairs)).collect();
        let outcomes = self.play_lineups(&lineups)?;
        let pairings =
            matches.iter().zip(outcomes).map(|(&(players, _), outcomes)| pairing(players, outcomes));
        Ok(Played { pairings: pairings.collect(), returns: vec![Vec::new(); self.players.len()] })
    }

    /// In a game for one, each player plays the openings once, however many matches it is in.
    fn play_alone(&self, matches: &[Match]) -> Result<Played> {
        let lineup = |player| {
            let own = matches.iter().filter(|(players, _)| players.contains(&player));
            (vec![player], own.map(|&(_, pairs)| pairs).max().unwrap_or(0))
        };
        let outcomes = self.play_lineups(&Vec::from_iter((0..self.players.len()).map(lineup)))?;
        let returns = |player: usize| outcomes[player].iter().map(|outcome| outcome.mean_return(0));
        let compared = |&([a, b], pairs): &Match| {
            let both = returns(a).zip(returns(b)).take(pairs as usize);
            pairing([a, b], both.map(|(own, other)| PairOutcome::alone([own, other])))
        };
        let pairings = matches.iter().map(compared).collect();
        let returns = (0..self.players.len()).map(|player| returns(player).collect()).collect();
        Ok(Played { pairings, returns })
    }

    /// Each lineup is some players and a number of pairs. They are cut up, so that every thread has work to the end.
    fn play_lineups(&self, lineups: &[(Vec<usize>, u32)]) -> Result<Vec<Vec<PairOutcome>>> {
        let Self { game, players, stop, .. } = self;
        let threads = games_at_once(players, self.cores.total());
        let is_batched = players.iter().any(|player| player.batched_limits().is_some());
        let piece_size = if is_batched { 1 } else { PAIRS_AT_A_TIME };
        let most = lineups.iter().map(|&(_, pairs)| pairs as usize).max().unwrap_or(0);
        let openings = Openings::Random { moves: self.config.gate.opening_moves }.take(&game.rules, most, 0);
        let mut pieces = Vec::new();
        for (index, &(_, pairs)) in lineups.iter().enumerate() {
            pieces.extend(openings[..pairs as usize].chunks(piece_size).map(|some| (index, some)));
        }

        let play_piece = |(): &mut (), &(index, some): &(usize, &[Opening])| {
            let entrants: Vec<_> = lineups[index].0.iter().map(|&player| players[player]).collect();
            spar_engine::play_match(game, &entrants, some, &|| stop.is_set())
        };
        let mut outcomes = vec![Vec::new(); lineups.len()];
        let mut reporter = self.line.reporter();
        let mut done = 0;
        for_each_in_order(&mut vec![(); threads], &pieces, play_piece, |&(index, _), played| {
            outcomes[index].extend(played?);
            done += 1;
            reporter.count(done, pieces.len(), "parts of the matches");
            anyhow::Ok(())
        })?;
        Ok(outcomes)
    }
}

fn pairing(players: [usize; 2], outcomes: impl IntoIterator<Item = PairOutcome>) -> Pairing {
    Pairing { players, tally: outcomes.into_iter().map(|outcome| outcome.score(0, None)).collect() }
}
