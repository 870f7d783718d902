//! Writes a network as ONNX. Boards are `[N, channels, rows, cols]` and vectors are `[N, channels, 1, 1]`, so every
//! layer is a convolution, and sums broadcast by themselves. In an MLP, which has no boards, vectors are `[N, channels]`.

mod proto;

use std::ops::Range;

use prost::Message;

use self::proto::{
    ATTRIBUTE_INT, ATTRIBUTE_INTS, Attribute, Dimension, Dimensions, FLOAT, Graph, INT64, ModelProto, Node,
    OperatorSet, Tensor, TensorType, Type, ValueInfo,
};
use crate::{
    Head, HeadLoss, HeadOutput, Layer, Operation, Parameter, ParameterKind, Shape, TowerInput, TowerOps,
};

const OPSET: i64 = 13;
const IR_VERSION: i64 = 7;

/// The ONNX file of a flat vector of weights.
pub(crate) fn write(game: &str, shape: Shape, weights: &[f32]) -> Vec<u8> {
    let mut builder = GraphBuilder { shape, graph: Graph { name: game.into(), ..Graph::default() } };
    for parameter in shape.parameters() {
        if parameter.head().is_none_or(Head::is_exported) {
            builder.floats(parameter.name(), onnx_dims(shape, &parameter), &weights[parameter.range]);
        }
    }

    let input = builder.inputs();
    let trunk = shape.architecture.forward(&mut builder, shape, &input);
    builder.heads(&trunk);

    let opset_import = OperatorSet { version: OPSET };
    ModelProto { ir_version: IR_VERSION, producer_name: "spar".into(), graph: builder.graph, opset_import }
        .encode_to_vec()
}

fn onnx_dims(Shape { architecture, geometry, channels, .. }: Shape, parameter: &Parameter) -> Vec<i64> {
    let mut dims = parameter.dims.clone();
    if parameter.operation == Operation::Embedding {
        dims = vec![1, geometry.rows, geometry.cols, channels];
    } else if parameter.kind == ParameterKind::Matrix
        && parameter.operation != Operation::SparseLinear
        && architecture.is_spatial()
    {
        dims.resize(4, 1);
    }
    dims.into_iter().map(|size| size as i64).collect()
}

/// A float tensor whose first dimension is the batch, `N`.
fn batched(name: &str, dims: &[usize]) -> ValueInfo {
    let mut dim = vec![Dimension { value: None, name: Some("N".into()) }];
    dim.extend(dims.iter().map(|&size| Dimension { value: Some(size as i64), name: None }));
    let tensor = TensorType { element: FLOAT, shape: Dimensions { dim } };
    ValueInfo { name: name.into(), kind: Type { tensor } }
}

fn list_attribute(name: &str, values: &[i64]) -> Attribute {
    Attribute { name: name.into(), i: None, ints: values.into(), kind: ATTRIBUTE_INTS }
}

fn int_attribute(name: &str, value: i64) -> Attribute {
    Attribute { name: name.into(), i: Some(value), ints: Vec::new(), kind: ATTRIBUTE_INT }
}

/// Appends nodes to a graph. A tensor is the name of a node's result.
struct GraphBuilder {
    shape: Shape,
    graph: Graph,
}

impl TowerOps for GraphBuilder {
    type Tensor = String;

    fn convolve(&mut self, layer: Layer, board: &String) -> String {
        self.conv(layer, board, 1)
    }

    fn linear(&mut self, layer: Layer, vector: &String) -> String {
        if self.shape.architecture.is_spatial() {
            return self.conv(layer, vector, 0);
        }
        self.layer_op("Gemm", layer, vector, vec![int_attribute("transB", 1)])
    }

    fn sparse_linear(&mut self, layer: Layer, vector: &String) -> String {
        let product = self.layer_op("Gemm", layer, vector, Vec::new());
        if !self.shape.architecture.is_spatial() {
            return product;
        }
        let board_axes = self.integers(&[2, 3]);
        self.op("Unsqueeze", &[&product, &board_axes], Vec::new())
    }

    fn embedding(&mut self, layer: Layer) -> String {
        let channels_first = list_attribute("perm", &[0, 3, 1, 2]);
        self.op("Transpose", &[&format!("{layer}.weight")], vec![channels_first])
    }

    fn global_pool(&mut self, board: &String) -> String {
        self.unary("GlobalAveragePool", board)
    }

    fn add(&mut self, tensor: String, addend: &String) -> String {
        self.op("Add", &[&tensor, addend], Vec::new())
    }

    fn relu(&mut self, tensor: String) -> String {
        self.unary("Relu", &tensor)
    }
}

impl GraphBuilder {
    /// Makes each kind of input that the game has an input of the graph.
    fn inputs(&mut self) -> TowerInput<String> {
        let geometry = self.shape.geometry;
        let kinds = [
            ("planes", vec![geometry.planes, geometry.rows, geometry.cols]),
            ("flags", vec![geometry.flags]),
            ("real_planes", vec![geometry.real_planes, geometry.rows, geometry.cols]),
            ("scalars", vec![geometry.scalars]),
        ];
        let mut boards = Vec::new();
        let mut vectors = Vec::new();
        for (name, dims) in kinds.into_iter().filter(|(_, dims)| dims[0] > 0) {
            self.graph.input.push(batched(name, &dims));
            match dims[..] {
                [_] => vectors.push(name.to_owned()),
                _ if self.shape.architecture.is_spatial() => boards.push(name.to_owned()),
                _ => vectors.push(self.unary("Flatten", name)),
            }
        }
        let vector = self.concat(&vectors);
        if !self.shape.architecture.is_spatial() {
            return TowerInput { board: None, vector };
        }
        let board = match self.concat(&boards) {
            Some(planes) => {
                self.floats("one".into(), Vec::new(), &[1.0]);
                let one_more_plane = self.integers(&[0, 0, 0, 0, 0, 1, 0, 0]);
                self.op("Pad", &[&planes, &one_more_plane, "one"], Vec::new())
            }
            // The plane of ones alone, which broadcasts over the batch.
            None => {
                let dims = vec![1, 1, geometry.rows as i64, geometry.cols as i64];
                self.floats("ones".into(), dims, &vec![1.0; geometry.squares()]);
                "ones".into()
            }
        };
        TowerInput { board: Some(board), vector }
    }

    /// Makes each exported head an output of the graph.
    fn heads(&mut self, trunk: &String) {
        let geometry = self.shape.geometry;
        let is_spatial = self.shape.architecture.is_spatial();
        let mean = if is_spatial { self.global_pool(trunk) } else { trunk.clone() };
        let hidden = self.linear(Layer::Hidden, &mean);
        let hidden = self.relu(hidden);
        let values_and_extras = self.head_layer(Head::Value, &hidden);

        for head in Head::ALL.into_iter().filter(|head| head.is_exported() && head.width(geometry) > 0) {
            if head.loss(geometry) == HeadLoss::WdlCrossEntropy {
                let logits = self.columns(&values_and_extras, head.pooled_columns(geometry));
                self.wdl_and_value(&logits);
                continue;
            }
            let mut dims = vec![head.width(geometry)];
            let output = match head.output() {
                HeadOutput::Actions if is_spatial && geometry.extra_actions > 0 => {
                    let mut parts = Vec::new();
                    if geometry.action_planes > 0 {
                        parts.push(self.head_layer(head, trunk));
                    }
                    parts.push(self.columns(&values_and_extras, head.pooled_columns(geometry)));
                    self.concat(&parts).expect("there are extra actions")
                }
                HeadOutput::Actions | HeadOutput::BoardActions | HeadOutput::Squares => {
                    self.head_layer(head, trunk)
                }
                HeadOutput::Scalar => {
                    let mut values = match head {
                        Head::Value => self.columns(&values_and_extras, head.pooled_columns(geometry)),
                        _ => self.head_layer(head, if is_spatial { &hidden } else { trunk }),
                    };
                    if dims == [1] {
                        dims.clear();
                        let flat = self.integers(&[-1]);
                        values = self.op("Reshape", &[&values, &flat], Vec::new());
                    }
                    values
                }
            };
            if head.loss(geometry) == HeadLoss::TanhCrossEntropy {
                self.unary("Tanh", &output);
            }
            self.publish_last(head.name(), &dims);
        }
    }

    /// Makes the probabilities of a win, a draw and a loss an output, and `win - loss` another.
    fn wdl_and_value(&mut self, logits: &str) {
        self.op("Softmax", &[logits], vec![int_attribute("axis", 1)]);
        self.publish_last("wdl", &[3]);
        self.floats("results".into(), vec![3], &[1.0, 0.0, -1.0]);
        self.op("MatMul", &["wdl", "results"], Vec::new());
        self.publish_last(Head::Value.name(), &[]);
    }

    /// A head's own layer, flattened to `[N, outputs]` or `[N, outputs * squares]`.
    fn head_layer(&mut self, head: Head, input: &String) -> String {
        let sums = self.linear(Layer::Head(head), input);
        self.unary("Flatten", &sums)
    }

    fn conv(&mut self, layer: Layer, input: &str, padding: i64) -> String {
        // A bare matrix product takes ONNX's default of no padding.
        let is_bare_product = self.bias(layer).is_none() && padding == 0;
        let attributes =
            if is_bare_product { Vec::new() } else { vec![list_attribute("pads", &[padding; 4])] };
        self.layer_op("Conv", layer, input, attributes)
    }

    /// Adds a node that takes an input, a layer's weight, and its bias if it has one.
    fn layer_op(&mut self, op_type: &str, layer: Layer, input: &str, attributes: Vec<Attribute>) -> String {
        let weight = format!("{layer}.weight");
        let bias = self.bias(layer);
        let inputs: Vec<&str> = [input, &weight].into_iter().chain(bias.as_deref()).collect();
        self.op(op_type, &inputs, attributes)
    }

    fn bias(&self, layer: Layer) -> Option<String> {
        let name = format!("{layer}.bias");
        self.graph.initializer.iter().any(|tensor| tensor.name == name).then_some(name)
    }

    /// Joins tensors along their channels, if there are any.
    fn concat(&mut self, parts: &[String]) -> Option<String> {
        if parts.len() < 2 {
            return parts.first().cloned();
        }
        let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
        Some(self.op("Concat", &parts, vec![int_attribute("axis", 1)]))
    }

    fn columns(&mut self, input: &str, columns: Range<usize>) -> String {
        let start = self.integers(&[columns.start as i64]);
        let end = self.integers(&[columns.end as i64]);
        let axis = self.integers(&[1]);
        self.op("Slice", &[input, &start, &end, &axis], Vec::new())
    }

    fn unary(&mut self, op_type: &str, input: &str) -> String {
        self.op(op_type, &[input], Vec::new())
    }

    /// Adds a node, and returns the name of its result.
    fn op(&mut self, op_type: &str, inputs: &[&str], attribute: Vec<Attribute>) -> String {
        let input = inputs.iter().map(|&name| name.into()).collect();
        let output = format!("{op_type}_{}", self.graph.node.len());
        self.graph.node.push(Node { input, output: output.clone(), op_type: op_type.into(), attribute });
        output
    }

    fn floats(&mut self, name: String, dims: Vec<i64>, values: &[f32]) {
        let tensor = Tensor { name, dims, data_type: FLOAT, float_data: values.into(), ..Tensor::default() };
        self.graph.initializer.push(tensor);
    }

    /// Adds a constant, and returns its name.
    fn integers(&mut self, values: &[i64]) -> String {
        let name = format!("constant_{}", self.graph.initializer.len());
        self.graph.initializer.push(Tensor {
            name: name.clone(),
            dims: vec![values.len() as i64],
            data_type: INT64,
            int64_data: values.into(),
            ..Tensor::default()
        });
        name
    }

    /// Makes the last node's result an output of the graph.
    fn publish_last(&mut self, name: &str, dims: &[usize]) {
        self.graph.node.last_mut().expect("an operation comes first").output = name.into();
        self.graph.output.push(batched(name, dims));
    }
}
