//! The flat vector of all weights: the tower's layers, then the heads', each with its weight before its bias.

use std::ops::Range;

use super::{
    architecture::Architecture,
    heads::{Head, Part},
    parameter::{Init, Layer, LayerSpec, Operation, Parameter, ParameterKind},
    shape::Shape,
};

/// Finds layers in the flat vector.
pub(crate) struct Layout(Vec<Parameter>);

impl Layout {
    /// A layer's weight and its bias. Each is empty if the shape lacks it, as it lacks a head with no outputs.
    pub fn of(&self, layer: Layer) -> [Range<usize>; 2] {
        [ParameterKind::Matrix, ParameterKind::Bias].map(|kind| {
            let found = self.0.iter().find(|parameter| parameter.layer == layer && parameter.kind == kind);
            found.map_or(0..0, |parameter| parameter.range.clone())
        })
    }
}

/// The layers after the tower. A head with no outputs has none.
fn head_layers(Shape { architecture, geometry, channels, value_units, .. }: Shape) -> Vec<LayerSpec> {
    let is_spatial = architecture.is_spatial();
    let head_layer = |head: Head, operation, inputs| LayerSpec {
        layer: Layer::Head(head),
        operation,
        dims: vec![if is_spatial { head.layer_outputs(geometry) } else { head.width(geometry) }, inputs],
        has_bias: true,
        init: Init::ZeroHead,
    };
    let on_trunk = if is_spatial { Operation::SquareLinear } else { Operation::Linear };
    let mut layers = Vec::new();
    layers.extend(Head::of_square_product().map(|head| head_layer(head, on_trunk, channels)));
    layers.push(LayerSpec {
        layer: Layer::Hidden,
        operation: Operation::Linear,
        dims: vec![value_units, channels],
        has_bias: true,
        init: Init::He,
    });
    let inputs = |head| if is_spatial || head == Head::Value { value_units } else { channels };
    layers.extend(Head::of_pooled_product().map(|head| head_layer(head, Operation::Linear, inputs(head))));
    layers.retain(|layer| layer.dims[0] > 0);
    layers
}

impl Shape {
    /// Every tensor, in the order of the flat vector.
    pub fn parameters(&self) -> Vec<Parameter> {
        if self.architecture == Architecture::Module {
            return self.module.map(|layout| layout.parameters()).unwrap_or_default();
        }
        let mut parameters = Vec::new();
        let mut end = 0;
        let layers = self.architecture.layers(*self).into_iter().chain(head_layers(*self));
        for LayerSpec { layer, operation, dims, has_bias, init } in layers {
            let part = match layer {
                Layer::Head(head) => head.part(),
                Layer::Hidden => Part::Value,
                _ => Part::Tower,
            };
            let mut append = |kind, dims: Vec<usize>| {
                let start = end;
                end += dims.iter().product::<usize>();
                parameters.push(Parameter { layer, operation, kind, part, dims, range: start..end, init });
            };
            let outputs = operation.outputs(&dims);
            append(ParameterKind::Matrix, dims);
            if has_bias {
                append(ParameterKind::Bias, vec![outputs]);
            }
        }
        parameters
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout(self.parameters())
    }

    /// The length of the flat vector.
    pub fn weight_count(&self) -> usize {
        self.parameters().last().map_or(0, |parameter| parameter.range.end)
    }

    /// The multiplications and additions of one position, counted as for direct convolutions on a padded board, and
    /// as if no input were zero.
    pub fn operations(&self) -> usize {
        let uses = |parameter: &Parameter| match parameter.operation {
            Operation::Convolution | Operation::SquareLinear => self.geometry.squares(),
            Operation::Linear | Operation::SparseLinear => 1,
            Operation::Embedding => 0,
        };
        let matrices =
            self.parameters().into_iter().filter(|parameter| parameter.kind == ParameterKind::Matrix);
        matrices.map(|matrix| 2 * matrix.range.len() * uses(&matrix)).sum()
    }
}
