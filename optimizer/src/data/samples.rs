//! Training batches as arrays, with each head's target. Each sample is augmented by a random symmetry.

use std::ops::Range;

use rand::{RngExt, seq::IndexedRandom};
use serde::{Deserialize, Serialize};
use spar_encoding::{Batch, Geometry, MalformedBatch, bits, reals};
use spar_games::{Action, Rules, Symmetry};
use spar_model::{Head, HeadLoss, HeadOutput, PerHead};
use spar_search::Rng;

use crate::data::{
    replay_window::{ReplayWindow, Set},
    targets::Sample,
};

/// Where one symmetry sends each square and each action.
struct Permutation {
    squares: Vec<usize>,
    actions: Vec<usize>,
}

impl Permutation {
    /// Writes the image of a position's inputs into zeros. The planes move with their squares, and the rest stays.
    fn write_inputs(&self, geometry: Geometry, inputs: &[u64], image: &mut [u64]) {
        let original = geometry.split_inputs(inputs);
        for (plane, words) in original.each_bit_plane(geometry).enumerate() {
            let moved = &mut image[plane * words.len()..];
            bits::of(words).for_each(|square| bits::set(moved, self.squares[square]));
        }
        image[geometry.flags_start()..].copy_from_slice(&inputs[geometry.flags_start()..]);
        for first in (0..geometry.real_planes).map(|plane| plane * geometry.squares()) {
            for (square, moved) in self.squares.iter().enumerate() {
                let number = reals::bits(original.reals, first + square);
                reals::set_bits(&mut image[geometry.reals_start()..], first + moved, number);
            }
        }
    }
}

/// Some of a batch's samples, on their way to another rank.
#[derive(Serialize, Deserialize)]
pub(crate) struct Share {
    words: Vec<u64>,
    targets: PerHead<Vec<f32>>,
}

/// A reusable batch, from the side of the player to move.
pub(crate) struct Samples {
    geometry: Geometry,
    symmetries: Vec<Permutation>,
    pub positions: Batch,
    /// Each is `[batch, head.target_width(geometry)]`.
    pub targets: PerHead<Vec<f32>>,
}

impl Samples {
    pub fn new(rules: &Rules) -> Self {
        let geometry = rules.geometry;
        let permutation = |&symmetry: &Symmetry| Permutation {
            squares: (0..geometry.squares()).map(|square| symmetry.square(square, geometry)).collect(),
            actions: (0..geometry.actions())
                .map(|a| rules.transform_action(Action(a as u16), symmetry).index())
                .collect(),
        };
        Self { symmetries: rules.symmetries.iter().map(permutation).collect(), ..Self::received(geometry) }
    }

    /// A batch that is only ever [`set`](Self::set).
    pub fn received(geometry: Geometry) -> Self {
        Self {
            geometry,
            symmetries: Vec::new(),
            positions: Batch::new(geometry),
            targets: PerHead::default(),
        }
    }

    /// Arbitrary samples for any geometry, for self-checks and tests.
    pub fn random(geometry: Geometry, size: usize) -> Self {
        let mut rng = spar_search::seeded(&[size as u64]);
        let mut samples = Self::received(geometry);
        let mut heads = Head::ALL;
        heads.sort_by_key(|head| head.output());
        for index in 0..size {
            let (inputs, legal) = samples.positions.push_blank();
            let (bit_inputs, real_inputs) = inputs.split_at_mut(geometry.reals_start());
            let (planes, flags) = bit_inputs.split_at_mut(geometry.flags_start());
            let planes =
                planes.chunks_mut(geometry.plane_words().max(1)).map(|plane| (plane, geometry.squares()));
            for (words, count) in planes.chain([(flags, geometry.flags)]) {
                for bit in (0..count).filter(|_| rng.random_bool(0.3)) {
                    bits::set(words, bit);
                }
            }
            for real in 0..geometry.reals() {
                spar_encoding::reals::set(real_inputs, real, rng.random_range(-1.0..1.0));
            }
            for head in heads.into_iter().filter(|head| head.width(geometry) > 0) {
                let row = zero_row(&mut samples.targets[head], head.target_width(geometry));
                match head.output() {
                    HeadOutput::Actions => {
                        let actions = [(); 4].map(|()| rng.random_range(0..geometry.actions()));
                        let actions = &actions[..row.len().min(4)];
                        for &action in actions {
                            bits::set(legal, action);
                        }
                        for (&action, probability) in actions.iter().zip([0.7, 0.3]) {
                            row[bits::rank(legal, action).expect("it was just set")] += probability;
                        }
                    }
                    HeadOutput::Scalar if head.loss(geometry) == HeadLoss::WdlCrossEntropy => {
                        row.copy_from_slice(&wdl(rng.random_range(-1.0..1.0), index % 2 == 0));
                    }
                    // Every other sample has no target, as when a game ends.
                    HeadOutput::BoardActions => row[rng.random_range(0..row.len())] = (index % 2) as f32,
                    HeadOutput::Scalar => row.fill_with(|| rng.random_range(-1.0..1.0)),
                    HeadOutput::Squares => row.fill_with(|| rng.random_range(-1..=1) as f32),
                }
            }
        }
        samples
    }

    /// Copies some of the samples, to be sent to another rank.
    pub fn share(&self, samples: Range<usize>) -> Share {
        fn rows<T: Clone>(all: &[T], count: usize, some: &Range<usize>) -> Vec<T> {
            let width = all.len() / count;
            all[some.start * width..some.end * width].to_vec()
        }
        let count = self.positions.len();
        Share {
            words: rows(self.positions.words(), count, &samples),
            targets: self.targets.each_ref().map(|all| rows(all, count, &samples)),
        }
    }

    /// Replaces the batch by a share that another rank sent.
    pub fn set(&mut self, share: Share) -> Result<(), MalformedBatch> {
        self.positions = Batch::from_words(self.geometry, share.words)?;
        self.targets = share.targets;
        Ok(())
    }

    /// Replaces the batch by `size` samples from the training or the validation set. It is left empty if that set is.
    pub fn draw(&mut self, window: &ReplayWindow, set: Set, size: usize, rng: &mut Rng) {
        self.positions.clear();
        for target in &mut self.targets {
            target.clear();
        }
        for _ in 0..size {
            let Some(sample) = window.draw(set, rng) else { return };
            self.push(&sample, rng);
        }
    }

    fn push(&mut self, sample: &Sample<'_>, rng: &mut Rng) {
        let symmetry = self.symmetries.choose(rng).expect("the identity is a symmetry");
        let (inputs, legal) = self.positions.push_blank();
        symmetry.write_inputs(self.geometry, sample.position.planes, inputs);
        sample.legal_actions().for_each(|action| bits::set(legal, symmetry.actions[action]));
        let augmented = Augmented { sample, symmetry, legal, geometry: self.geometry };
        for head in Head::ALL.into_iter().filter(|head| head.width(self.geometry) > 0) {
            let row = zero_row(&mut self.targets[head], head.target_width(self.geometry));
            augmented.write_target(head, row);
        }
    }
}

/// A sample seen through a symmetry.
struct Augmented<'a> {
    sample: &'a Sample<'a>,
    symmetry: &'a Permutation,
    /// The image of its mask of legal actions.
    legal: &'a [u64],
    geometry: Geometry,
}

impl Augmented<'_> {
    /// Writes what a head should predict into a row of zeros.
    fn write_target(&self, head: Head, row: &mut [f32]) {
        let sample = self.sample;
        match head {
            Head::Policy => {
                self.write_distribution(sample.policy, row, |action| bits::rank(self.legal, action))
            }
            Head::Value if self.geometry.has_wdl => {
                row.copy_from_slice(&wdl(sample.values[0], sample.is_draw))
            }
            Head::Value => row.copy_from_slice(sample.values),
            Head::Ownership => self.write_ownership(row),
            Head::Reply => {
                let width = row.len();
                self.write_distribution(sample.reply, row, |action| (action < width).then_some(action));
            }
            Head::Margin => row[0] = sample.margin,
        }
    }

    /// Normalises the weights. An action that has no `place` in the row is dropped, so the row may sum to less than one.
    fn write_distribution(
        &self,
        weights: &[(Action, u16)],
        row: &mut [f32],
        place: impl Fn(usize) -> Option<usize>,
    ) {
        let total: f32 = weights.iter().map(|&(_, weight)| f32::from(weight)).sum();
        for &(action, weight) in weights.iter().filter(|&&(_, weight)| weight > 0) {
            if let Some(index) = place(self.symmetry.actions[action.index()]) {
                row[index] = f32::from(weight) / total;
            }
        }
    }

    fn write_ownership(&self, row: &mut [f32]) {
        let Sample { owners, view, .. } = *self.sample;
        let as_observed =
            |square| if view == Symmetry::IDENTITY { square } else { view.square(square, self.geometry) };
        for (seat, owned) in owners.chunks(self.geometry.plane_words()).enumerate() {
            let sign = if seat == self.sample.seat { 1.0 } else { -1.0 };
            bits::of(owned).for_each(|square| row[self.symmetry.squares[as_observed(square)]] = sign);
        }
    }
}

/// The probabilities of a win, a draw and a loss, of which `win - loss` is `value`. In a game that was drawn, the draw
/// takes all that the value leaves.
fn wdl(value: f32, is_draw: bool) -> [f32; 3] {
    let draw = if is_draw { 1.0 - value.abs() } else { 0.0 };
    [(1.0 - draw + value) / 2.0, draw, (1.0 - draw - value) / 2.0]
}

/// Appends a row of zeros, and returns it.
fn zero_row(rows: &mut Vec<f32>, width: usize) -> &mut [f32] {
    let start = rows.len();
    rows.resize(start + width, 0.0);
    &mut rows[start..]
}

#[cfg(test)]
mod tests {
    use spar_config::Replay;
    use std::collections::HashSet;

    use spar_games::{Game, GameRecord, MoveRecord, Outcome, Player, Reversi6, SearchRecord};

    use super::*;
    use crate::data::{replay_window::tests::stored_games, targets::GameTargets};

    #[test]
    fn the_input_and_every_target_turn_together() {
        let rules = Rules::of::<Reversi6>();
        let record = stored_games(1).remove(0).record;
        let ply = 11;
        // The same game played on each of the eight turned boards.
        let expected = |&symmetry| {
            let mut game = Reversi6::start().transformed(symmetry);
            let mut encoded = Batch::new(rules.geometry);
            let actions: Vec<_> =
                record.moves.iter().map(|m| Reversi6::transform_action(m.action, symmetry)).collect();
            for &action in &actions[..ply] {
                game.play(action);
            }
            let mover = game.to_move();
            spar_games::encode(&game, &mut encoded);
            for &action in &actions[ply..] {
                game.play(action);
            }
            let [policy, reply] = [ply, ply + 1]
                .map(|ply| (0..36).map(|square| f32::from(square == actions[ply].0)).collect::<Vec<_>>());
            let mut policy: Vec<f32> = bits::of(encoded.get(0).legal).map(|action| policy[action]).collect();
            policy.resize(36, 0.0);
            let owned =
                |square| game.owner(square).map_or(0.0, |owner| if owner == mover { 1.0 } else { -1.0 });
            (encoded, policy, reply, (0..36).map(owned).collect::<Vec<f32>>())
        };
        let expected: Vec<_> = Reversi6::SYMMETRIES.iter().map(expected).collect();

        let game =
            GameTargets::new(&record, &rules, &Replay { value_blend: 0.0, ..Replay::default() }, 1).unwrap();
        let mut rng = spar_search::seeded(&[]);
        let seen = (0..100).map(|_| {
            let mut samples = Samples::new(&rules);
            samples.push(&game.sample(rules.geometry, ply), &mut rng);
            let target = |head: Head| samples.targets[head].clone();
            let drawn = (
                samples.positions.clone(),
                target(Head::Policy),
                target(Head::Reply),
                target(Head::Ownership),
            );
            expected.iter().position(|turned| *turned == drawn).unwrap()
        });
        assert_eq!(seen.collect::<HashSet<_>>().len(), 8);
    }

    /// The targets of each position of a line. Its searches give all their weight to the move that was played.
    fn targets_of(game: &str, line: &str, adjudication: Option<Outcome>) -> Vec<Samples> {
        let rules = spar_search::Registry::builtin().get(game).unwrap().rules;
        let mut position = rules.start();
        let step = |name| {
            let action = position.parse_action(name).unwrap();
            assert!(position.play(action));
            MoveRecord { action, search: (name != "pass").then(|| SearchRecord::new(0.0, &[(action, 1.0)])) }
        };
        let record = GameRecord { start: None, moves: line.split(' ').map(step).collect(), adjudication };
        let game =
            GameTargets::new(&record, &rules, &Replay { value_blend: 0.0, ..Replay::default() }, 1).unwrap();
        let sample = |index| {
            let mut samples = Samples::new(&rules);
            samples.push(&game.sample(rules.geometry, index), &mut spar_search::seeded(&[]));
            samples
        };
        (0..game.len()).map(sample).collect()
    }

    #[test]
    fn both_sides_of_chess_see_their_targets_from_their_own_end() {
        let won = targets_of("chess", "e2e4 e7e5", Some(Outcome::Win(Player::Second)));
        assert_eq!(won[0].targets[Head::Value], [0.0, 0.0, 1.0]);
        assert_eq!(won[1].targets[Head::Value], [1.0, 0.0, 0.0]);
        for head in [Head::Policy, Head::Ownership] {
            assert_eq!(won[0].targets[head], won[1].targets[head]);
        }
        assert_eq!(won[1].targets[Head::Ownership][48..56], [1.0, 1.0, 1.0, 1.0, 0.0, 1.0, 1.0, 1.0]);
        assert_eq!(targets_of("chess", "e2e4", Some(Outcome::Draw))[0].targets[Head::Value], [0.0, 1.0, 0.0]);
    }

    #[test]
    fn the_territory_and_the_margin_of_go_are_the_movers() {
        let walls = "d1 e1 d2 e2 d3 e3 d4 e4 d5 e5 d6 e6 d7 e7 pass pass";
        let [black, white, ..] = &targets_of("go7,komi=0.5", walls, None)[..] else { panic!() };
        let owned = |samples: &Samples| samples.targets[Head::Ownership].iter().sum::<f32>();
        assert_eq!((owned(black), owned(white)), (7.0, -7.0));
        let margin = black.targets[Head::Margin][0];
        assert!(margin > 0.0 && white.targets[Head::Margin] == [-margin]);
        let resigned = targets_of("go7", "d4", Some(Outcome::Win(Player::Second)));
        assert!(resigned[0].targets[Head::Margin][0] < 0.0);
    }
}
