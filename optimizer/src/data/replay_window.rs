//! The newest positions, from which batches are drawn.
//!
//! Positions are numbered over the whole run. What the window holds depends only on that numbering, never on
//! when games arrived, so a restarted optimizer rebuilds exactly the window that it had.

use std::collections::VecDeque;

use rand::RngExt;
use spar_api::frames::StoredGame;
use spar_config::Replay;
use spar_games::{IllegalGame, Rules};
use spar_search::Rng;

use crate::data::targets::{GameTargets, Sample};

/// Which games a sample comes from. A game is wholly in one set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Set {
    Training,
    Validation,
}

struct Entry {
    /// Positions in this set up to and including this game, counted from an arbitrary start.
    set_end: u64,
    /// The same over the whole run.
    position_end: u64,
    game: GameTargets,
}

pub(crate) struct ReplayWindow {
    rules: Rules,
    settings: Replay,
    /// By [`Set`], oldest first.
    sets: [VecDeque<Entry>; 2],
    end: u64,
}

impl ReplayWindow {
    /// An empty window, placed where its oldest position would be in a run of `run_positions`, so that fetching starts there.
    pub fn new(rules: Rules, settings: &Replay, run_positions: u64) -> Self {
        Self {
            rules,
            settings: settings.clone(),
            sets: Default::default(),
            end: run_positions - settings.window(run_positions),
        }
    }

    /// The number of positions in the run, up to and including the newest game that was pushed.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// How many positions it spans, in both sets.
    pub fn len(&self) -> u64 {
        self.settings.window(self.end)
    }

    /// Adds the run's next game, and drops those that have become too old.
    pub fn push(&mut self, stored: &StoredGame) -> Result<(), IllegalGame> {
        let game = GameTargets::new(&stored.record, &self.rules, &self.settings, stored.index)?;
        let held_out = spar_search::seeded(&[stored.index]).random_bool(self.settings.validation_share);
        let set = &mut self.sets[usize::from(held_out)];
        if game.len() > 0 {
            let set_end = set.back().map_or(0, |last| last.set_end) + game.len() as u64;
            set.push_back(Entry { set_end, position_end: stored.position_end, game });
        }
        self.skip_to(stored.position_end);
        Ok(())
    }

    /// Moves the window's end forward, and drops the games that have become too old.
    pub fn skip_to(&mut self, end: u64) {
        self.end = end;
        let start = self.end - self.len();
        for set in &mut self.sets {
            while set.front().is_some_and(|oldest| oldest.position_end <= start) {
                set.pop_front();
            }
        }
    }

    pub fn has(&self, set: Set) -> bool {
        !self.sets[set as usize].is_empty()
    }

    /// A uniformly random position of a set, unless that is empty.
    pub fn draw(&self, set: Set, rng: &mut Rng) -> Option<Sample<'_>> {
        let entries = &self.sets[set as usize];
        let start_of = |entry: &Entry| entry.set_end - entry.game.len() as u64;
        let first = start_of(entries.front()?);
        let chosen = first + rng.random_range(0..entries.back()?.set_end - first);
        let entry = &entries[entries.partition_point(|entry| entry.set_end <= chosen)];
        Some(entry.game.sample(self.rules.geometry, (chosen - start_of(entry)) as usize))
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use std::collections::HashSet;

    use spar_games::{GameRecord, Reversi6};

    use super::*;

    pub fn stored_games(count: u64) -> Vec<StoredGame> {
        let mut rng = spar_search::seeded(&[3]);
        let mut position_end = 0;
        let store = |index| {
            let record = GameRecord::random(&Rules::of::<Reversi6>(), &mut rng);
            position_end += record.positions() as u64;
            StoredGame { index, position_end, generation: None, record }
        };
        (1..=count).map(store).collect()
    }

    /// As the optimizer does it when it starts in a run of `run_positions`.
    pub fn filled(settings: &Replay, games: &[StoredGame], run_positions: u64) -> ReplayWindow {
        let mut window = ReplayWindow::new(Rules::of::<Reversi6>(), settings, run_positions);
        let start = window.end();
        games.iter().filter(|game| game.position_end > start).for_each(|game| window.push(game).unwrap());
        window
    }

    #[test]
    fn the_window_is_bounded_and_a_restart_rebuilds_it() {
        let settings =
            Replay { min_positions: 100, max_positions: 1000, validation_share: 0.2, ..Replay::default() };
        let games = stored_games(300);
        let grown = filled(&settings, &games, 0);
        let rebuilt = filled(&settings, &games, games[299].position_end);
        let held: usize = grown.sets.iter().flatten().map(|entry| entry.game.len()).sum();
        assert!((1000..1032).contains(&held), "{held}");
        let mut a = spar_search::seeded(&[]);
        let mut b = spar_search::seeded(&[]);
        for set in [Set::Training, Set::Validation].repeat(200) {
            assert_eq!(grown.draw(set, &mut a).unwrap(), rebuilt.draw(set, &mut b).unwrap());
        }
    }

    #[test]
    fn validation_holds_out_whole_games() {
        let window = filled(&Replay { validation_share: 0.2, ..Replay::default() }, &stored_games(200), 0);
        let mut rng = spar_search::seeded(&[]);
        // The final board tells which game a sample is from.
        let [training, validation] = [Set::Training, Set::Validation].map(|set| {
            let board = |sample: Sample<'_>| sample.owners.to_vec();
            (0..20_000).map(|_| board(window.draw(set, &mut rng).unwrap())).collect::<HashSet<_>>()
        });
        assert!(training.is_disjoint(&validation));
        assert_eq!(training.len() + validation.len(), 200);
        assert!((25..55).contains(&validation.len()));
    }
}
