//! What the network sees of a Go position.

use super::{Go, ladders::Ladders, points::Points};
use crate::Observation;

pub(super) const PLANES: usize = 16;
pub(super) const FLAGS: usize = 1;
pub(super) const SCALARS: usize = 3;

impl<const N: usize, const W: usize> Go<N, W> {
    pub(super) fn write_inputs(&self, observation: &mut Observation<'_>) {
        let board = self.present.board;
        let facts = &self.facts;
        let liberties = facts.liberties;
        let settled = facts.pass_alive.own | facts.pass_alive.other;
        let ladders = Ladders::read(board, liberties, settled);
        let [last_move, move_before] =
            self.present.last_moves.map(|played| played.map_or(Points::NONE, |point| Points::of(point.into())));
        let planes: [_; PLANES] = [
            board.own,
            board.other,
            board.own & liberties.one,
            board.other & liberties.one,
            board.own & liberties.two,
            board.other & liberties.two,
            liberties.three,
            board.empty() - facts.legal,
            board.self_ataris(liberties, facts.legal),
            board.swapped().self_ataris(liberties, board.swapped().playable(liberties)),
            ladders.captured,
            ladders.attacks,
            facts.pass_alive.own,
            facts.pass_alive.other,
            last_move,
            move_before,
        ];
        for (plane, points) in planes.iter().enumerate() {
            observation.set_plane(plane, &points.0);
        }
        if self.present.passes > 0 && facts.may_pass {
            observation.set_flag(0);
        }
        let komi = self.komi_for_mover();
        let squashed = |lead: f32| lead / (lead.abs() + N as f32);
        observation.set_scalars(&[
            komi / N as f32,
            squashed(self.held_points().difference() + komi),
            squashed(board.area().difference() + komi),
        ]);
    }
}
