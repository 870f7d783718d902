//! The table of heads: what the network predicts, and how each prediction is trained.
//!
//! To add an auxiliary head, append a row to the table, and write its target in the optimizer's `data/samples.rs`
//! (with `data/targets.rs`, if that needs more from a game's record). Its weights, losses, settings, reports and ONNX
//! output all follow from the row. A file from before the head existed loads with that head at zero, as if untrained.

use std::ops::{Index, IndexMut, Range};

use serde::{Deserialize, Serialize};
use spar_encoding::Geometry;

/// Calls the macro `$callback` with the table of heads, so that other crates can declare a field for each.
///
/// The order of the rows is the order of the heads' weights, so new rows go at the end.
///
/// | Column | Meaning |
/// |---|---|
/// | The doc comment | What the head predicts |
/// | `name` | Its name in files, reports, `training.frozen` and ONNX |
/// | `output` | A [`HeadOutput`] |
/// | `loss` | A [`HeadLoss`], and the description of the reported figure |
/// | `weight` | The setting in `[training]` that weighs its loss, its default, and its description |
/// | `exported` | Whether an ONNX file has it as an output |
#[macro_export]
macro_rules! with_head_table {
    ($callback:ident) => {
        $callback! {
            /// The probability that the search gives each action.
            Policy {
                name: policy,
                output: Actions,
                loss: SoftmaxCrossEntropy "The policy's cross-entropy, in nats.",
                weight: policy_weight = 1.0 "The weight of the policy's cross-entropy in the loss.",
                exported: true,
            }
            /// The game's result, in -1..1. In a ResNet, its layers also give the logits of actions that belong to no square.
            Value {
                name: value,
                output: Scalar,
                loss: TanhCrossEntropy "The value's squared error.",
                weight: value_weight = 3.0 "The weight of the value's loss, for predicting the game's result.",
                exported: true,
            }
            /// Who owns each square at the end: 1 for the player to move, -1 for the opponent and 0 for nobody.
            Ownership {
                name: ownership,
                output: Squares,
                loss: TanhCrossEntropy "The ownership's squared error.",
                weight: ownership_weight = 2.0 "The weight of the auxiliary loss for predicting each square's final owner.",
                exported: true,
            }
            /// The policy of the next position, which is usually the opponent's reply.
            Reply {
                name: reply,
                output: BoardActions,
                loss: SoftmaxCrossEntropy "The cross-entropy of the move after this one.",
                weight: reply_weight = 0.5 "The weight of the auxiliary loss for predicting the next position's policy.",
                exported: false,
            }
            /// The mover's margin of victory, as `tanh(margin / typical margin)`, in a game that has one.
            Margin {
                name: margin,
                output: Scalar,
                loss: TanhCrossEntropy "The margin's squared error.",
                weight: margin_weight = 1.0 "The weight of the auxiliary loss for predicting the margin of victory, in a game that has one.",
                exported: true,
            }
        }
    };
}

/// The numbers that a head gives for one position. The random samples of self-checks are drawn in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HeadOutput {
    /// `[actions]`, of which only the legal ones count in the loss. Only the policy has it.
    Actions,
    /// One for each action that belongs to a square, legal or not: `[action_planes * squares]`.
    BoardActions,
    /// A few numbers that belong to no square: the value's are `[value_logits]`, and the margin is one.
    Scalar,
    /// `[squares]`
    Squares,
}

/// How a head's outputs `z` are compared with its targets `t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeadLoss {
    /// For a distribution: `-sum(t * ln(softmax(z)))`, in nats.
    SoftmaxCrossEntropy,
    /// For numbers in -1..1, predicted as `tanh(z)`: the mean of `ln(e^z + e^-z) - t * z`. That is the binary
    /// cross-entropy between `(1 + t) / 2` and `(1 + tanh(z)) / 2`. It is reported as the mean of `(tanh(z) - t)^2`.
    TanhCrossEntropy,
    /// For the logits of a win, a draw and a loss: the cross-entropy of their softmax. It is reported as the squared
    /// error of `win - loss`.
    WdlCrossEntropy,
}

/// The values in -1..=1, from the value head's `[value_logits]`. With a WDL head that is `P(win) - P(loss)`.
#[inline]
pub fn values_of(geometry: Geometry, logits: &[f32]) -> impl Iterator<Item = f32> {
    let has_wdl = geometry.has_wdl;
    (0..geometry.values()).map(move |index| {
        if !has_wdl {
            return logits[index].tanh();
        }
        let largest = logits[0].max(logits[1]).max(logits[2]);
        let [win, draw, loss] = [0, 1, 2].map(|result| (logits[result] - largest).exp());
        (win - loss) / (win + draw + loss)
    })
}

macro_rules! declare_heads {
    ($($(#[$doc:meta])+ $head:ident {
        name: $name:ident,
        output: $output:ident,
        loss: $loss:ident $loss_doc:literal,
        weight: $weight:ident = $default:literal $weight_doc:literal,
        exported: $exported:literal,
    })+) => {
        /// One of the network's predictions. All are from the side of the player to move.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Head {
            $($(#[$doc])+ $head,)+
        }

        /// A part of the network that can be frozen: the tower, or one head.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Part {
            /// The layers that all heads share.
            Tower,
            $($(#[$doc])+ $head,)+
        }

        impl Head {
            /// The number of heads.
            pub const COUNT: usize = [$(Self::$head),+].len();
            /// Every head, in the table's order.
            pub const ALL: PerHead<Self> = [$(Self::$head),+];

            /// Its name in files, reports and settings.
            pub const fn name(self) -> &'static str {
                [$(stringify!($name)),+][self as usize]
            }

            /// What it gives for a position.
            pub const fn output(self) -> HeadOutput {
                [$(HeadOutput::$output),+][self as usize]
            }

            /// The loss that trains it, unless the game asks for another.
            pub const fn usual_loss(self) -> HeadLoss {
                [$(HeadLoss::$loss),+][self as usize]
            }

            /// Whether an ONNX file has it as an output.
            pub const fn is_exported(self) -> bool {
                [$($exported),+][self as usize]
            }

            /// The part that its layer belongs to.
            pub const fn part(self) -> Part {
                [$(Part::$head),+][self as usize]
            }
        }
    };
}

with_head_table!(declare_heads);

/// One value for each head, in the table's order. A [`Head`] indexes it.
pub type PerHead<T> = [T; Head::COUNT];

impl<T> Index<Head> for PerHead<T> {
    type Output = T;

    fn index(&self, head: Head) -> &T {
        &self[head as usize]
    }
}

impl<T> IndexMut<Head> for PerHead<T> {
    fn index_mut(&mut self, head: Head) -> &mut T {
        &mut self[head as usize]
    }
}

/// On an MLP, each head is one linear layer, and all but the value's read the trunk. On a ResNet, every backend computes all heads in two matrix products.
/// The *square product* maps each square's channels to one column for each plane of output. The *pooled product* maps
/// the hidden layer to one column for each other output. A head's output is its planes, one after another, and then its pooled columns.
impl Head {
    /// Whether the search reads it. The others are auxiliary: they only shape the tower in training.
    pub const fn is_used_in_play(self) -> bool {
        matches!(self, Self::Policy | Self::Value)
    }

    /// Whether a model file may lack it, because it is younger than the file format.
    pub(crate) const fn is_optional_in_files(self) -> bool {
        self as usize > Self::Reply as usize
    }

    /// The loss that trains it in a game.
    pub fn loss(self, geometry: Geometry) -> HeadLoss {
        if self == Self::Value && geometry.has_wdl { HeadLoss::WdlCrossEntropy } else { self.usual_loss() }
    }

    /// How many numbers its target has. The policy's has one for each legal action, in ascending order, and then zeros.
    pub fn target_width(self, geometry: Geometry) -> usize {
        if self == Self::Policy { geometry.legal_actions_bound() } else { self.width(geometry) }
    }

    /// How many numbers it gives for a position.
    pub fn width(self, geometry: Geometry) -> usize {
        self.planes(geometry) * geometry.squares() + self.pooled_columns(geometry).len()
    }

    /// The heads whose layers make up the square product, in order.
    pub fn of_square_product() -> impl Iterator<Item = Self> + Clone {
        Self::ALL.into_iter().filter(|head| head.output() != HeadOutput::Scalar)
    }

    /// The heads whose layers make up the pooled product, in order.
    pub fn of_pooled_product() -> impl Iterator<Item = Self> + Clone {
        Self::ALL.into_iter().filter(|head| head.output() == HeadOutput::Scalar)
    }

    /// Its columns of the square product. There may be none.
    pub fn square_columns(self, geometry: Geometry) -> Range<usize> {
        let start = Self::ALL[..self as usize].iter().map(|head| head.planes(geometry)).sum();
        start..start + self.planes(geometry)
    }

    /// Its columns of the pooled product. There may be none.
    pub fn pooled_columns(self, geometry: Geometry) -> Range<usize> {
        match self.output() {
            // The value's layer comes first, and gives these logits after the values.
            HeadOutput::Actions => geometry.value_logits()..geometry.value_logits() + geometry.extra_actions,
            HeadOutput::Scalar => {
                let earlier = Self::of_pooled_product().take_while(|&head| head != self);
                let start = earlier.map(|head| head.layer_outputs(geometry)).sum();
                start..start + self.scalars(geometry)
            }
            HeadOutput::BoardActions | HeadOutput::Squares => 0..0,
        }
    }

    /// The rows of its own layer in a ResNet.
    pub(crate) fn layer_outputs(self, geometry: Geometry) -> usize {
        match self.output() {
            HeadOutput::Scalar if self == Self::Value => geometry.value_logits() + geometry.extra_actions,
            HeadOutput::Scalar => self.scalars(geometry),
            _ => self.planes(geometry),
        }
    }

    /// How many numbers a scalar head gives.
    fn scalars(self, geometry: Geometry) -> usize {
        if self == Self::Value { geometry.value_logits() } else { geometry.has_margin.into() }
    }

    /// How many numbers it gives for each square.
    fn planes(self, geometry: Geometry) -> usize {
        match self.output() {
            HeadOutput::BoardActions if geometry.is_sparse() => 0,
            HeadOutput::Actions | HeadOutput::BoardActions => geometry.action_planes,
            HeadOutput::Squares => 1,
            HeadOutput::Scalar => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_column_of_both_products_belongs_to_one_head() {
        let geometry =
            Geometry::placement(3, 4, 2).with_action_planes(3).with_extra_actions(2).with_wdl().with_margin();
        let expect_covered = |mut columns: Vec<usize>, layers: Vec<Head>| {
            let width = layers.iter().map(|head| head.layer_outputs(geometry)).sum();
            columns.sort_unstable();
            assert_eq!(columns, Vec::from_iter(0..width));
        };
        let square = Head::ALL.iter().flat_map(|head| head.square_columns(geometry));
        expect_covered(square.collect(), Head::of_square_product().collect());
        let pooled = Head::ALL.iter().flat_map(|head| head.pooled_columns(geometry));
        expect_covered(pooled.collect(), Head::of_pooled_product().collect());
        assert_eq!(Head::Policy.width(geometry), geometry.actions());
    }

    #[test]
    fn a_head_is_frozen_by_its_own_name() {
        for head in Head::ALL {
            assert_eq!(serde_json::to_value(head.part()).unwrap(), head.name());
        }
    }
}
