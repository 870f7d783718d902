//! The few messages of `onnx.proto` that the writer needs.

use prost::Message;

/// Values of `TensorProto.DataType`.
pub(super) const FLOAT: i32 = 1;
pub(super) const INT64: i32 = 7;
/// Values of `AttributeProto.AttributeType`.
pub(super) const ATTRIBUTE_INT: i32 = 2;
pub(super) const ATTRIBUTE_INTS: i32 = 7;

macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = ($($spec:tt)+),)+ })+) => {$(
        #[derive(Clone, PartialEq, Message)]
        pub(super) struct $name { $(#[prost($($spec)+)] pub $field: $type,)+ }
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
