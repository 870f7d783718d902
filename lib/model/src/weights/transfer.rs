//! Transfer learning: a model of one board as the start for another board, or for a larger network.

use crate::{Head, Layer, Model, ModelError, Operation, Shape};

/// Maps a row or column of a board of size `new` to the one of a board of size `old` that is equally far from the
/// nearer edge. Where the old board has none so far inside, it gives the old board's middle.
fn counterpart(index: usize, new: usize, old: usize) -> usize {
    let inward = index.min(new - 1 - index).min((old - 1) / 2);
    if 2 * index < new { inward } else { old - 1 - inward }
}

impl Shape {
    /// Fails, with the difference, unless [`Model::transferred`] can take a model of this shape to `target`.
    pub fn expect_transferable(&self, target: Self) -> Result<(), String> {
        let from = self.geometry;
        let to = target.geometry;
        if self.architecture != target.architecture {
            return Err(format!("architecture {} cannot become {}", self.architecture, target.architecture));
        }
        if let Some((old, new)) = self.module.zip(target.module)
            && let Some(difference) = new.difference_from(old)
        {
            return Err(format!("module has changed: {difference}"));
        }
        if !self.is_module()
            && !self.architecture.is_spatial()
            && (from.rows, from.cols) != (to.rows, to.cols)
        {
            return Err(format!(
                "{}x{} board cannot become {}x{}, since an {} has weights of its own for each square",
                from.rows, from.cols, to.rows, to.cols, self.architecture
            ));
        }
        let equal = [
            ("input planes", from.planes, to.planes),
            ("real planes", from.real_planes, to.real_planes),
            ("flags", from.flags, to.flags),
            ("scalars", from.scalars, to.scalars),
            ("values", from.values(), to.values()),
            ("heads for draws", from.has_wdl.into(), to.has_wdl.into()),
            ("heads for the margin", from.has_margin.into(), to.has_margin.into()),
            ("bounds on the legal actions", from.is_sparse().into(), to.is_sparse().into()),
            ("actions for each square", from.action_planes, to.action_planes),
            ("actions off the board", from.extra_actions, to.extra_actions),
            ("as the revision of the planes", from.revision as usize, to.revision as usize),
            ("value units", self.value_units, target.value_units),
        ];
        let sizes = [("blocks", self.blocks, target.blocks), ("channels", self.channels, target.channels)];
        let differences = equal
            .into_iter()
            .filter(|(_, from, to)| from != to)
            .chain(sizes.into_iter().filter(|(_, from, to)| from > to));
        let differences: Vec<String> =
            differences.map(|(what, from, to)| format!("{from} {what} cannot become {to}")).collect();
        if differences.is_empty() { Ok(()) } else { Err(differences.join(", and ")) }
    }
}

impl Model {
    /// The same weights for another game's board or a larger network, and a sentence on what was carried over.
    /// Only the position embedding depends on the board, and each new square takes the row of its counterpart.
    /// If returns have another scale, the value head starts at zero, since its outputs would mean something else.
    pub fn transferred(&self, game: &str, target: Shape, seed: u64) -> Result<(Self, String), ModelError> {
        let old = self.shape();
        let from = old.geometry;
        let to = target.geometry;
        let mismatch = |why| ModelError::Mismatch {
            expected: format!("{game}, {target}"),
            found: format!("{}, whose {why}", self.game()),
        };
        old.expect_transferable(target).map_err(mismatch)?;
        if old.is_module() {
            return Ok((
                Self::new(game, target, self.weights().to_vec())?,
                "the whole module was carried over".into(),
            ));
        }
        let is_rescaled = from.value_scale() != to.value_scale();
        let mut weights = Vec::new();
        for parameter in old.parameters() {
            let own = &self.weights()[parameter.range];
            if is_rescaled && parameter.layer == Layer::Head(Head::Value) {
                weights.resize(weights.len() + own.len(), 0.0);
                continue;
            }
            if parameter.operation != Operation::Embedding {
                weights.extend_from_slice(own);
                continue;
            }
            for square in 0..to.squares() {
                let row = counterpart(square / to.cols, to.rows, from.rows);
                let col = counterpart(square % to.cols, to.cols, from.cols);
                weights.extend_from_slice(&own[(row * from.cols + col) * old.channels..][..old.channels]);
            }
        }
        let model = Self::new(game, Shape { geometry: to, ..old }, weights)?.grown(target, seed)?;

        let heads = if is_rescaled { "every head but the value's" } else { "every head" };
        let mut report =
            format!("all {} blocks, {} channels and {heads} were carried over", old.blocks, old.channels);
        if is_rescaled {
            report +=
                &format!("; the value head starts afresh, since {} become {}", from.returns, to.returns);
        }
        if (from.rows, from.cols) != (to.rows, to.cols) {
            report += &format!(
                "; the squares' biases were stretched from {}x{} to {}x{}",
                from.rows, from.cols, to.rows, to.cols
            );
        }
        for (what, new) in
            [("blocks", target.blocks - old.blocks), ("channels", target.channels - old.channels)]
        {
            if new > 0 {
                report += &format!("; {new} more {what} start with no effect");
            }
        }
        Ok((model, report))
    }
}

#[cfg(test)]
mod tests {
    use spar_encoding::{Geometry, ReturnRange};

    use super::*;

    #[test]
    fn corners_stay_corners_and_nothing_else_changes() {
        assert_eq!([0, 1, 2, 3, 4, 5, 6, 7].map(|index| counterpart(index, 8, 6)), [0, 1, 2, 2, 3, 3, 4, 5]);
        assert_eq!([0, 1, 2].map(|index| counterpart(index, 3, 3)), [0, 1, 2]);
        let shape = |side, planes| Shape::resnet(Geometry::placement(side, side, planes), 1, 16, 4);
        let small = Model::random("small", shape(6, 2), 1);
        let (large, report) = small.transferred("large", shape(8, 2), 0).unwrap();
        assert!(report.ends_with("stretched from 6x6 to 8x8"), "{report}");
        assert_eq!(
            large.layer(Layer::PositionEmbedding).0[63 * 16..],
            small.layer(Layer::PositionEmbedding).0[35 * 16..]
        );
        assert_eq!(large.transferred("small", shape(6, 2), 0).unwrap().0, small);
        assert!(
            small
                .transferred("other", shape(6, 3), 0)
                .unwrap_err()
                .to_string()
                .contains("2 input planes cannot become 3")
        );
    }

    #[test]
    fn only_the_value_head_starts_afresh_if_returns_have_another_scale() {
        let shape =
            |returns| Shape::mlp(Geometry::placement(3, 3, 2).with_players(2, returns, false), 1, 16, 4);
        let old = Model::random("game", shape(ReturnRange::WinDrawLoss), 1);
        let (new, report) = old.transferred("game", shape(ReturnRange::ZeroSum { max: 3.0 }), 0).unwrap();
        assert!(report.ends_with("wins, draws and losses become zero-sum returns up to 3"), "{report}");
        for parameter in old.shape().parameters() {
            let [before, after] = [&old, &new].map(|model| &model.weights()[parameter.range.clone()]);
            if parameter.layer == Layer::Head(Head::Value) {
                assert!(before != after && after.iter().all(|&weight| weight == 0.0));
            } else {
                assert_eq!(before, after);
            }
        }
    }

    #[test]
    fn an_mlp_moves_to_a_larger_mlp_but_not_to_another_board_or_architecture() {
        let board = |side| Geometry::placement(side, side, 2);
        let model = Model::random("small", Shape::mlp(board(6), 1, 16, 4), 1);
        let larger = Shape::mlp(board(6), 2, 32, 4);
        assert_eq!(model.transferred("small", larger, 0).unwrap().0, model.grown(larger, 0).unwrap());
        let refusal = |target| model.transferred("other", target, 0).unwrap_err().to_string();
        assert!(refusal(Shape::mlp(board(8), 1, 16, 4)).contains("6x6 board cannot become 8x8"));
        assert!(refusal(Shape::resnet(board(6), 1, 16, 4)).contains("architecture mlp cannot become resnet"));
    }
}
