//! Statistics of the latest self-play games. Each game is replayed once, since one may have 100,000 moves.

use std::{
    cmp::Ordering,
    collections::{HashSet, VecDeque},
};

use spar_config::{Adjudication, Adjudicator};
use spar_games::{Action, GameRecord, Returns, Rules, SearchRecord, Turn};
use spar_run::{game_series as series, store::Store};

use crate::error::{Result, blocking};

const LATEST_GAMES: u64 = 256;
/// The fewest games over which the variety of openings means anything. Among fewer, nearly every opening is new.
const ENOUGH_GAMES: usize = 100;
/// The fewest games over which the share of capped ones means anything. They take longest, so few are enough.
const ENOUGH_FOR_CAP: usize = 20;
/// The rates of false resignations and draws are taken over this many checks, and over no fewer than the second number.
const LATEST_CHECKS: usize = 500;
const ENOUGH_CHECKS: usize = 20;
/// A general game's opening lasts until it could have gone in this many ways, which is far more than there are games.
const OPENING_LINES: f64 = 4096.0;

/// What the statistics need of one game.
struct GameSummary {
    moves: usize,
    chance_moves: usize,
    /// None if a general game ended before it could have gone in enough ways.
    opening: Option<Vec<Action>>,
    returns: Returns,
    is_truncated: bool,
    /// Whether the search stopped before the rules ended the game.
    is_adjudicated: bool,
    /// If it was searched to its end, whether a resignation would have been false, and whether a draw would.
    false_verdicts: [Option<bool>; 2],
    /// Whether a seat moved without a search, in a random opening or on the way to a branch.
    has_unsearched_move: bool,
    /// The entropy of the policy target, at each searched position that offers a choice.
    entropy: Mean,
    /// The logarithm of the number of legal actions, at each searched position.
    log_branching: Mean,
}

#[derive(Clone, Copy, Default)]
struct Mean {
    sum: f64,
    count: usize,
}

impl Mean {
    fn add(&mut self, value: f64) {
        self.sum += value;
        self.count += 1;
    }
}

/// The entropy of a search's policy target, `-sum(p ln p)`, in nats.
fn entropy(search: &SearchRecord) -> f64 {
    let weights = search.weights().iter().map(|&(_, weight)| f64::from(weight));
    let total: f64 = weights.clone().sum();
    weights.map(|weight| weight / total * (total / weight).ln()).sum()
}

impl GameSummary {
    /// None for a record that is not a game, which `spar check` reports.
    fn of(record: &GameRecord, rules: &Rules, adjudication: &Adjudication) -> Option<Self> {
        let mut adjudicator = Adjudicator::default();
        let mut chance_moves = 0;
        let mut entropies = Mean::default();
        let mut log_branching = Mean::default();
        let mut lines = 1.0;
        let mut opening_moves = 0;
        let mut has_unsearched_move = false;
        let replayed = record.replay(rules, |position, step| {
            if position.turn() == Turn::Chance {
                chance_moves += 1;
                return;
            }
            let choices = position.candidate_actions().count() as f64;
            if lines < OPENING_LINES {
                lines *= choices;
                opening_moves += 1;
            }
            let Some(search) = &step.search else {
                has_unsearched_move = true;
                return;
            };
            adjudicator.observe(adjudication, position.to_move(), search.value());
            // A verdict is about searched play, so a weak opponent cannot make it false.
            if step.is_off_policy() {
                adjudicator = Adjudicator::default();
            }
            log_branching.add(choices.ln());
            // Forced moves may be most of a general game.
            if choices > 1.0 || !rules.is_general {
                entropies.add(entropy(search));
            }
        });
        let (end, result) = replayed.ok()?;
        let is_played_out =
            record.positions() > 0 && record.moves.last().is_some_and(|last| last.search.is_none());
        let is_adjudicated = record.adjudication.is_some() || is_played_out;
        let false_verdicts = [adjudicator.is_false_resignation(result), adjudicator.is_false_draw(result)];
        let opening_moves = if rules.is_general {
            (lines >= OPENING_LINES).then_some(opening_moves)
        } else {
            Some((rules.max_moves / 5).clamp(4, 12))
        };
        Some(Self {
            moves: record.moves.len(),
            chance_moves,
            opening: opening_moves
                .map(|length| record.moves.iter().take(length).map(|step| step.action).collect()),
            returns: record.returns(&end),
            is_adjudicated,
            false_verdicts: if is_adjudicated { [None; 2] } else { false_verdicts },
            is_truncated: end.is_truncated(),
            has_unsearched_move,
            entropy: entropies,
            log_branching,
        })
    }

    fn has_winner(&self) -> bool {
        (0..self.returns.len()).any(|seat| self.returns.against_best_other(seat) == Ordering::Greater)
    }

    fn mean_return(&self) -> f64 {
        self.returns.iter().copied().map(f64::from).sum::<f64>() / self.returns.len() as f64
    }
}

/// The self-play games among the run's latest.
#[derive(Default)]
pub(super) struct LatestGames {
    /// Each with its index in the run, oldest first.
    games: VecDeque<(u64, GameSummary)>,
    /// Whether each of the latest checked resignations was false, and the same for draws. Few games are checked, so these
    /// reach further back than `games`.
    false_verdicts: [VecDeque<bool>; 2],
}

impl LatestGames {
    /// Catches up with a run that has stored `total` games.
    pub async fn update(
        &mut self,
        store: &Store,
        rules: Rules,
        adjudication: &Adjudication,
        total: u64,
    ) -> Result<()> {
        let too_old = total.saturating_sub(LATEST_GAMES);
        let known = self.games.back().map_or(0, |&(index, _)| index);
        let mut after = known.max(too_old);
        while after < total {
            let records = store.played_between(after, total).await?;
            after = records.last().map_or(total, |&(index, _)| index);
            let adjudication = adjudication.clone();
            let summarise =
                move |(index, record)| Some((index, GameSummary::of(&record, &rules, &adjudication)?));
            let new: Vec<_> =
                blocking(move || Ok(records.into_iter().filter_map(summarise).collect())).await?;
            for (index, game) in new {
                self.add(index, game);
            }
        }
        self.games.retain(|&(index, _)| index > too_old);
        Ok(())
    }

    fn add(&mut self, index: u64, game: GameSummary) {
        for (checks, is_false) in self.false_verdicts.iter_mut().zip(game.false_verdicts) {
            checks.extend(is_false);
            checks.drain(..checks.len().saturating_sub(LATEST_CHECKS));
        }
        self.games.push_back((index, game));
    }

    fn summaries(&self) -> impl Iterator<Item = &GameSummary> {
        self.games.iter().map(|(_, game)| game)
    }

    fn pooled(&self, of_game: impl Fn(&GameSummary) -> Mean) -> Option<f64> {
        let sum: f64 = self.summaries().map(|game| of_game(game).sum).sum();
        let count: usize = self.summaries().map(|game| of_game(game).count).sum();
        (count > 0).then(|| sum / count as f64)
    }

    fn mean(&self, of_game: impl Fn(&GameSummary) -> f64) -> Option<f64> {
        self.pooled(|game| Mean { sum: of_game(game), count: 1 })
    }

    /// A random move may cost most of a game's return, so this covers only the games that were searched from the start.
    fn mean_return(&self) -> Option<f64> {
        self.pooled(|game| {
            if game.has_unsearched_move {
                Mean::default()
            } else {
                Mean { sum: game.mean_return(), count: 1 }
            }
        })
    }

    fn opening_variety(&self) -> Option<f64> {
        let openings: Vec<_> = self.summaries().filter_map(|game| game.opening.as_ref()).collect();
        let distinct: HashSet<_> = openings.iter().collect();
        (openings.len() >= ENOUGH_GAMES).then(|| distinct.len() as f64 / openings.len() as f64)
    }

    /// Each series by its name. One that means nothing in this game has no value.
    pub fn statistics(
        &self,
        rules: &Rules,
        adjudication: &Adjudication,
    ) -> [(&'static str, Option<f64>); 12] {
        let adjudicates = adjudication.applies_to(rules);
        let [false_resignations, false_draws] = self.false_verdicts.each_ref().map(|checks| {
            let count = checks.iter().filter(|&&is_false| is_false).count();
            (checks.len() >= ENOUGH_CHECKS).then(|| count as f64 / checks.len() as f64)
        });
        const ROUNDING: f64 = 1e-4;
        let has_rivals = rules.players() > 1;
        let is_zero_sum = has_rivals && self.summaries().all(|game| game.mean_return().abs() < ROUNDING);
        let first_wins = |game: &GameSummary| game.returns.against_best_other(0) == Ordering::Greater;
        let chance_moves = |game: &GameSummary| Mean { sum: game.chance_moves as f64, count: game.moves };
        let can_judge_cap = rules.is_general && self.games.len() >= ENOUGH_FOR_CAP;
        [
            (series::LENGTH, true, self.mean(|game| game.moves as f64)),
            ("games/first_player_wins", has_rivals, self.mean(|game| first_wins(game).into())),
            ("games/draws", has_rivals, self.mean(|game| (!game.has_winner()).into())),
            ("games/mean_return", !is_zero_sum, self.mean_return()),
            ("games/search_entropy", true, self.pooled(|game| game.entropy)),
            // Dice vary the games whatever the players do, and a lone player is right to repeat its best line.
            (series::OPENING_VARIETY, has_rivals && !rules.has_chance, self.opening_variety()),
            (series::CAPPED, can_judge_cap, self.mean(|game| game.is_truncated.into())),
            (series::BRANCHING, rules.is_general, self.pooled(|game| game.log_branching).map(f64::exp)),
            ("games/chance_moves", rules.has_chance, self.pooled(chance_moves)),
            ("games/adjudicated", adjudicates, self.mean(|game| game.is_adjudicated.into())),
            ("games/false_resignations", adjudicates, false_resignations),
            ("games/false_draws", adjudicates, false_draws),
        ]
        .map(|(name, applies, value)| (name, value.filter(|_| applies)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use spar_games::MoveRecord;
    use spar_search::Registry;

    use super::*;

    /// The statistics of a hundred games that repeat these lines. Each policy is even over the first two actions.
    fn statistics(game: &str, lines: &[&str]) -> BTreeMap<&'static str, f64> {
        let rules = Registry::builtin().get(game).unwrap().rules;
        let summary = |line: &&str| {
            let mut position = rules.start();
            let step = |name| {
                let policy: Vec<_> = position.legal_actions().take(2).map(|action| (action, 0.5)).collect();
                let search = position.turn().seat().map(|_| SearchRecord::new(0.0, &policy));
                let action = position.parse_action(name).unwrap();
                assert!(position.play(action));
                MoveRecord { action, search }
            };
            GameSummary::of(
                &Vec::from_iter(line.split(' ').map(step)).into(),
                &rules,
                &Adjudication::default(),
            )
            .unwrap()
        };
        let latest = LatestGames {
            games: (1..=100).zip(lines.iter().cycle().map(summary)).collect(),
            ..Default::default()
        };
        latest
            .statistics(&rules, &Adjudication::default())
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .collect()
    }

    fn assert_close(found: &BTreeMap<&str, f64>, expected: &[(&str, f64)]) {
        assert_eq!(found.len(), expected.len(), "{found:?}");
        for (name, value) in expected {
            assert!((found[&*format!("games/{name}")] - value).abs() < 1e-9, "{name}: {found:?}");
        }
    }

    fn random_line(game: &str) -> (String, Returns) {
        let mut position = Registry::builtin().get(game).unwrap().rules.start();
        let mut rng = spar_search::seeded(&[1]);
        let play = || {
            let before = position.clone();
            position.play_random(&mut rng).map(|action| before.action_name(action))
        };
        (std::iter::from_fn(play).collect::<Vec<_>>().join(" "), position.returns())
    }

    #[test]
    fn a_board_games_statistics_are_what_a_count_by_hand_gives() {
        // Two wins, a loss with the same opening, and a draw whose last move is forced.
        let lines = ["a1 a2 b1 b2 c1", "a1 a2 b1 b2 c1", "a1 a2 b1 b2 c3 c2", "b2 a1 b1 b3 a2 c2 c1 a3 c3"];
        let expected = [
            ("length", 6.25),
            ("first_player_wins", 0.5),
            ("draws", 0.25),
            ("search_entropy", 2_f64.ln() * 24.0 / 25.0),
            ("opening_variety", 0.02),
        ];
        assert_close(&statistics("tictactoe", &lines), &expected);
    }

    #[test]
    fn a_third_seats_win_is_no_draw_and_forced_moves_have_no_entropy() {
        // The last game reaches the cap of 350 moves with every seat at 0.
        let capped = vec!["roll 1"; 175].join(" ");
        let lines = ["roll 6", "roll 1 roll 1 roll 6", "roll 2 roll 6", &capped];
        let expected = [
            ("length", 362.0 / 4.0),
            ("first_player_wins", 0.5),
            ("draws", 0.25),
            ("search_entropy", 2_f64.ln()),
            ("capped", 0.25),
            ("branching", 2_f64.powf(1.0 / 181.0)),
            ("chance_moves", 0.5),
        ];
        assert_close(&statistics("pig3,goal=5", &lines), &expected);
    }

    #[test]
    fn a_game_for_one_has_a_mean_return_and_no_results() {
        let (line, returns) = random_line("2048");
        let found = statistics("2048", &[&line]);
        assert_eq!(found["games/mean_return"], f64::from(returns[0]));
        for absent in ["games/first_player_wins", "games/draws", series::OPENING_VARIETY] {
            assert!(!found.contains_key(absent), "{absent}");
        }
    }

    #[test]
    fn a_game_that_ends_by_its_rules_on_its_last_allowed_move_is_not_capped() {
        let found = statistics("reversi3", &[&random_line("reversi3").0]);
        assert_eq!([found[series::LENGTH], found[series::CAPPED]], [58.0, 0.0]);
        assert_eq!(found[series::OPENING_VARIETY], 0.01);
    }

    #[test]
    fn the_mean_return_leaves_out_games_with_a_random_move() {
        let rules = Registry::builtin().get("2048").unwrap().rules;
        let [searched, mut branched] =
            [1, 2].map(|seed| GameRecord::random(&rules, &mut spar_search::seeded(&[seed])));
        branched.moves.iter_mut().take(9).for_each(|step| step.search = None);
        let summary = |record| GameSummary::of(record, &rules, &Adjudication::default()).unwrap();
        assert_ne!(summary(&searched).mean_return(), summary(&branched).mean_return());
        let mut latest = LatestGames { games: [(1, summary(&branched))].into(), ..Default::default() };
        assert!(latest.statistics(&rules, &Adjudication::default()).contains(&("games/mean_return", None)));
        latest.games.push_back((2, summary(&searched)));
        let expected = Some(summary(&searched).mean_return());
        assert!(
            latest.statistics(&rules, &Adjudication::default()).contains(&("games/mean_return", expected))
        );
    }
}
