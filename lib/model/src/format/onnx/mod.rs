//! Writes a network as ONNX. Boards are `[N, channels, rows, cols]` and vectors are `[N, channels, 1, 1]`, so every
//! layer is a convolution, and sums broadcast by themselves.

mod proto;

use prost::Message;

use self::proto::{
    ATTRIBUTE_INT, ATTRIBUTE_INTS, Attribute, Dimension, Dimensions, FLOAT, Graph, INT64, ModelProto, Node,
    OperatorSet, Tensor, TensorType, Type, ValueInfo,
};
use crate::{Head, HeadLoss, HeadOutput, Layer, Operation, Parameter, ParameterKind, Shape, TowerOps};

const OPSET: i64 = 13;
const IR_VERSION: i64 = 7;

/// The ONNX file of a flat vector of weights.
pub(crate) fn write(game: &str, shape: Shape, weights: &[f32]) -> Vec<u8> {
    let geometry = shape.geometry;
    let input = vec![batched("planes", &[geometry.planes, geometry.rows, geometry.cols])];
    let mut builder = GraphBuilder { shape, graph: Graph { name: game.into(), input, ..Graph::default() } };
    for parameter in shape.parameters() {
        if parameter.head().is_none_or(Head::is_exported) {
            builder.floats(parameter.name(), onnx_dims(shape, &parameter), &weights[parameter.range]);
        }
    }

    builder.floats("one".into(), Vec::new(), &[1.0]);
    let one_more_plane = builder.integers(&[0, 0, 0, 0, 0, 1, 0, 0]);
    let with_ones = builder.op("Pad", &["planes", &one_more_plane, "one"], Vec::new());
    let trunk = shape.architecture().forward(&mut builder, shape, &with_ones);
    builder.heads(&trunk);

    let opset_import = OperatorSet { version: OPSET };
    ModelProto { ir_version: IR_VERSION, producer_name: "spar".into(), graph: builder.graph, opset_import }
        .encode_to_vec()
}

fn onnx_dims(Shape { geometry, channels, .. }: Shape, parameter: &Parameter) -> Vec<i64> {
    let mut dims = parameter.dims.clone();
    if parameter.operation == Operation::Embedding {
        dims = vec![1, geometry.rows, geometry.cols, channels];
    } else if parameter.kind == ParameterKind::Matrix {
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
        self.conv(layer, vector, 0)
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
    /// Makes each exported head an output of the graph.
    fn heads(&mut self, trunk: &String) {
        let geometry = self.shape.geometry;
        let mean = self.global_pool(trunk);
        let hidden = self.linear(Layer::Hidden, &mean);
        let hidden = self.relu(hidden);
        let value_and_extras = self.head_layer(Head::Value, &hidden);

        for head in Head::ALL.into_iter().filter(|head| head.is_exported()) {
            let mut dims = vec![head.width(geometry)];
            let output = match head.output() {
                HeadOutput::Actions if geometry.extra_actions > 0 => {
                    let on_board = self.head_layer(head, trunk);
                    let extras = self.columns(&value_and_extras, 1, 1 + geometry.extra_actions);
                    let axis =
                        Attribute { name: "axis".into(), i: Some(1), ints: Vec::new(), kind: ATTRIBUTE_INT };
                    self.op("Concat", &[&on_board, &extras], vec![axis])
                }
                HeadOutput::Actions | HeadOutput::BoardActions | HeadOutput::Squares => {
                    self.head_layer(head, trunk)
                }
                HeadOutput::Scalar => {
                    let column = match head {
                        Head::Value => self.columns(&value_and_extras, 0, 1),
                        _ => self.head_layer(head, &hidden),
                    };
                    dims.clear();
                    let flat = self.integers(&[-1]);
                    self.op("Reshape", &[&column, &flat], Vec::new())
                }
            };
            if head.loss() == HeadLoss::TanhCrossEntropy {
                self.unary("Tanh", &output);
            }
            self.publish_last(head.name(), &dims);
        }
    }

    /// A head's own layer, flattened to `[N, outputs]` or `[N, outputs * squares]`.
    fn head_layer(&mut self, head: Head, input: &str) -> String {
        let sums = self.conv(Layer::Head(head), input, 0);
        self.unary("Flatten", &sums)
    }

    fn conv(&mut self, layer: Layer, input: &str, padding: i64) -> String {
        let weight = format!("{layer}.weight");
        let bias = format!("{layer}.bias");
        let has_bias = self.graph.initializer.iter().any(|tensor| tensor.name == bias);
        let inputs: &[&str] = if has_bias { &[input, &weight, &bias] } else { &[input, &weight] };
        // A bare matrix product takes ONNX's default of no padding.
        let is_bare_product = !has_bias && padding == 0;
        let attributes =
            if is_bare_product { Vec::new() } else { vec![list_attribute("pads", &[padding; 4])] };
        self.op("Conv", inputs, attributes)
    }

    fn columns(&mut self, input: &str, start: usize, end: usize) -> String {
        let start = self.integers(&[start as i64]);
        let end = self.integers(&[end as i64]);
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
