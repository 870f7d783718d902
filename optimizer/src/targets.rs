//! Turns a game's record into what the network should say about each of its positions.

use spar_encoding::{Batch, Encoded, Geometry, bits};
use spar_games::{Action, GameRecord, IllegalGame, Player, Rules};

#[derive(Clone, Copy)]
struct Target {
    value: f32,
    /// Where this position's entries end in the game's policies.
    policy_end: u32,
    mover: Player,
    /// Whether the next target is the very next position.
    has_reply: bool,
}

/// The searched positions of one game, packed tightly.
pub(crate) struct GameTargets {
    /// `[positions, position_words]`
    words: Box<[u64]>,
    targets: Box<[Target]>,
    policies: Box<[(Action, u16)]>,
    /// The first player's squares at the end, then the second's: `[2, plane_words]`.
    owners: Box<[u64]>,
}

/// One position and its targets, all from the side of the player to move.
#[derive(Debug, PartialEq)]
pub(crate) struct Sample<'a> {
    pub position: Encoded<'a>,
    pub value: f32,
    /// In unnormalised weights.
    pub policy: &'a [(Action, u16)],
    /// The next position's policy. Empty if the game ends, or goes on at random.
    pub reply: &'a [(Action, u16)],
    /// The squares that the mover ends up with, and those of the opponent.
    pub owned: [&'a [u64]; 2],
}

impl GameTargets {
    pub fn new(record: &GameRecord, rules: &Rules, value_blend: f32) -> Result<Self, IllegalGame> {
        let (mut batch, mut targets, mut policies) = (Batch::new(rules.geometry), Vec::new(), Vec::new());
        let (end, outcome) = record.replay(rules, |position, step| {
            if let Some(search) = &step.search {
                position.encode(&mut batch);
                policies.extend_from_slice(search.weights());
                targets.push(Target {
                    value: search.value(),
                    policy_end: policies.len() as u32,
                    mover: position.to_move(),
                    has_reply: false,
                });
            }
        })?;

        // Backwards from the result, for the first player. What follows a random move says nothing about the
        // position before it, so there the blend starts afresh from the search's own value.
        let mut blended = Some(outcome.value_for(Player::First));
        let (mut remaining, mut next_was_searched) = (targets.iter_mut(), false);
        for step in record.moves.iter().rev() {
            blended = step.search.as_ref().and_then(|_| remaining.next_back()).map(|target| {
                let side = if target.mover == Player::First { 1.0 } else { -1.0 };
                let later = blended.map_or(target.value, |blended| blended * side);
                target.value = later + value_blend * (target.value - later);
                target.has_reply = next_was_searched;
                target.value * side
            });
            next_was_searched = step.search.is_some();
        }

        let words = rules.geometry.plane_words();
        let mut owners = vec![0; 2 * words];
        for (square, owner) in
            (0..rules.geometry.squares()).filter_map(|square| Some((square, end.owner(square)?)))
        {
            bits::set(&mut owners[usize::from(owner == Player::Second) * words..], square);
        }
        Ok(Self {
            words: batch.words().into(),
            targets: targets.into(),
            policies: policies.into(),
            owners: owners.into(),
        })
    }

    pub fn len(&self) -> usize {
        self.targets.len()
    }

    pub fn sample(&self, geometry: Geometry, index: usize) -> Sample<'_> {
        let (target, stride) = (self.targets[index], geometry.position_words());
        let (planes, legal) = self.words[index * stride..][..stride].split_at(geometry.input_words());
        let policy_start = index.checked_sub(1).map_or(0, |before| self.targets[before].policy_end);
        let reply_end = self.targets[index + usize::from(target.has_reply)].policy_end;
        let (first, second) = self.owners.split_at(geometry.plane_words());
        Sample {
            position: Encoded { planes, legal },
            value: target.value,
            policy: &self.policies[policy_start as usize..target.policy_end as usize],
            reply: &self.policies[target.policy_end as usize..reply_end as usize],
            owned: if target.mover == Player::First { [first, second] } else { [second, first] },
        }
    }
}

#[cfg(test)]
mod tests {
    use spar_games::{MoveRecord, Reversi6, Reversi8, SearchRecord, TicTacToe};

    use super::*;

    #[test]
    fn targets_take_the_movers_side_also_across_passes() {
        let (rules, mut rng, mut passes) = (Rules::of::<Reversi6>(), spar_search::seeded(&[1]), 0);
        for _ in 0..50 {
            let (record, mut movers) = (GameRecord::random(&rules, &mut rng), Vec::new());
            let (end, outcome) =
                record.replay(&rules, |position, _| movers.push(position.to_move())).unwrap();
            passes += movers.windows(2).filter(|pair| pair[0] == pair[1]).count();
            let (game, end) =
                (GameTargets::new(&record, &rules, 0.0).unwrap(), end.downcast::<Reversi6>().unwrap());
            for (index, mover) in movers.into_iter().enumerate() {
                let sample = game.sample(rules.geometry, index);
                assert_eq!(sample.value, outcome.value_for(mover));
                assert_eq!(sample.owned, [[end.discs(mover)], [end.discs(mover.opponent())]]);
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
        let game = GameTargets::new(&GameRecord { moves }, &rules, 0.5).unwrap();
        for (index, expected) in [0.25, -0.125, 0.25, 0.5].into_iter().enumerate() {
            assert!((game.sample(rules.geometry, index).value - expected).abs() < 1e-4, "position {index}");
            assert_eq!(game.sample(rules.geometry, index).reply.len(), [0, 1, 1, 0][index]);
        }
    }

    #[test]
    fn a_reversi_position_takes_at_most_140_bytes_even_with_a_flat_policy() {
        let rules = Rules::of::<Reversi8>();
        let (mut record, mut flat) = (GameRecord::random(&rules, &mut spar_search::seeded(&[2])), Vec::new());
        record
            .replay(&rules, |position, _| {
                flat.push(position.legal_actions().map(|a| (a, 0.1)).collect::<Vec<_>>())
            })
            .unwrap();
        record
            .moves
            .iter_mut()
            .zip(&flat)
            .for_each(|(step, policy)| step.search = Some(SearchRecord::new(0.0, policy)));
        let game = GameTargets::new(&record, &rules, 0.0).unwrap();
        let heap = size_of_val(&*game.words) + size_of_val(&*game.targets) + size_of_val(&*game.policies);
        assert!((heap + size_of_val(&*game.owners) + size_of_val(&game)) / game.len() <= 140);
    }
}
