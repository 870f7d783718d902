//! Matches and tournaments: colour-swapped pairs, played in parallel and resumable.

mod journal;
mod report;

use std::{
    collections::{HashMap, HashSet},
    num::NonZero,
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use anyhow::Result;
use crossbeam_channel::Sender;
pub use report::{ForfeitReport, PairingReport, PlayerReport, Record, Report};
use spar_games::notation::{self, Format, Tags, WrittenGame};
use spar_model::FileHash;
use spar_protocol::Stop;
use spar_search::GameKind;

use self::journal::{Header, Journal, PlayedPair};
use crate::{
    Openings, duel,
    players::{Entrant, Trouble},
};

/// Who plays whom, how often, and from where.
pub struct Tournament {
    /// The game.
    pub game: GameKind,
    /// The players, with distinct names.
    pub entrants: Vec<Entrant>,
    /// The first plays each of the others, instead of all playing all.
    pub gauntlet: bool,
    /// Pairs between each two players. All use the same openings.
    pub pairs: usize,
    /// Where pairs start.
    pub openings: Openings,
    /// Seeds the openings and the baselines.
    pub seed: u64,
}

impl Tournament {
    fn pairings(&self) -> Vec<[usize; 2]> {
        let firsts = 0..if self.gauntlet { 1 } else { self.entrants.len() };
        firsts.flat_map(|first| (first + 1..self.entrants.len()).map(move |second| [first, second])).collect()
    }

    /// How many pairs there are in all.
    pub fn total_pairs(&self) -> usize {
        self.pairs * self.pairings().len()
    }

    fn header(&self) -> Result<Header> {
        let openings = match &self.openings {
            Openings::Random { moves } => format!("{moves} random moves"),
            Openings::Listed(listed) => {
                let lines = listed
                    .iter()
                    .map(|game| notation::write_game(game, &self.game.rules, Format::Transcript));
                FileHash::of(lines.collect::<Result<String, _>>()?.as_bytes()).to_string()
            }
        };
        let players = self.entrants.iter().map(Entrant::fingerprint).collect();
        Ok(Header {
            format: journal::FORMAT_VERSION,
            game: self.game.rules.name.into(),
            players,
            openings,
            seed: self.seed,
        })
    }

    /// Plays until every pair is done or `stop` is set, telling `progress` how many are. With a directory, each pair
    /// is saved as it ends, the games are written there, and pairs that it already holds are not played again.
    pub fn run(
        &self,
        dir: Option<&Path>,
        threads: NonZero<usize>,
        stop: &Stop,
        mut progress: impl FnMut(usize),
    ) -> Result<Report> {
        let (openings, pairings) =
            (self.openings.take(&self.game.rules, self.pairs, self.seed), self.pairings());
        let (mut journal, mut played) = match dir {
            Some(dir) => {
                Journal::open(dir, &self.header()?).map(|(journal, played)| (Some(journal), played))?
            }
            None => (None, Vec::new()),
        };
        let mut done = HashSet::new();
        played.retain(|pair| {
            pair.number < self.pairs
                && pairings.contains(&pair.players)
                && done.insert((pair.players, pair.number))
        });
        // Opening by opening, so that a tournament that is cut short is still balanced.
        let all = (0..self.pairs).flat_map(|number| pairings.iter().map(move |&players| (players, number)));
        let (queue, next) = (all.filter(|job| !done.contains(job)).collect::<Vec<_>>(), AtomicUsize::new(0));

        let (stop, (finished, results)) = (stop.child(), crossbeam_channel::unbounded());
        thread::scope(|scope| {
            let _stop = stop.on_drop();
            for finished in vec![finished; threads.get().min(queue.len())] {
                let jobs = std::iter::from_fn(|| queue.get(next.fetch_add(1, Ordering::Relaxed)).copied());
                scope.spawn(|| self.play(jobs, &openings, &stop, finished));
            }
            progress(played.len());
            for pair in results {
                let pair = pair?;
                journal.as_mut().map_or(Ok(()), |journal| journal.append(&pair))?;
                played.push(pair);
                progress(played.len());
            }
            anyhow::Ok(())
        })?;

        played.sort_by_key(|pair| (pair.players, pair.number));
        if let Some(journal) = journal {
            journal.write_games(&self.pgn(&played, &openings)?)?;
        }
        Ok(Report::new(self, &played))
    }

    fn play(
        &self,
        jobs: impl Iterator<Item = ([usize; 2], usize)>,
        openings: &[WrittenGame],
        stop: &Stop,
        finished: Sender<Result<PlayedPair>>,
    ) {
        let mut seated = HashMap::new();
        for (players, number) in jobs {
            let [mut first, mut second] = players
                .map(|index| seated.remove(&index).unwrap_or_else(|| self.entrants[index].seat(&self.game)));
            let mut rng =
                spar_search::seeded(&[self.seed, players[0] as u64, players[1] as u64, number as u64]);
            let result =
                match duel::play_pair(&openings[number], [&mut *first, &mut *second], &mut rng, &|| {
                    stop.is_set()
                }) {
                    Ok(games) => Ok(PlayedPair { players, number, games }),
                    Err(Trouble::Interrupted) => return,
                    Err(trouble) => Err(trouble.into()),
                };
            seated.extend(players.into_iter().zip([first, second]));
            if finished.send(result).is_err() {
                return;
            }
        }
    }

    fn pgn(&self, played: &[PlayedPair], openings: &[WrittenGame]) -> Result<String> {
        let mut text = String::new();
        for PlayedPair { players, number, games } in played {
            let name = |player: usize| self.entrants[players[player]].name.clone();
            for (first, game) in games.iter().enumerate() {
                let comment = game
                    .forfeit
                    .as_ref()
                    .map(|forfeit| format!("{} forfeits: {}", name(forfeit.player), forfeit.reason))
                    .or(game.resigned.map(|player| format!("{} resigns", name(player))));
                let tags = Tags {
                    first: Some(name(first)),
                    second: Some(name(1 - first)),
                    comment,
                    opening: openings[*number].tags.opening.clone(),
                    termination: game.termination(first),
                    ..Tags::default()
                };
                let written =
                    WrittenGame { start: openings[*number].start.clone(), moves: game.moves.clone(), tags };
                text += &notation::write_game(&written, &self.game.rules, Format::Pgn)?;
            }
        }
        Ok(text)
    }
}
