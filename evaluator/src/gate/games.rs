//! The games of a gating match. Each pair has a random opening, which is played once with each colour.

use std::collections::{BTreeMap, HashSet};

use spar_api::{GateJob, MatchResult, Verdict};
use spar_config::Config;
use spar_engine::{GameSlots, Task, matches::half_points};
use spar_games::{Action, Player, Position, Rules};
use spar_search::{Algorithm, SearchResult, Settings};

use super::sprt::Sprt;

/// Keeps the openings' seeds apart from self-play's.
const OPENING_STREAM: u64 = u64::MAX;

struct GameInPlay {
    /// Games `2n` and `2n + 1` are pair `n`.
    number: u32,
    position: Position,
    moves: Vec<Action>,
}

impl GameInPlay {
    /// The candidate's side.
    fn candidate(&self) -> Player {
        if self.number.is_multiple_of(2) { Player::First } else { Player::Second }
    }
}

pub(crate) struct GateGames<'a> {
    config: &'a Config,
    rules: Rules,
    job: GateJob,
    slots: Vec<Option<GameInPlay>>,
    started: u32,
    /// Finished games that wait for earlier ones before they are counted: the candidate's half points, and the moves.
    finished: BTreeMap<u32, (usize, Vec<Action>)>,
    /// The counted games, without repeats.
    distinct: HashSet<Vec<Action>>,
    test: Sprt,
}

impl<'a> GateGames<'a> {
    pub fn new(config: &'a Config, rules: Rules, job: GateJob, slots: usize) -> Self {
        let slots = (0..slots).map(|_| None).collect();
        let test = Sprt::new(&config.gate);
        Self {
            config,
            rules,
            job,
            slots,
            started: 0,
            finished: BTreeMap::new(),
            distinct: HashSet::new(),
            test,
        }
    }

    pub fn is_decided(&self) -> bool {
        self.test.verdict().is_some()
    }

    /// The result so far, decided or not.
    pub fn result(&self) -> MatchResult {
        let verdict: Verdict = self.test.verdict().unwrap_or_else(|| self.test.truncated_verdict());
        MatchResult {
            pairs: self.test.pairs,
            distinct_games: self.distinct.len() as u32,
            llr: self.test.llr(),
            verdict,
        }
    }

    fn new_game(&self, number: u32) -> GameInPlay {
        let mut rng = spar_search::seeded(&[
            self.config.seed,
            OPENING_STREAM,
            self.job.id.0.into(),
            (number / 2).into(),
        ]);
        let mut position = self.rules.start();
        let moves = position.play_opening(self.config.gate.opening_moves, &mut rng);
        GameInPlay { number, position, moves }
    }

    /// The first pairs to finish are the short games, so only an unbroken prefix is judged.
    fn count_prefix(&mut self) {
        loop {
            let pair = [0, 1].map(|game| 2 * self.test.played() + game);
            if self.is_decided() || !pair.iter().all(|number| self.finished.contains_key(number)) {
                return;
            }
            let [(first_points, first_moves), (second_points, second_moves)] =
                pair.map(|number| self.finished.remove(&number).expect("both games have finished"));
            self.test.pairs.add_pair(first_points + second_points);
            self.distinct.extend([first_moves, second_moves]);
        }
    }
}

impl GameSlots for GateGames<'_> {
    fn next_task(&mut self, slot: usize) -> Option<Task<'_>> {
        if self.slots[slot].is_none() && self.started < 2 * self.config.gate.max_pairs {
            self.slots[slot] = Some(self.new_game(self.started));
            self.started += 1;
        }
        let game = self.slots[slot].as_ref()?;
        let mover =
            if game.position.to_move() == game.candidate() { self.job.candidate } else { self.job.champion };
        let algorithm = Algorithm::Gumbel(self.config.gumbel_search(0.0));
        let settings = Settings { simulations: self.config.gate.simulations, algorithm };
        Some(Task { position: &game.position, settings, seed: 0, model: mover.hash })
    }

    fn finish_task(&mut self, slot: usize, result: SearchResult<'_>) {
        let mut game = self.slots[slot].take().expect("a slot with a task has a game");
        assert!(game.position.play(result.action), "a search chooses among the legal actions");
        game.moves.push(result.action);
        let Some(outcome) = game.position.outcome() else {
            self.slots[slot] = Some(game);
            return;
        };
        self.finished.insert(game.number, (half_points(outcome, game.candidate()), game.moves));
        self.count_prefix();
    }
}

#[cfg(test)]
mod tests {
    use spar_api::{Epoch, Generation, MatchId, ModelRef};
    use spar_encoding::{Batch, NetworkOutputs, bits};
    use spar_engine::Driver;
    use spar_model::{FileHash, Inference};
    use spar_search::Registry;

    use super::*;

    /// Model "corners" knows that corners are good in 6x6 Reversi; any other model avoids them.
    struct Players;

    impl Inference for Players {
        fn evaluate(
            &mut self,
            model: FileHash,
            batch: &Batch,
            outputs: &mut NetworkOutputs,
        ) -> anyhow::Result<()> {
            let preference = if model == FileHash::of(b"corners") { 1.0 } else { -1.0 };
            outputs.clear();
            for position in batch.iter() {
                outputs.push(
                    0.0,
                    bits::of(position.legal)
                        .map(|square| preference * f32::from([0, 5, 30, 35].contains(&square))),
                );
            }
            Ok(())
        }
    }

    fn play(candidate: &str, champion: &str, slots: usize) -> MatchResult {
        let game = Registry::builtin().get("reversi6").unwrap();
        let model = |name: &str| ModelRef { generation: Generation(0), hash: FileHash::of(name.as_bytes()) };
        let job = GateJob {
            epoch: Epoch(1),
            id: MatchId(1),
            candidate: model(candidate),
            champion: model(champion),
        };
        let mut config = Config::default();
        config.gate.simulations = 0;
        config.gate.max_pairs = 50;
        let mut pairs = GateGames::new(&config, game.rules, job, slots);
        let mut driver = Driver::new(&game, slots);
        while !pairs.is_decided() {
            driver.round(&mut pairs, &mut Players).unwrap();
        }
        pairs.result()
    }

    #[test]
    fn a_model_against_itself_scores_one_half_and_its_repeated_games_are_not_counted_as_distinct() {
        let result = play("corners", "corners", 16);
        assert_eq!(result.pairs.0, [0, 0, 50, 0, 0]);
        assert!((45..=50).contains(&result.distinct_games), "{result:?}");
    }

    #[test]
    fn the_better_player_is_found_on_either_side() {
        assert_eq!(play("corners", "other", 16).verdict, Verdict::Stronger);
        assert_eq!(play("other", "corners", 16).verdict, Verdict::Weaker);
    }

    #[test]
    fn the_order_in_which_games_finish_changes_nothing() {
        assert_eq!(play("corners", "other", 1), play("corners", "other", 100));
    }
}
