//! The heads in training: forward to the outputs, and back to the trunk.

use super::{
    buffer::Buffer,
    layers::{self, Dense},
    tower::Tower,
};
use crate::{Layer, Shape, heads::RUN, shape::Layout};

/// What the heads say about one position, before any softmax or tanh.
#[derive(Clone, Debug, PartialEq)]
pub struct Outputs {
    /// `[actions]`
    pub policy: Vec<f32>,
    /// For the player to move.
    pub value: f32,
    /// `[squares]`
    pub ownership: Vec<f32>,
    /// `[action_planes * squares]`
    pub reply: Vec<f32>,
}

/// The heads that work square by square, which share one product.
const BY_SQUARE: [Layer; 3] = [Layer::Policy, Layer::Ownership, Layer::Reply];

pub(super) struct Top {
    shape: Shape,
    by_square: Dense,
    hidden: Dense,
    value: Dense,
}

/// One thread's memory. On the way back, `by_square` and `pooled` hold their own gradients.
pub(super) struct TopPass {
    /// `[boards, squares + 1, padded outputs]`
    by_square: Buffer,
    /// `[boards, channels]`
    means: Buffer,
    /// `[boards, padded value_units]`
    units: Buffer,
    /// The value and the extra actions: `[boards, padded outputs]`.
    pooled: Buffer,
    outputs: Outputs,
}

impl TopPass {
    pub fn new(Shape { geometry, channels, value_units, .. }: Shape, boards: usize) -> Self {
        let rows = |rows: usize, width: usize| Buffer::zeros(rows * width.next_multiple_of(RUN));
        Self {
            by_square: rows(boards * (geometry.squares() + 1), 2 * geometry.action_planes + 1),
            means: rows(boards, channels),
            units: rows(boards, value_units),
            pooled: rows(boards, 1 + geometry.extra_actions),
            outputs: Outputs {
                policy: vec![0.0; geometry.actions()],
                value: 0.0,
                ownership: vec![0.0; geometry.squares()],
                reply: vec![0.0; geometry.action_planes * geometry.squares()],
            },
        }
    }
}

impl Outputs {
    /// Swaps the outputs with one board's rows of the two products.
    fn swap(&mut self, by_square: &mut [f32], width: usize, pooled: &mut [f32]) {
        let squares = self.ownership.len();
        let (placements, extras) = self.policy.split_at_mut(self.reply.len());
        let planes = [placements, &mut self.ownership, &mut self.reply]
            .into_iter()
            .flat_map(|head| head.chunks_mut(squares));
        for (column, plane) in planes.enumerate() {
            plane
                .iter_mut()
                .zip(by_square[column..].iter_mut().step_by(width))
                .for_each(|(a, b)| std::mem::swap(a, b));
        }
        std::mem::swap(&mut self.value, &mut pooled[0]);
        extras.swap_with_slice(&mut pooled[1..=extras.len()]);
    }
}

impl Top {
    pub fn new(Tower { shape, kernel, .. }: &Tower, layout: &Layout, weights: &[f32]) -> Self {
        let dense = |layers: &[Layer]| {
            let joined = |part: usize| -> Vec<f32> {
                layers.iter().flat_map(|&layer| &weights[layout.of(layer)[part].clone()]).copied().collect()
            };
            Dense::new(*kernel, &joined(0), &joined(1))
        };
        Self {
            shape: *shape,
            by_square: dense(&BY_SQUARE),
            hidden: dense(&[Layer::Hidden]),
            value: dense(&[Layer::Value]),
        }
    }

    /// Shows each board's outputs to `loss`, and keeps what it leaves in their place.
    pub fn forward(
        &self,
        tower: &Tower,
        trunk: &[f32],
        pass: &mut TopPass,
        mut loss: impl FnMut(usize, &mut Outputs),
    ) {
        let (boards, width) = (trunk.len() / tower.board(), self.by_square.width());
        let by_square = &mut pass.by_square[..trunk.len() / self.shape.channels * width];
        let (units, pooled) = (
            &mut pass.units[..boards * self.hidden.width()],
            &mut pass.pooled[..boards * self.value.width()],
        );
        self.by_square.forward(trunk, by_square);
        self.hidden.forward(tower.means(trunk, &mut pass.means), units);
        units.iter_mut().filter(|unit| **unit < 0.0).for_each(|unit| *unit = 0.0);
        self.value.forward(units, pooled);
        let rows = by_square
            .chunks_exact_mut(by_square.len() / boards)
            .zip(pooled.chunks_exact_mut(self.value.width()));
        for (index, (by_square, pooled)) in rows.enumerate() {
            pass.outputs.swap(by_square, width, pooled);
            loss(index, &mut pass.outputs);
            pass.outputs.swap(by_square, width, pooled);
            by_square[self.shape.geometry.squares() * width..].fill(0.0);
        }
    }

    /// Adds to the heads' part of the flat `gradient`, and replaces `to_trunk`.
    pub fn backward(
        &self,
        layout: &Layout,
        trunk: &[f32],
        pass: &mut TopPass,
        gradient: &mut [f32],
        to_trunk: &mut [f32],
    ) {
        let Shape { geometry, channels, .. } = self.shape;
        let rows = trunk.len() / channels;
        let (boards, outputs) = (rows / (geometry.squares() + 1), 2 * geometry.action_planes + 1);
        let mut joined = [vec![0.0; outputs * channels], vec![0.0; outputs]];
        let from_output = &pass.by_square[..rows * self.by_square.width()];
        self.by_square.backward(trunk, from_output, joined.each_mut().map(Vec::as_mut_slice), to_trunk);
        for (part, joined) in joined.iter().enumerate() {
            BY_SQUARE.iter().fold(0, |start, &layer| {
                let range = layout.of(layer)[part].clone();
                layers::add(&mut gradient[range.clone()], &joined[start..]);
                start + range.len()
            });
        }

        let (units, means) = (&pass.units[..boards * self.hidden.width()], &pass.means[..boards * channels]);
        let (mut to_units, mut to_means) = (vec![0.0; units.len()], vec![0.0; means.len()]);
        let apart = "parameters do not overlap";
        let from_output = &pass.pooled[..boards * self.value.width()];
        self.value.backward(
            units,
            from_output,
            gradient.get_disjoint_mut(layout.of(Layer::Value)).expect(apart),
            &mut to_units,
        );
        to_units.iter_mut().zip(units).for_each(|(to, &unit)| *to = if unit <= 0.0 { 0.0 } else { *to });
        self.hidden.backward(
            means,
            &to_units,
            gradient.get_disjoint_mut(layout.of(Layer::Hidden)).expect(apart),
            &mut to_means,
        );
        spread_means(self.shape, &to_means, to_trunk);
    }
}

/// The way back through a mean over the squares: from `[boards, channels]`, adding to the boards.
pub(super) fn spread_means(
    Shape { geometry, channels, .. }: Shape,
    from_means: &[f32],
    to_boards: &mut [f32],
) {
    let squares = geometry.squares();
    for (mean, board) in
        from_means.chunks_exact(channels).zip(to_boards.chunks_exact_mut((squares + 1) * channels))
    {
        for (index, run) in mean.as_chunks::<RUN>().0.iter().enumerate() {
            let share = run.map(|gradient| gradient / squares as f32);
            for run in board.as_chunks_mut::<RUN>().0[index..].iter_mut().step_by(channels / RUN) {
                *run = std::array::from_fn(|i| run[i] + share[i]);
            }
        }
    }
}
