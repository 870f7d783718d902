//! Turns a game's record into the training targets of its positions.

use spar_config::Replay;
use spar_encoding::{Batch, Encoded, Geometry, bits};
use spar_games::{Action, GameRecord, IllegalGame, Outcome, Player, Position, Rules, Symmetry};

use super::value_targets::{Ply, drop_last_afterstates, graded_returns, value_targets};

/// The fixed-size part of one position's targets.
#[derive(Clone, Copy)]
struct Target {
    /// Where this position's entries end in the game's policies.
    policy_end: u32,
    /// The seat from whose side the position is encoded.
    seat: u8,
    /// How that seat sees the board, as an index in [`Symmetry::ALL`].
    view: u8,
    /// Whether the very next position was searched too, and in the same view, so that its policy is this one's reply.
    has_reply: bool,
}

/// The searched positions of one game and the afterstates that lead to them or to its end, packed tightly.
pub(crate) struct GameTargets {
    /// `[positions, stored_words]`
    words: Box<[u64]>,
    targets: Box<[Target]>,
    /// `[positions, values]`
    values: Box<[f32]>,
    policies: Box<[(Action, u16)]>,
    /// Each seat's squares at the end: `[players, plane_words]`.
    owners: Box<[u64]>,
    is_draw: bool,
    /// The first seat's margin of victory, in -1..1.
    margin: f32,
}

/// One position and its targets, all from the side of one seat: the mover's, or that which an afterstate names.
#[derive(Debug, PartialEq)]
pub(crate) struct Sample<'a> {
    /// In a sparse action space its mask of legal actions is empty, and `policy` lists them all.
    pub position: Encoded<'a>,
    /// That seat's value, and then any of the later seats.
    pub values: &'a [f32],
    /// The search's policy, in unnormalised weights. Empty for an afterstate.
    pub policy: &'a [(Action, u16)],
    /// The next position's policy. Empty if the game ends, or goes on at random.
    pub reply: &'a [(Action, u16)],
    pub seat: usize,
    /// The squares that each seat ends up with: `[players, plane_words]`.
    pub owners: &'a [u64],
    /// Takes a square of the board to its place in the inputs.
    pub view: Symmetry,
    pub is_draw: bool,
    /// That seat's margin of victory, in -1..1.
    pub margin: f32,
}

impl Sample<'_> {
    /// The actions that have a logit.
    pub fn legal_actions(&self) -> impl Iterator<Item = usize> {
        let listed = if self.position.legal.is_empty() { self.policy } else { &[] };
        bits::of(self.position.legal).chain(listed.iter().map(|(action, _)| action.index()))
    }
}

/// The words that are kept of each position. In a sparse action space, a mask would take far more than a list.
fn stored_words(geometry: Geometry) -> usize {
    if geometry.is_sparse() { geometry.input_words() } else { geometry.position_words() }
}

/// Every action of a mask, with its weight in a policy or else 0.
fn with_zeros(legal: &[u64], weights: &[(Action, u16)]) -> impl Iterator<Item = (Action, u16)> {
    bits::of(legal).map(|action| {
        let found = weights.binary_search_by_key(&action, |(listed, _)| listed.index());
        (Action(action as u16), found.map_or(0, |index| weights[index].1))
    })
}

/// The squares that count for each seat: `[players, plane_words]`.
fn territory(end: &Position, geometry: Geometry) -> Box<[u64]> {
    let words = geometry.plane_words();
    let mut owners = vec![0; geometry.players * words];
    for square in 0..geometry.squares() {
        if let Some(seat) = end.territory(square) {
            bits::set(&mut owners[seat * words..], square);
        }
    }
    owners.into()
}

impl GameTargets {
    /// The targets of the run's `index`th game.
    pub fn new(
        record: &GameRecord,
        rules: &Rules,
        settings: &Replay,
        index: u64,
    ) -> Result<Self, IllegalGame> {
        let geometry = rules.geometry;
        let mut batch = Batch::new(geometry);
        let mut targets: Vec<Target> = Vec::new();
        let mut policies = Vec::new();
        let mut plies = Vec::with_capacity(record.moves.len());
        let (end, outcome) = record.replay(rules, |position, step| {
            let ply = Ply::new(position, step);
            if matches!(ply, Ply::Random) {
                for _ in 0..drop_last_afterstates(&mut plies) {
                    batch.pop();
                    targets.pop();
                }
                policies.truncate(targets.last().map_or(0, |last| last.policy_end as usize));
            }
            if let Some(seat) = ply.trained_seat() {
                position.encode(&mut batch);
                let weights = step.search.as_ref().map_or(&[][..], |search| search.weights());
                if geometry.is_sparse() {
                    policies.extend(with_zeros(batch.get(batch.len() - 1).legal, weights));
                } else {
                    policies.extend_from_slice(weights);
                }
                let view = position.view().index() as u8;
                if let (Some(Ply::Searched { .. }), Some(before)) = (plies.last(), targets.last_mut()) {
                    before.has_reply = step.search.is_some() && before.view == view;
                }
                targets.push(Target {
                    policy_end: policies.len() as u32,
                    seat: seat as u8,
                    view,
                    has_reply: false,
                });
            }
            plies.push(ply);
        })?;

        let mut words = Vec::with_capacity(batch.len() * stored_words(geometry));
        for position in batch.words().chunks(geometry.position_words()) {
            words.extend_from_slice(&position[..stored_words(geometry)]);
        }
        // The count of an unfinished game may even favour the loser.
        let typical_margins = match record.adjudication {
            Some(outcome) => outcome.value_for(Player::First),
            None => end.margin().unwrap_or(0.0) / rules.typical_margin,
        };
        let returns = graded_returns(record, &end, rules, settings);
        Ok(Self {
            words: words.into(),
            targets: targets.into(),
            values: value_targets(&plies, returns, rules, settings.value_blend_of(index)).into(),
            policies: policies.into(),
            owners: territory(&end, geometry),
            is_draw: outcome == Outcome::Draw,
            margin: typical_margins.tanh(),
        })
    }

    pub fn len(&self) -> usize {
        self.targets.len()
    }

    pub fn sample(&self, geometry: Geometry, index: usize) -> Sample<'_> {
        let target = self.targets[index];
        let stride = stored_words(geometry);
        let (planes, legal) = self.words[index * stride..][..stride].split_at(geometry.input_words());
        let policy_start = index.checked_sub(1).map_or(0, |before| self.targets[before].policy_end);
        let reply_end = self.targets[index + usize::from(target.has_reply)].policy_end;
        Sample {
            position: Encoded { planes, legal },
            values: &self.values[index * geometry.values()..][..geometry.values()],
            policy: &self.policies[policy_start as usize..target.policy_end as usize],
            reply: &self.policies[target.policy_end as usize..reply_end as usize],
            seat: target.seat.into(),
            owners: &self.owners,
            view: Symmetry::ALL[usize::from(target.view)],
            is_draw: self.is_draw,
            margin: if target.seat == 0 { self.margin } else { -self.margin },
        }
    }
}

#[cfg(test)]
mod tests {
    use spar_games::{MoveRecord, Reversi6, Reversi8, SearchRecord, TicTacToe};

    use super::*;

    #[test]
    fn targets_take_the_movers_side_also_across_passes() {
        let rules = Rules::of::<Reversi6>();
        let mut rng = spar_search::seeded(&[1]);
        let mut passes = 0;
        for _ in 0..50 {
            let record = GameRecord::random(&rules, &mut rng);
            let mut movers = Vec::new();
            let (end, outcome) =
                record.replay(&rules, |position, _| movers.push(position.to_move())).unwrap();
            passes += movers.windows(2).filter(|pair| pair[0] == pair[1]).count();
            let game =
                GameTargets::new(&record, &rules, &Replay { value_blend: 0.0, ..Replay::default() }, 1)
                    .unwrap();
            let end = end.downcast::<Reversi6>().unwrap();
            for (index, mover) in movers.into_iter().enumerate() {
                let sample = game.sample(rules.geometry, index);
                assert_eq!(sample.values, [outcome.value_for(mover)]);
                assert_eq!(sample.owners[sample.seat], end.discs(mover));
                assert_eq!(sample.owners[1 - sample.seat], end.discs(mover.opponent()));
                assert_eq!(sample.policy, [(record.moves[index].action, u16::MAX)]);
                assert_eq!(
                    sample.reply,
                    Vec::from_iter(record.moves.get(index + 1).map(|next| (next.action, u16::MAX)))
                );
            }
        }
        assert!(passes > 5);
    }

    #[test]
    fn values_blend_backwards_but_not_across_a_random_move() {
        let step = |(square, value): (u16, Option<f32>)| {
            let action = Action(square);
            MoveRecord { action, search: value.map(|value| SearchRecord::new(value, &[(action, 1.0)])) }
        };
        // The first player takes the top row.
        let moves =
            [(0, Some(0.25)), (3, None), (1, Some(0.0)), (4, Some(1.0)), (2, Some(0.0))].map(step).to_vec();
        let rules = Rules::of::<TicTacToe>();
        let game = GameTargets::new(
            &GameRecord::from(moves),
            &rules,
            &Replay { value_blend: 0.5, ..Replay::default() },
            1,
        )
        .unwrap();
        for (index, expected) in [0.25, -0.125, 0.25, 0.5].into_iter().enumerate() {
            assert!(
                (game.sample(rules.geometry, index).values[0] - expected).abs() < 1e-4,
                "position {index}"
            );
            assert_eq!(game.sample(rules.geometry, index).reply.len(), [0, 1, 1, 0][index]);
        }
    }

    #[test]
    fn after_an_off_policy_move_the_target_is_the_search_value_unless_the_move_did_better() {
        // The first player takes the top row. The search had given all its weight to square 8.
        let step = |square: u16| {
            let liked = if [1, 4].contains(&square) { 8 } else { square };
            MoveRecord {
                action: Action(square),
                search: Some(SearchRecord::new(0.0, &[(Action(liked), 1.0)])),
            }
        };
        let rules = Rules::of::<TicTacToe>();
        let values = |squares: [u16; 5]| {
            let settings = Replay { value_blend: 0.0, ..Replay::default() };
            let game = GameTargets::new(&squares.map(step).to_vec().into(), &rules, &settings, 1).unwrap();
            [0, 1, 2, 3, 4].map(|index| game.sample(rules.geometry, index).values[0])
        };
        assert_eq!(values([0, 3, 2, 5, 1]), [1.0, -1.0, 1.0, -1.0, 1.0]);
        assert_eq!(values([0, 3, 2, 4, 1]), [0.0, 0.0, 0.0, 0.0, 1.0]);
    }

    #[test]
    fn a_graded_value_has_the_winners_sign_and_grows_with_the_margin() {
        let rules = Rules::of::<Reversi6>();
        let settings =
            Replay { value_blend: 0.0, margin_share: 0.25, typical_margin: 8.0, ..Replay::default() };
        for seed in 0..20 {
            let record = GameRecord::random(&rules, &mut spar_search::seeded(&[seed]));
            let (end, outcome) = record.replay(&rules, |_, _| ()).unwrap();
            let expected = 0.75 * outcome.value_for(Player::First)
                + 0.25 * (rules.final_margin(&end).unwrap() / 8.0).tanh();
            let game = GameTargets::new(&record, &rules, &settings, 1).unwrap();
            assert!((game.sample(rules.geometry, 0).values[0] - expected).abs() < 1e-6);
        }
    }

    #[test]
    fn the_afterstate_of_a_random_move_is_trained_on_but_not_one_before_it() {
        let rules = spar_search::Registry::builtin().get("pig,goal=9").unwrap().rules;
        // Two rolls that were not searched, and then one that was.
        let mut moves = [0, 2, 0, 3, 0, 4].map(|action| MoveRecord { action: Action(action), search: None });
        moves[4].search = Some(SearchRecord::new(0.0, &[(Action(0), 1.0)]));
        let game = GameTargets::new(
            &GameRecord::from(moves.to_vec()),
            &rules,
            &Replay { value_blend: 0.5, ..Replay::default() },
            1,
        )
        .unwrap();
        let samples = (0..game.len()).map(|index| game.sample(rules.geometry, index));
        let found: Vec<_> = samples.map(|sample| (sample.values[0], sample.policy.len())).collect();
        assert_eq!(found, [(0.5, 0), (0.5, 1), (1.0, 0)]);
    }

    #[test]
    fn a_reversi_position_takes_at_most_140_bytes_even_with_a_flat_policy() {
        let rules = Rules::of::<Reversi8>();
        let mut record = GameRecord::random(&rules, &mut spar_search::seeded(&[2]));
        let mut flat = Vec::new();
        record
            .replay(&rules, |position, _| {
                flat.push(position.legal_actions().map(|a| (a, 0.1)).collect::<Vec<_>>())
            })
            .unwrap();
        for (step, policy) in record.moves.iter_mut().zip(&flat) {
            step.search = Some(SearchRecord::new(0.0, policy));
        }
        let game =
            GameTargets::new(&record, &rules, &Replay { value_blend: 0.0, ..Replay::default() }, 1).unwrap();
        let heap = size_of_val(&*game.words)
            + size_of_val(&*game.targets)
            + size_of_val(&*game.values)
            + size_of_val(&*game.policies);
        assert!((heap + size_of_val(&*game.owners) + size_of_val(&game)) / game.len() <= 140);
    }
}
