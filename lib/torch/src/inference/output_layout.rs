//! Where each number of a batch's results lies in the output of the forward pass.

use spar_model::Shape;

use super::weights::padded_channels;

/// First comes the output of the value's layer for every position, `[max_batch, value_width]`: the values, and in a
/// ResNet the logits of the extra actions. Then comes that of the policy's layer, `[max_batch, trunk_rows, width]`.
pub(super) struct OutputLayout {
    value_width: usize,
    pub policy_start: usize,
    pub len: usize,
    /// Indexed by action. The lookup runs for every legal action, and is quicker than a division.
    logits: Vec<LogitPlace>,
}

/// Where one action's logit lies.
struct LogitPlace {
    /// For the first position of a batch.
    first: usize,
    /// From one position to the next.
    stride: usize,
}

impl OutputLayout {
    pub fn new(shape: Shape, max_batch: usize) -> Self {
        let geometry = shape.geometry;
        let rows = shape.trunk_rows();
        let policy_actions =
            if shape.architecture.is_spatial() { geometry.action_planes * rows } else { geometry.actions() };
        let value_width = padded_channels(geometry.value_logits() + geometry.actions() - policy_actions);
        let policy_width = padded_channels(policy_actions / rows);
        // cuBLASLt's fused product wants its output aligned.
        let policy_start = (max_batch * value_width).next_multiple_of(128);
        let place = |action: usize| match action.checked_sub(policy_actions) {
            Some(extra) => LogitPlace { first: geometry.value_logits() + extra, stride: value_width },
            None => LogitPlace {
                first: policy_start + action % rows * policy_width + action / rows,
                stride: rows * policy_width,
            },
        };
        Self {
            value_width,
            policy_start,
            len: policy_start + max_batch * rows * policy_width,
            logits: (0..geometry.actions()).map(place).collect(),
        }
    }

    /// Where the first of a position's value logits lies. The others follow it.
    pub fn value_index(&self, position: usize) -> usize {
        position * self.value_width
    }

    pub fn logit_index(&self, position: usize, action: usize) -> usize {
        let LogitPlace { first, stride } = self.logits[action];
        first + position * stride
    }
}
