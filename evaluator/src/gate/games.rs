//! The games of a gating match. Each pair has a random opening and a stream of dice, which are played once for each
//! rotation of the seats.

use std::{
    collections::{BTreeMap, HashSet},
    iter,
};

use spar_api::{GateJob, MatchResult};
use spar_config::Config;
use spar_engine::{GameSlots, Task, matches::Rotation};
use spar_games::{Action, Position, Rules, Turn};
use spar_search::{Algorithm, Rng, SearchResult, Settings};

use super::sprt::{Measure, PriorOdds, Sprt};

/// Keeps the openings' seeds apart from self-play's.
const OPENING_STREAM: u64 = u64::MAX;
/// A candidate that has lost every pair plays this many, even if the match's time is up. Fewer may be bad luck, and
/// would not show a network that has collapsed.
const PAIRS_AFTER_LOSING_ALL: u32 = 3;
/// The candidate's index among the players of a pair.
const CANDIDATE: usize = 0;
/// The champion's.
const CHAMPION: usize = 1;

struct GameInPlay {
    /// The games of a pair have consecutive numbers.
    number: usize,
    position: Position,
    moves: Vec<Action>,
    dice: Rng,
}

pub(crate) struct GateGames<'a> {
    config: &'a Config,
    rules: Rules,
    rotation: Rotation,
    job: GateJob,
    slots: Vec<Option<GameInPlay>>,
    started: usize,
    is_out_of_time: bool,
    /// Finished games that wait for earlier ones before they are counted.
    finished: BTreeMap<usize, GameInPlay>,
    /// The counted games, without repeats.
    distinct: HashSet<Vec<Action>>,
    test: Sprt,
}

impl<'a> GateGames<'a> {
    pub fn new(config: &'a Config, rules: Rules, job: GateJob, slots: usize) -> Self {
        Self {
            config,
            rules,
            rotation: Rotation { seats: rules.players(), players: 2 },
            job,
            slots: (0..slots).map(|_| None).collect(),
            started: 0,
            is_out_of_time: false,
            finished: BTreeMap::new(),
            distinct: HashSet::new(),
            test: Sprt::new(&config.gate, Measure::of(&rules)),
        }
    }

    /// Says that the match's time is up. The pairs in play go on, since dropping them would favour short games.
    pub fn wind_up(&mut self) {
        self.is_out_of_time = true;
    }

    fn wants_another_game(&self) -> bool {
        let is_within_pair = !self.started.is_multiple_of(self.rotation.games());
        let pairs = (self.started / self.rotation.games()) as u32;
        let is_in_doubt =
            pairs == self.test.played() && pairs < PAIRS_AFTER_LOSING_ALL && self.test.has_lost_every_pair();
        is_within_pair || pairs < self.config.gate.max_pairs && (!self.is_out_of_time || is_in_doubt)
    }

    pub fn is_over(&self) -> bool {
        self.test.verdict().is_some() || self.counted_games() == self.started && !self.wants_another_game()
    }

    /// How many games have begun.
    pub fn started(&self) -> usize {
        self.started
    }

    pub fn has_result(&self) -> bool {
        self.test.played() > 0
    }

    /// The result so far, decided or not.
    pub fn result(&self, prior: PriorOdds) -> MatchResult {
        MatchResult {
            pairs: self.test.tally(),
            distinct_games: self.distinct.len() as u32,
            llr: self.test.llr(),
            verdict: self.test.verdict().unwrap_or_else(|| self.test.verdict_in_time(prior)),
            games: (self.rotation.seats > 2).then(|| self.counted_games() as u64),
            mean_returns: self.test.mean_returns(),
        }
    }

    fn counted_games(&self) -> usize {
        self.test.played() as usize * self.rotation.games()
    }

    fn new_game(&self, number: usize) -> GameInPlay {
        let pair = (number / self.rotation.games()) as u64;
        let mut rng = spar_search::seeded(&[self.config.seed, OPENING_STREAM, self.job.id.0.into(), pair]);
        let mut position = self.rules.start();
        let moves = position.play_opening(self.config.gate.opening_moves, &mut rng);
        GameInPlay { number, position, moves, dice: rng }
    }

    /// Plays chance's turns, and then leaves the game in its slot unless it is over.
    fn advance(&mut self, slot: usize, mut game: GameInPlay) {
        game.moves.extend(iter::from_fn(|| game.position.play_chance(&mut game.dice)));
        if game.position.turn() == Turn::Over {
            self.finished.insert(game.number, game);
            self.count_prefix();
        } else {
            self.slots[slot] = Some(game);
        }
    }

    /// The first pairs to finish are the short games, so only an unbroken prefix is judged.
    fn count_prefix(&mut self) {
        loop {
            let pair = self.counted_games()..self.counted_games() + self.rotation.games();
            if self.test.verdict().is_some()
                || !pair.clone().all(|number| self.finished.contains_key(&number))
            {
                return;
            }
            let games: Vec<_> = pair.filter_map(|number| self.finished.remove(&number)).collect();
            let outcome = self.rotation.outcome(games.iter().map(|game| game.position.returns()));
            let returns = [CANDIDATE, CHAMPION].map(|player| outcome.mean_return(player));
            self.test.add_pair(outcome.score(CANDIDATE, None), returns);
            self.distinct.extend(games.into_iter().map(|game| game.moves));
        }
    }
}

impl GameSlots for GateGames<'_> {
    fn next_task(&mut self, slot: usize) -> Option<Task<'_>> {
        // Chance may end a game before anybody has moved.
        while self.slots[slot].is_none() && self.wants_another_game() {
            let game = self.new_game(self.started);
            self.started += 1;
            self.advance(slot, game);
        }
        let game = self.slots[slot].as_ref()?;
        let seat = game.position.turn().seat().expect("a game in a slot waits for a seat");
        let player = self.rotation.player_at(game.number % self.rotation.games(), seat);
        let mover = if player == CANDIDATE { self.job.candidate } else { self.job.champion };
        let algorithm = Algorithm::Gumbel(self.config.gumbel_search(0.0));
        let settings = Settings { simulations: self.config.gate.simulations, algorithm };
        // The seed draws the outcomes that the search imagines. Were it fixed, every search would imagine the same.
        let seed = if self.rules.has_chance { game.moves.len() as u64 } else { 0 };
        Some(Task { position: &game.position, settings, seed, model: mover.hash })
    }

    fn finish_task(&mut self, slot: usize, result: SearchResult<'_>) {
        let mut game = self.slots[slot].take().expect("a slot with a task has a game");
        assert!(game.position.play(result.action), "a search chooses among the legal actions");
        game.moves.push(result.action);
        self.advance(slot, game);
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use spar_api::{Epoch, Generation, MatchId, ModelRef, Verdict};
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

    /// Model "steady" takes the first legal action. Any other takes one that depends on the position at random.
    struct Habits;

    impl Inference for Habits {
        fn evaluate(
            &mut self,
            model: FileHash,
            batch: &Batch,
            outputs: &mut NetworkOutputs,
        ) -> anyhow::Result<()> {
            outputs.clear();
            for position in batch.iter() {
                let mut rng = spar_search::seeded(position.planes);
                let logit =
                    |action| if model == FileHash::of(b"steady") { -(action as f32) } else { rng.random() };
                outputs
                    .push_values(vec![0.0; batch.geometry().values()], bits::of(position.legal).map(logit));
            }
            Ok(())
        }
    }

    fn play(candidate: &str, champion: &str, slots: usize) -> MatchResult {
        play_at("reversi6", &mut Players, [candidate, champion], slots)
    }

    fn play_at(game: &str, players: &mut dyn Inference, names: [&str; 2], slots: usize) -> MatchResult {
        play_rounds(game, players, names, slots, usize::MAX)
    }

    /// The match's time is up after `rounds_in_time` of the driver's rounds.
    fn play_rounds(
        game: &str,
        players: &mut dyn Inference,
        [candidate, champion]: [&str; 2],
        slots: usize,
        rounds_in_time: usize,
    ) -> MatchResult {
        let game = Registry::builtin().get(game).unwrap();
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
        let mut rounds = 0;
        while !pairs.is_over() {
            driver.round(&mut pairs, players).unwrap();
            rounds += 1;
            if rounds == rounds_in_time {
                pairs.wind_up();
            }
        }
        pairs.result(PriorOdds::default())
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
    fn a_match_out_of_time_finishes_its_pairs_and_plays_on_only_while_the_candidate_loses_them_all() {
        let hurried = |names, slots| {
            let result = play_rounds("pig3", &mut Habits, names, slots, 1);
            (result.pairs.pairs(), result.verdict)
        };
        assert_eq!(hurried(["other", "other"], 1), (1, Verdict::Ahead));
        assert_eq!(hurried(["other", "other"], 7), (3, Verdict::Ahead));
        let weak = play_rounds("reversi6", &mut Players, ["other", "corners"], 1, 1);
        let lost = weak.pairs.0[0];
        assert!(lost > 0, "{weak:?}");
        assert_eq!(weak.pairs.pairs(), u64::from(PAIRS_AFTER_LOSING_ALL.min(lost + 1)));
    }

    #[test]
    fn the_order_in_which_games_finish_changes_nothing() {
        assert_eq!(play("corners", "other", 1), play("corners", "other", 100));
    }

    #[test]
    fn equal_players_get_the_same_dice_in_every_seat_and_so_are_level() {
        for (game, games) in [("2048", 100), ("pig,goal=30", 100), ("pig3,goal=30", 150)] {
            let result = play_at(game, &mut Habits, ["other", "other"], 7);
            assert_eq!((result.pairs.0, result.game_count()), ([0, 0, 50, 0, 0], games), "{game}");
            assert_eq!((result.distinct_games, result.verdict), (50, Verdict::Ahead), "{game}");
        }
    }

    #[test]
    fn in_a_game_for_one_the_higher_mean_return_is_promoted_and_the_lower_is_not() {
        let better = play_at("2048", &mut Habits, ["steady", "other"], 8);
        let [own, other] = better.mean_returns.unwrap();
        assert!(
            better.verdict == Verdict::Stronger && own > other && better.favours_candidate(),
            "{better:?}"
        );
        assert_eq!(play_at("2048", &mut Habits, ["other", "steady"], 8).verdict, Verdict::Weaker);
    }

    #[test]
    fn among_three_seats_the_better_player_is_found_on_either_side() {
        // The steady player always rolls, and so hardly ever scores.
        assert_eq!(play_at("pig3", &mut Habits, ["other", "steady"], 8).verdict, Verdict::Stronger);
        assert_eq!(play_at("pig3", &mut Habits, ["steady", "other"], 8).verdict, Verdict::Weaker);
    }
}
