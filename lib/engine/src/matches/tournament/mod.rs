//! Round robins and gauntlets, played in parallel and resumable. A match is a tournament of two players.

mod journal;
mod report;

use std::{
    collections::{HashMap, HashSet},
    num::NonZero,
    path::Path,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    thread,
};

use anyhow::Result;
use crossbeam_channel::Sender;
pub use report::{ForfeitReport, PairingReport, PlayerReport, Record, Report};
use spar_games::notation::{self, Format, Tags, WrittenGame};
use spar_model::FileHash;
use spar_search::GameKind;

use self::journal::{Header, Journal, PlayedPair};
use super::{Opening, Openings, play_pair};
use crate::{MoveError, ShouldStop, players::Entrant};

/// Sets a flag when it is dropped, by an early return or a panic too.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

/// Who plays whom, how often, and from where.
pub struct Tournament {
    /// The game that all of the players play.
    pub game: GameKind,
    /// The players, with distinct names.
    pub players: Vec<Entrant>,
    /// A gauntlet, in which the first player meets each of the others, instead of a round robin.
    pub gauntlet: bool,
    /// Pairs between each two players. All use the same openings.
    pub pairs: usize,
    /// Where the pairs start.
    pub openings: Openings,
    /// Seeds the openings and the baselines.
    pub seed: u64,
}

impl Tournament {
    fn pairings(&self) -> Vec<[usize; 2]> {
        let count = self.players.len();
        let firsts = if self.gauntlet { 0..1 } else { 0..count };
        firsts.flat_map(|first| (first + 1..count).map(move |second| [first, second])).collect()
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
        let players = self.players.iter().map(Entrant::fingerprint).collect();
        Ok(Header {
            format: journal::FORMAT_VERSION,
            game: self.game.rules.name.into(),
            players,
            openings,
            seed: self.seed,
        })
    }

    /// Plays until every pair is done or it is stopped, telling `progress` how many are done. With a directory, each pair
    /// is saved as it ends, the games are written there, and pairs that it already holds are not played again.
    pub fn run(
        &self,
        dir: Option<&Path>,
        threads: NonZero<usize>,
        should_stop: ShouldStop<'_>,
        mut progress: impl FnMut(usize),
    ) -> Result<Report> {
        let openings = self.openings.take(&self.game.rules, self.pairs, self.seed);
        let pairings = self.pairings();
        let mut journal = None;
        let mut played = Vec::new();
        let mut done = HashSet::new();
        if let Some(dir) = dir {
            let (opened, saved) = Journal::open(dir, &self.header()?)?;
            journal = Some(opened);
            for pair in saved {
                let is_scheduled = pair.number < self.pairs && pairings.contains(&pair.players);
                if is_scheduled && done.insert((pair.players, pair.number)) {
                    played.push(pair);
                }
            }
        }
        // Opening by opening, so that a tournament that is cut short is still balanced.
        let all = (0..self.pairs).flat_map(|number| pairings.iter().map(move |&players| (players, number)));
        let queue: Vec<_> = all.filter(|job| !done.contains(job)).collect();
        let next = AtomicUsize::new(0);

        let is_over = AtomicBool::new(false);
        let should_stop = || is_over.load(Ordering::SeqCst) || should_stop();
        let (finished, results) = crossbeam_channel::unbounded();
        thread::scope(|scope| {
            // After an error the scope still waits for its threads, so their games must be stopped.
            let _stop_threads = SetOnDrop(&is_over);
            for finished in vec![finished; threads.get().min(queue.len())] {
                let jobs = std::iter::from_fn(|| queue.get(next.fetch_add(1, Ordering::Relaxed)).copied());
                scope.spawn(|| self.play(jobs, &openings, &should_stop, finished));
            }
            progress(played.len());
            for pair in results {
                let pair = pair?;
                if let Some(journal) = &mut journal {
                    journal.append(&pair)?;
                }
                played.push(pair);
                progress(played.len());
            }
            anyhow::Ok(())
        })?;

        played.sort_by_key(|pair| (pair.players, pair.number));
        if let Some(journal) = journal {
            journal.write_games(&self.pgn(&played, &openings)?)?;
        }
        Ok(Report::new(self.game.rules.name, &self.players, &pairings, self.total_pairs(), &played))
    }

    /// One thread's work. Each job is two players and the index of an opening.
    fn play(
        &self,
        jobs: impl Iterator<Item = ([usize; 2], usize)>,
        openings: &[Opening],
        should_stop: ShouldStop<'_>,
        finished: Sender<Result<PlayedPair>>,
    ) {
        // Kept from pair to pair, since a bot has to load a model or start a process.
        let mut idle_bots = HashMap::new();
        for (players, number) in jobs {
            let mut bots = players.map(|index| {
                idle_bots.remove(&index).unwrap_or_else(|| self.players[index].new_bot(&self.game))
            });
            let mut rng =
                spar_search::seeded(&[self.seed, players[0] as u64, players[1] as u64, number as u64]);
            let result =
                match play_pair(&self.game.rules, &openings[number], &mut bots, &mut rng, should_stop) {
                    Ok(games) => Ok(PlayedPair { players, number, games }),
                    Err(MoveError::Interrupted) => return,
                    Err(error) => Err(error.into()),
                };
            idle_bots.extend(players.into_iter().zip(bots));
            if finished.send(result).is_err() {
                return;
            }
        }
    }

    fn pgn(&self, played: &[PlayedPair], openings: &[Opening]) -> Result<String> {
        let mut text = String::new();
        for PlayedPair { players, number, games } in played {
            let name = |player: usize| self.players[players[player]].name.clone();
            for (first, game) in games.iter().enumerate() {
                let comment = match &game.forfeit {
                    Some(forfeit) => Some(format!("{} forfeits: {}", name(forfeit.player), forfeit.reason)),
                    None => game.resigned.map(|player| format!("{} resigns", name(player))),
                };
                let tags = Tags {
                    first: Some(name(first)),
                    second: Some(name(1 - first)),
                    comment,
                    opening: openings[*number].game.tags.opening.clone(),
                    termination: game.termination(first),
                    ..Tags::default()
                };
                let written = WrittenGame {
                    start: openings[*number].game.start.clone(),
                    moves: game.moves.clone(),
                    tags,
                };
                text += &notation::write_game(&written, &self.game.rules, Format::Pgn)?;
            }
        }
        Ok(text)
    }
}
