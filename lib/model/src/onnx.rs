//! Writes a model as ONNX. The messages are the few parts of `onnx.proto` that this needs.

use prost::Message;

use crate::{Layer, Model};

const OPSET: i64 = 13;
const IR_VERSION: i64 = 7;
const FLOAT: i32 = 1;
const INT64: i32 = 7;
const ATTRIBUTE_INT: i32 = 2;
const ATTRIBUTE_INTS: i32 = 7;

macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = ($($spec:tt)+),)+ })+) => {$(
        #[derive(Clone, PartialEq, Message)]
        struct $name { $(#[prost($($spec)+)] $field: $type,)+ }
    )+};
}

messages! {
    ModelProto {
        ir_version: i64 = (int64, tag = "1"),
        producer_name: String = (string, tag = "2"),
        graph: Graph = (message, required, tag = "7"),
        opset_import: OperatorSet = (message, required, tag = "8"),
    }
    OperatorSet { version: i64 = (int64, tag = "2"), }
    Graph {
        node: Vec<Node> = (message, repeated, tag = "1"),
        name: String = (string, tag = "2"),
        initializer: Vec<Tensor> = (message, repeated, tag = "5"),
        input: Vec<ValueInfo> = (message, repeated, tag = "11"),
        output: Vec<ValueInfo> = (message, repeated, tag = "12"),
    }
    Node {
        input: Vec<String> = (string, repeated, tag = "1"),
        output: String = (string, tag = "2"),
        op_type: String = (string, tag = "4"),
        attribute: Vec<Attribute> = (message, repeated, tag = "5"),
    }
    Attribute {
        name: String = (string, tag = "1"),
        i: Option<i64> = (int64, optional, tag = "3"),
        ints: Vec<i64> = (int64, repeated, tag = "8"),
        kind: i32 = (int32, tag = "20"),
    }
    Tensor {
        dims: Vec<i64> = (int64, repeated, tag = "1"),
        data_type: i32 = (int32, tag = "2"),
        float_data: Vec<f32> = (float, repeated, tag = "4"),
        int64_data: Vec<i64> = (int64, repeated, tag = "7"),
        name: String = (string, tag = "8"),
    }
    ValueInfo { name: String = (string, tag = "1"), kind: Type = (message, required, tag = "2"), }
    Type { tensor: TensorType = (message, required, tag = "1"), }
    TensorType { element: i32 = (int32, tag = "1"), shape: Dimensions = (message, required, tag = "2"), }
    Dimensions { dim: Vec<Dimension> = (message, repeated, tag = "1"), }
    Dimension { value: Option<i64> = (int64, optional, tag = "1"), name: Option<String> = (string, optional, tag = "2"), }
}

/// A float tensor whose first dimension is the batch, `N`.
fn batched(name: &str, dims: &[usize]) -> ValueInfo {
    let fixed = dims.iter().map(|&size| Dimension { value: Some(size as i64), name: None });
    let dim = [Dimension { value: None, name: Some("N".into()) }].into_iter().chain(fixed).collect();
    ValueInfo {
        name: name.into(),
        kind: Type { tensor: TensorType { element: FLOAT, shape: Dimensions { dim } } },
    }
}

impl Graph {
    /// Adds an operation, and returns the name of its result.
    fn op(&mut self, op_type: &str, inputs: &[&str], attribute: Vec<Attribute>) -> String {
        let (input, output) =
            (inputs.iter().map(|&name| name.into()).collect(), format!("{op_type}_{}", self.node.len()));
        self.node.push(Node { input, output: output.clone(), op_type: op_type.into(), attribute });
        output
    }

    fn integers(&mut self, values: &[i64]) -> String {
        let (name, dims) = (format!("constant_{}", self.initializer.len()), vec![values.len() as i64]);
        self.initializer.push(Tensor {
            name: name.clone(),
            dims,
            data_type: INT64,
            int64_data: values.into(),
            ..Tensor::default()
        });
        name
    }

    /// Every layer is a convolution. Those of the heads are 1x1.
    fn conv(&mut self, layer: Layer, input: &str) -> String {
        let padding = i64::from(matches!(layer, Layer::Stem | Layer::BlockIn(_) | Layer::BlockOut(_)));
        let pads = Attribute { name: "pads".into(), i: None, ints: vec![padding; 4], kind: ATTRIBUTE_INTS };
        self.op("Conv", &[input, &format!("{layer}.weight"), &format!("{layer}.bias")], vec![pads])
    }

    fn unary(&mut self, op_type: &str, input: &str) -> String {
        self.op(op_type, &[input], Vec::new())
    }

    fn activated(&mut self, layer: Layer, input: &str) -> String {
        let sums = self.conv(layer, input);
        self.unary("Relu", &sums)
    }

    fn activated_sum(&mut self, layer: Layer, input: &str, other: &str) -> String {
        let sums = self.conv(layer, input);
        let sums = self.op("Add", &[&sums, other], Vec::new());
        self.unary("Relu", &sums)
    }

    /// To `[N, outputs * squares]`.
    fn head(&mut self, layer: Layer, input: &str) -> String {
        let sums = self.conv(layer, input);
        self.unary("Flatten", &sums)
    }

    fn columns(&mut self, input: &str, start: usize, end: usize) -> String {
        let [start, end, axis] = [start, end, 1].map(|value| self.integers(&[value as i64]));
        self.op("Slice", &[input, &start, &end, &axis], Vec::new())
    }

    /// Makes the last operation's result an output of the graph.
    fn publish(&mut self, name: &str, dims: &[usize]) {
        self.node.last_mut().expect("an operation comes first").output = name.into();
        self.output.push(batched(name, dims));
    }
}

impl Model {
    /// The model as an ONNX file.
    ///
    /// The input is `planes`, float32 `[N, planes, rows, cols]`. The outputs are `policy`, the unmasked logits
    /// `[N, actions]`, `value` `[N]` and `ownership` `[N, squares]`, all from the side of the player to move.
    pub fn to_onnx(&self) -> Vec<u8> {
        let (shape, geometry) = (self.shape(), self.shape().geometry);
        let input = vec![batched("planes", &[geometry.planes, geometry.rows, geometry.cols])];
        let mut graph = Graph { name: self.game().into(), input, ..Graph::default() };
        let floats = |name, dims, data: &[f32]| Tensor {
            name,
            dims,
            data_type: FLOAT,
            float_data: data.into(),
            ..Tensor::default()
        };
        for parameter in shape.parameters().into_iter().filter(|parameter| parameter.layer != Layer::Reply) {
            let mut dims: Vec<i64> = parameter.dims.iter().map(|&size| size as i64).collect();
            dims.resize(if parameter.is_bias() { 1 } else { 4 }, 1);
            if parameter.layer == Layer::Squares {
                dims = [1, geometry.rows, geometry.cols, shape.channels].map(|size| size as i64).into();
            }
            graph.initializer.push(floats(parameter.name(), dims, &self.weights()[parameter.range]));
        }
        graph.initializer.push(floats("one".into(), Vec::new(), &[1.0]));

        let one_more_plane = graph.integers(&[0, 0, 0, 0, 0, 1, 0, 0]);
        let with_ones = graph.op("Pad", &["planes", &one_more_plane, "one"], Vec::new());
        let channels_first =
            Attribute { name: "perm".into(), i: None, ints: vec![0, 3, 1, 2], kind: ATTRIBUTE_INTS };
        let squares = graph.op("Transpose", &[&format!("{}.weight", Layer::Squares)], vec![channels_first]);
        let mut trunk = graph.activated_sum(Layer::Stem, &with_ones, &squares);
        for block in 0..shape.blocks {
            let mean = graph.unary("GlobalAveragePool", &trunk);
            let pooled = graph.op("Conv", &[&mean, &format!("{}.weight", Layer::Pool(block))], Vec::new());
            let branch = graph.activated_sum(Layer::BlockIn(block), &trunk, &pooled);
            trunk = graph.activated_sum(Layer::BlockOut(block), &branch, &trunk);
        }
        let pooled = graph.unary("GlobalAveragePool", &trunk);
        let hidden = graph.activated(Layer::Hidden, &pooled);
        let value_and_extras = graph.head(Layer::Value, &hidden);

        let by_square = graph.head(Layer::Policy, &trunk);
        if geometry.extra_actions > 0 {
            let extras = graph.columns(&value_and_extras, 1, 1 + geometry.extra_actions);
            let axis = Attribute { name: "axis".into(), i: Some(1), ints: Vec::new(), kind: ATTRIBUTE_INT };
            graph.op("Concat", &[&by_square, &extras], vec![axis]);
        }
        graph.publish("policy", &[geometry.actions()]);
        let (column, flat) = (graph.columns(&value_and_extras, 0, 1), graph.integers(&[-1]));
        let value = graph.op("Reshape", &[&column, &flat], Vec::new());
        graph.unary("Tanh", &value);
        graph.publish("value", &[]);
        let ownership = graph.head(Layer::Ownership, &trunk);
        graph.unary("Tanh", &ownership);
        graph.publish("ownership", &[geometry.squares()]);

        let opset_import = OperatorSet { version: OPSET };
        ModelProto { ir_version: IR_VERSION, producer_name: "spar".into(), graph, opset_import }
            .encode_to_vec()
    }
}
