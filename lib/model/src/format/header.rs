//! The JSON header that says what a model or checkpoint file holds.

use std::{collections::HashMap, io::Read};

use serde::{Deserialize, Serialize};

use super::{CLASSIC_FORMAT_VERSION, FORMAT_VERSION, error::ModelError};
use crate::{Architecture, Shape};

/// One entry of the safetensors metadata holds the whole header: several would be written in hash order, and equal
/// weights must give equal files.
pub(super) const HEADER_KEY: &str = "spar";

/// How far training has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Optimizer steps taken.
    pub step: u64,
    /// Samples trained on, over all steps.
    pub samples: u64,
    /// Samples of the replay-ratio budget that were dropped because training had fallen too far behind self-play.
    pub forfeited: u64,
    /// The last step's learning rate, as a share of the peak. The rate may only rise slowly from here.
    pub rate_share: f64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    format: u32,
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
    /// The header of a model file.
    pub fn new(game: &str, shape: Shape) -> Self {
        Self {
            format: if shape.is_classic() { CLASSIC_FORMAT_VERSION } else { FORMAT_VERSION },
            game: game.to_owned(),
            shape,
            progress: None,
            slots: Vec::new(),
        }
    }

    pub(super) fn parse(json: &str) -> Result<Self, ModelError> {
        /// These are read first, since they decide what the other fields mean.
        #[derive(Deserialize)]
        struct Preamble {
            format: u32,
            #[serde(default)]
            shape: serde_json::Value,
        }
        let foreign = |error: serde_json::Error| ModelError::Foreign(error.to_string());
        let Preamble { format, shape } = serde_json::from_str(json).map_err(foreign)?;
        if format > FORMAT_VERSION {
            return Err(ModelError::Newer(format));
        }
        if let Some(name) = shape["architecture"].as_str()
            && Architecture::from_name(name).is_none()
        {
            return Err(ModelError::UnknownArchitecture(name.to_owned()));
        }
        let header: Self = serde_json::from_str(json).map_err(foreign)?;
        if !header.shape.is_supported() {
            return Err(ModelError::Tensors("that shape is beyond spar's limits".into()));
        }
        Ok(header)
    }

    /// What the tensors' names start with: nothing for the weights, and then `<slot>/` for each slot.
    pub(super) fn prefixes(&self) -> impl Iterator<Item = String> {
        [String::new()].into_iter().chain(self.slots.iter().map(|slot| format!("{slot}/")))
    }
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
        Some(Header::parse(container.metadata.get(HEADER_KEY)?).ok()?.shape)
    }
}

#[cfg(test)]
mod tests {
    use spar_encoding::Geometry;

    use super::*;

    #[test]
    fn the_resnet_needs_no_name_and_an_unknown_architecture_is_refused_by_name() {
        let shape = Shape::resnet(Geometry::placement(3, 3, 2), 1, 16, 8);
        let json = serde_json::to_string(&Header::new("test", shape)).unwrap();
        assert!(json.starts_with(r#"{"format":1,"game":"test","shape":"#), "{json}");
        let named = json.replace(r#""shape":{"#, r#""shape":{"architecture":"resnet","#);
        assert_eq!(Header::parse(&named).unwrap().shape, shape);

        let unknown = Header::parse(r#"{"format":2,"shape":{"architecture":"transformer","heads":8}}"#);
        assert_eq!(unknown.err(), Some(ModelError::UnknownArchitecture("transformer".into())));
    }
}
