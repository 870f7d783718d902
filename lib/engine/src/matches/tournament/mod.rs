//! Matches, round robins and gauntlets, played in parallel and resumable.

mod journal;
mod move_times;
mod report;
mod schedule;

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
pub use schedule::Schedule;
use spar_games::notation::{self, Format, Tags, WriteError, WrittenGame};
use spar_model::FileHash;
use spar_search::GameKind;

use self::{
    journal::{Header, Journal, PlayedPair},
    move_times::MoveTimes,
};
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
    /// Who meets whom.
    pub schedule: Schedule,
    /// Pairs for each meeting. All use the same openings and dice.
    pub pairs: usize,
    /// Where the pairs start.
    pub openings: Openings,
    /// Seeds the openings, the dice and the baselines.
    pub seed: u64,
}

impl Tournament {
    /// The players of each pair that is played from the opening with this number.
    fn lineups(&self, number: usize) -> Vec<Vec<usize>> {
        self.schedule.lineups(self.players.len(), self.game.rules.players(), number)
    }

    /// How many pairs there are in all.
    pub fn total_pairs(&self) -> usize {
        self.pairs * self.lineups(0).len()
    }

    fn header(&self) -> Result<Header> {
        let openings = match &self.openings {
            Openings::Random { moves } => format!("{moves} random moves"),
            Openings::Listed(listed) => {
                let line = |game| match notation::write_game(game, &self.game.rules, Format::Transcript) {
                    Err(WriteError::NoMoves) => Ok("\n".to_owned()),
                    written => written,
                };
                FileHash::of(listed.iter().map(line).collect::<Result<String, _>>()?.as_bytes()).to_string()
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
        let mut journal = None;
        let mut played = Vec::new();
        let mut done = HashSet::new();
        if let Some(dir) = dir {
            let (opened, saved) = Journal::open(dir, &self.header()?, &self.game.rules)?;
            journal = Some(opened);
            for pair in saved {
                let is_scheduled =
                    pair.number < self.pairs && self.lineups(pair.number).contains(&pair.players);
                if is_scheduled && done.insert((pair.players.clone(), pair.number)) {
                    played.push(pair);
                }
            }
        }
        // Opening by opening, so that a tournament that is cut short is still balanced.
        let all = (0..self.pairs)
            .flat_map(|number| self.lineups(number).into_iter().map(move |players| (players, number)));
        let queue: Vec<_> = all.filter(|job| !done.contains(job)).collect();
        let next = AtomicUsize::new(0);
        let times: Vec<MoveTimes> = self.players.iter().map(|_| MoveTimes::default()).collect();

        let is_over = AtomicBool::new(false);
        let should_stop = || is_over.load(Ordering::SeqCst) || should_stop();
        let (finished, results) = crossbeam_channel::unbounded();
        thread::scope(|scope| {
            // After an error the scope still waits for its threads, so their games must be stopped.
            let _stop_threads = SetOnDrop(&is_over);
            for finished in vec![finished; threads.get().min(queue.len())] {
                let jobs = std::iter::from_fn(|| queue.get(next.fetch_add(1, Ordering::Relaxed)).cloned());
                scope.spawn(|| self.play(jobs, &openings, &times, &should_stop, finished));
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

        played.sort_by_cached_key(|pair| (pair.players.clone(), pair.number));
        if let Some(journal) = journal {
            journal.write_games(&self.pgn(&played, &openings)?)?;
        }
        Ok(Report::new(self, &played, times.iter().map(MoveTimes::mean_milliseconds).collect()))
    }

    /// One thread's work. Each job is the players of a pair and the index of an opening.
    fn play(
        &self,
        jobs: impl Iterator<Item = (Vec<usize>, usize)>,
        openings: &[Opening],
        times: &[MoveTimes],
        should_stop: ShouldStop<'_>,
        finished: Sender<Result<PlayedPair>>,
    ) {
        // Kept from pair to pair, since a bot has to load a model or start a process.
        let mut idle_bots = HashMap::new();
        let new_bot = |player: usize| times[player].watch(self.players[player].new_bot(&self.game));
        for (players, number) in jobs {
            let take_bot = |&index| idle_bots.remove(&index).unwrap_or_else(|| new_bot(index));
            let mut bots: Vec<_> = players.iter().map(take_bot).collect();
            let indexes = players.iter().chain([&number]).map(|&index| index as u64);
            let mut rng = spar_search::seeded(&Vec::from_iter([self.seed].into_iter().chain(indexes)));
            let games = play_pair(&self.game.rules, &openings[number], &mut bots, &mut rng, should_stop);
            idle_bots.extend(players.iter().copied().zip(bots));
            let result = match games {
                Ok(games) => Ok(PlayedPair { players, number, games }),
                Err(MoveError::Interrupted) => return,
                Err(error) => Err(error.into()),
            };
            if finished.send(result).is_err() {
                return;
            }
        }
    }

    fn pgn(&self, played: &[PlayedPair], openings: &[Opening]) -> Result<String> {
        let rules = &self.game.rules;
        let mut text = String::new();
        for pair in played {
            let name = |player: usize| self.players[pair.players[player]].name.clone();
            let opening = &openings[pair.number].game;
            let rotation = pair.rotation(rules);
            for (index, game) in pair.games.iter().enumerate() {
                let comment = match &game.forfeit {
                    Some(forfeit) => Some(format!("{} forfeits: {}", name(forfeit.player), forfeit.reason)),
                    None => game.resigned.map(|player| format!("{} resigns", name(player))),
                };
                let tags = Tags {
                    comment,
                    opening: opening.tags.opening.clone(),
                    position: opening.tags.position.clone(),
                    termination: game.termination(rotation.player_at(index, 0)),
                    ..Tags::default()
                };
                let names = (0..rotation.seats).map(|seat| Some(name(rotation.player_at(index, seat))));
                let written = WrittenGame {
                    start: opening.start.clone(),
                    moves: game.moves.clone(),
                    tags: tags.with_players(names),
                };
                text += &notation::write_game(&written, rules, Format::Pgn)?;
            }
        }
        Ok(text)
    }
}
