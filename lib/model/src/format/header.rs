//! The JSON header that says what a model or checkpoint file holds.

use std::{collections::HashMap, io::Read};

use serde::{Deserialize, Serialize};

use super::{FORMAT_VERSION, error::ModelError};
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
    /// Left out for the default architecture, whose files thus keep the bytes and hashes that 0.1.0 gave them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    architecture: Option<String>,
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
        let architecture = shape.architecture();
        Self {
            format: FORMAT_VERSION,
            architecture: (architecture != Architecture::default()).then(|| architecture.name().to_owned()),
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
            architecture: Option<String>,
        }
        let foreign = |error: serde_json::Error| ModelError::Foreign(error.to_string());
        let Preamble { format, architecture } = serde_json::from_str(json).map_err(foreign)?;
        if format > FORMAT_VERSION {
            return Err(ModelError::Newer(format));
        }
        if let Some(name) = architecture
            && Architecture::from_name(&name).is_none()
        {
            return Err(ModelError::UnknownArchitecture(name));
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
        let shape = Shape { geometry: Geometry::placement(3, 3, 2), blocks: 1, channels: 16, value_units: 8 };
        let json = serde_json::to_string(&Header::new("test", shape)).unwrap();
        assert!(json.starts_with(r#"{"format":1,"game":"test","shape":"#), "{json}");
        let named = json.replacen('{', r#"{"architecture":"resnet","#, 1);
        assert_eq!(Header::parse(&named).unwrap().shape, shape);

        let unknown = Header::parse(r#"{"format":1,"architecture":"transformer","shape":{"heads":8}}"#);
        assert_eq!(unknown.err(), Some(ModelError::UnknownArchitecture("transformer".into())));
    }
}
