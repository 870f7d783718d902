//! Function-preserving growth: a larger network that computes just what a smaller one does, so that training can go on
//! in it. The idea is that of Net2Net (Chen, Goodfellow and Shlens, 2015), with zeros in place of copied units.

use crate::{Model, ModelError, Operation, Parameter, ParameterKind, Shape, network::parameter::Init};

fn is_same_tensor(a: &Parameter, b: &Parameter) -> bool {
    a.layer == b.layer && a.kind == b.kind
}

impl Shape {
    /// Copies a flat vector of this shape into one of a `larger` shape. Where an old output meets a new input it
    /// writes zero, and it leaves new outputs as they are.
    ///
    /// # Panics
    /// If the shapes or the vectors do not fit.
    pub(crate) fn embed(&self, flat: &[f32], larger: Self, into: &mut [f32]) {
        assert!(self.fits_within(larger));
        let targets = larger.parameters();
        for from in self.parameters() {
            let to =
                targets.iter().find(|to| is_same_tensor(to, &from)).expect("a larger shape has every layer");
            let old_width = from.range.len() / from.dims[0];
            let new_width = to.range.len() / to.dims[0];
            let has_outputs_as_columns =
                from.operation == Operation::SparseLinear && from.kind == ParameterKind::Matrix;
            let new_rows = into[to.range.clone()].chunks_mut(new_width);
            for (old_row, new_row) in flat[from.range].chunks(old_width).zip(new_rows) {
                new_row[..old_width].copy_from_slice(old_row);
                if !has_outputs_as_columns {
                    new_row[old_width..].fill(0.0);
                }
            }
        }
    }
}

impl Model {
    /// The same function in a larger shape. New channels and blocks start as in an untrained network, except that the
    /// weights through which they would reach the outputs are zero.
    pub fn grown(&self, larger: Shape, seed: u64) -> Result<Self, ModelError> {
        self.expect_within(self.game(), larger)?;
        let mut weights = Self::untrained(self.game(), larger, seed).weights().to_vec();
        let old_parameters = self.shape().parameters();
        for parameter in larger.parameters() {
            let is_new = !old_parameters.iter().any(|old| is_same_tensor(old, &parameter));
            if is_new && parameter.init == Init::ResidualOutput {
                weights[parameter.range].fill(0.0);
            }
        }
        self.shape().embed(self.weights(), larger, &mut weights);
        Self::new(self.game(), larger, weights)
    }
}
