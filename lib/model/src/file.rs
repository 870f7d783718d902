//! The safetensors container of models and checkpoints.

use std::{collections::HashMap, io::Read};

use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde::{Deserialize, Serialize};

use crate::{Progress, Shape};

/// The version of the model and checkpoint files that this build writes. It reads every earlier one.
/// The names of the tensors, and of the optimizer's slots, are part of the format.
pub(crate) const FORMAT_VERSION: u32 = 1;

/// One metadata entry holds the whole header: several would be written in hash order, and equal
/// weights must give equal files.
const HEADER_KEY: &str = "spar";

/// Why bytes or weights are not a usable model.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    /// The container cannot be read.
    #[error("it is truncated or not a safetensors file ({0})")]
    Unreadable(String),
    /// Some other program's safetensors.
    #[error("it is a safetensors file, but not one of spar's ({0})")]
    Foreign(String),
    /// A model, where training was to go on.
    #[error("it is a model, not a checkpoint")]
    NotACheckpoint,
    /// Written by a later spar.
    #[error("it has format version {0}, and this spar reads up to {FORMAT_VERSION}; upgrade spar")]
    Newer(u32),
    /// The tensors do not match the shape that the header declares.
    #[error("its tensors do not fit its declared shape: {0}")]
    Tensors(String),
    /// A NaN or an infinity.
    #[error("{0} is not finite")]
    NotFinite(String),
    /// A sound model, in the wrong place.
    #[error("it is a model for {found}, but one for {expected} is needed")]
    Mismatch {
        /// What was wanted.
        expected: String,
        /// What it is.
        found: String,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub format: u32,
    pub game: String,
    pub shape: Shape,
    /// Present in a checkpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// The further copies of every tensor that a checkpoint holds, each named `<slot>/<tensor>`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slots: Vec<String>,
}

impl Header {
    fn prefixes(&self) -> impl Iterator<Item = String> {
        [String::new()].into_iter().chain(self.slots.iter().map(|slot| format!("{slot}/")))
    }
}

/// Writes flat vectors as named tensors: the weights, then one vector for each of the header's slots.
pub(crate) fn write<'a>(header: &Header, vectors: impl Iterator<Item = &'a [f32]>) -> Vec<u8> {
    let parameters = header.shape.parameters();
    let vectors: Vec<Vec<u8>> =
        vectors.map(|flat| flat.iter().flat_map(|x| x.to_le_bytes()).collect()).collect();
    let tensors = header.prefixes().zip(&vectors).flat_map(|(prefix, bytes)| {
        parameters.iter().map(move |parameter| {
            let data = &bytes[parameter.range.start * 4..parameter.range.end * 4];
            let view =
                TensorView::new(Dtype::F32, parameter.dims.clone(), data).expect("the range fits the dims");
            (format!("{prefix}{}", parameter.name()), view)
        })
    });
    let json = serde_json::to_string(header).expect("a header is plain data");
    safetensors::serialize(tensors, Some(HashMap::from([(HEADER_KEY.to_owned(), json)])))
        .expect("the views are consistent")
}

/// The inverse of [`write`], checking names, shapes and finiteness.
pub(crate) fn read(bytes: &[u8]) -> Result<(Header, Vec<Vec<f32>>), ModelError> {
    let unreadable = |error: safetensors::SafeTensorError| ModelError::Unreadable(error.to_string());
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
    let json = metadata.metadata().as_ref().and_then(|entries| entries.get(HEADER_KEY));
    let header = parse_header(json.ok_or(ModelError::Foreign("it has no spar header".into()))?)?;

    let file = SafeTensors::deserialize(bytes).map_err(unreadable)?;
    let parameters = header.shape.parameters();
    // First, so that a header which repeats a slot cannot have the same tensors copied again and again.
    let expected = (1 + header.slots.len()) * parameters.len();
    if file.len() != expected {
        return Err(ModelError::Tensors(format!("there are {}, not {expected}", file.len())));
    }
    let mut vectors = Vec::new();
    for prefix in header.prefixes() {
        let mut flat = Vec::new();
        for parameter in &parameters {
            let name = format!("{prefix}{}", parameter.name());
            let tensor = file.tensor(&name).map_err(|_| ModelError::Tensors(format!("{name} is missing")))?;
            if tensor.dtype() != Dtype::F32 || tensor.shape() != parameter.dims {
                return Err(ModelError::Tensors(format!("{name} is not float32 {:?}", parameter.dims)));
            }
            flat.extend(tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
        }
        check_vector(&header.shape, &prefix, &flat)?;
        vectors.push(flat);
    }
    Ok((header, vectors))
}

impl Shape {
    /// The shape that a model or checkpoint file declares. Only its header is read, so the rest may yet be damaged.
    pub fn declared_by(mut file: impl Read) -> Option<Self> {
        /// The largest checkpoint's header has a fifth of this.
        const MAX_HEADER_BYTES: u64 = 1 << 20;
        #[derive(Deserialize)]
        struct Container {
            #[serde(rename = "__metadata__")]
            metadata: HashMap<String, String>,
        }
        let mut length = [0; 8];
        file.read_exact(&mut length).ok()?;
        let mut json = Vec::new();
        file.take(u64::from_le_bytes(length).min(MAX_HEADER_BYTES)).read_to_end(&mut json).ok()?;
        let container: Container = serde_json::from_slice(&json).ok()?;
        Some(parse_header(container.metadata.get(HEADER_KEY)?).ok()?.shape)
    }
}

fn parse_header(json: &str) -> Result<Header, ModelError> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let foreign = |error: serde_json::Error| ModelError::Foreign(error.to_string());
    let Versioned { format } = serde_json::from_str(json).map_err(foreign)?;
    if format > FORMAT_VERSION {
        return Err(ModelError::Newer(format));
    }
    let header: Header = serde_json::from_str(json).map_err(foreign)?;
    if !header.shape.is_supported() {
        return Err(ModelError::Tensors("that shape is beyond spar's limits".into()));
    }
    Ok(header)
}

/// Checks that a flat vector has the shape's length and is finite.
pub(crate) fn check_vector(shape: &Shape, prefix: &str, flat: &[f32]) -> Result<(), ModelError> {
    if flat.len() != shape.weight_count() {
        return Err(ModelError::Tensors(format!("{} weights, not {}", flat.len(), shape.weight_count())));
    }
    match shape
        .parameters()
        .iter()
        .find(|parameter| !flat[parameter.range.clone()].iter().all(|x| x.is_finite()))
    {
        Some(parameter) => Err(ModelError::NotFinite(format!("{prefix}{}", parameter.name()))),
        None => Ok(()),
    }
}
