//! The safetensors container of models and checkpoints.
//!
//! A head that is younger than the format is left out of a file while it is all zeros, and read as zeros where it is
//! missing. So a file from before that head loads, and is written back with the same bytes and hash.

use std::collections::HashMap;

use safetensors::{Dtype, SafeTensors, tensor::TensorView};

use super::{
    error::ModelError,
    header::{HEADER_KEY, Header},
};
use crate::{Head, Parameter, Shape};

/// Writes flat vectors as named tensors: the weights, then one vector for each of the header's slots.
pub(crate) fn write(header: &Header, vectors: &[&[f32]]) -> Vec<u8> {
    write_with_optional(header, vectors, Head::is_optional_in_files)
}

/// The inverse of [`write`], checking names, shapes and finiteness.
pub(crate) fn read(bytes: &[u8]) -> Result<(Header, Vec<Vec<f32>>), ModelError> {
    read_with_optional(bytes, Head::is_optional_in_files)
}

/// The tensors that a file holds. An optional head is stored whole if `is_present` holds for any of its tensors.
fn stored_parameters(
    shape: Shape,
    is_optional: fn(Head) -> bool,
    is_present: impl Fn(&Parameter) -> bool,
) -> Vec<Parameter> {
    let mut parameters = shape.parameters();
    for head in Head::ALL.into_iter().filter(|&head| is_optional(head)) {
        if !parameters.iter().any(|parameter| parameter.head() == Some(head) && is_present(parameter)) {
            parameters.retain(|parameter| parameter.head() != Some(head));
        }
    }
    parameters
}

fn write_with_optional(header: &Header, vectors: &[&[f32]], is_optional: fn(Head) -> bool) -> Vec<u8> {
    let is_nonzero = |parameter: &Parameter| {
        vectors.iter().flat_map(|flat| &flat[parameter.range.clone()]).any(|&weight| weight != 0.0)
    };
    let parameters = stored_parameters(header.shape, is_optional, is_nonzero);
    let encoded: Vec<Vec<u8>> =
        vectors.iter().map(|flat| flat.iter().flat_map(|x| x.to_le_bytes()).collect()).collect();
    let mut tensors = Vec::new();
    for (prefix, bytes) in header.prefixes().zip(&encoded) {
        for parameter in &parameters {
            let data = &bytes[parameter.range.start * 4..parameter.range.end * 4];
            let view =
                TensorView::new(Dtype::F32, parameter.dims.clone(), data).expect("the range fits the dims");
            tensors.push((format!("{prefix}{}", parameter.name()), view));
        }
    }
    let json = serde_json::to_string(header).expect("a header is plain data");
    safetensors::serialize(tensors, Some(HashMap::from([(HEADER_KEY.to_owned(), json)])))
        .expect("the views are consistent")
}

fn read_with_optional(
    bytes: &[u8],
    is_optional: fn(Head) -> bool,
) -> Result<(Header, Vec<Vec<f32>>), ModelError> {
    let unreadable = |error: safetensors::SafeTensorError| ModelError::Unreadable(error.to_string());
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
    let json = metadata.metadata().as_ref().and_then(|entries| entries.get(HEADER_KEY));
    let header = Header::parse(json.ok_or(ModelError::Foreign("it has no spar header".into()))?)?;

    let file = SafeTensors::deserialize(bytes).map_err(unreadable)?;
    let parameters =
        stored_parameters(header.shape, is_optional, |parameter| file.tensor(&parameter.name()).is_ok());
    // Counted first, so that a header which repeats a slot cannot have the same tensors copied again and again.
    let expected = (1 + header.slots.len()) * parameters.len();
    if file.len() != expected {
        return Err(ModelError::Tensors(format!("there are {}, not {expected}", file.len())));
    }
    let mut vectors = Vec::new();
    for prefix in header.prefixes() {
        // It grows only as tensors are found, so that a header which lies cannot claim much memory.
        let mut flat = Vec::new();
        for parameter in &parameters {
            let name = format!("{prefix}{}", parameter.name());
            let tensor = file.tensor(&name).map_err(|_| ModelError::Tensors(format!("{name} is missing")))?;
            if tensor.dtype() != Dtype::F32 || tensor.shape() != parameter.dims {
                return Err(ModelError::Tensors(format!("{name} is not float32 {:?}", parameter.dims)));
            }
            flat.resize(parameter.range.start, 0.0);
            flat.extend(tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
        }
        flat.resize(header.shape.weight_count(), 0.0);
        check_vector(&header.shape, &prefix, &flat)?;
        vectors.push(flat);
    }
    Ok((header, vectors))
}

/// Checks that a flat vector has the shape's length and is finite.
pub(crate) fn check_vector(shape: &Shape, prefix: &str, flat: &[f32]) -> Result<(), ModelError> {
    if flat.len() != shape.weight_count() {
        return Err(ModelError::Tensors(format!("{} weights, not {}", flat.len(), shape.weight_count())));
    }
    for parameter in shape.parameters() {
        if !flat[parameter.range.clone()].iter().all(|x| x.is_finite()) {
            return Err(ModelError::NotFinite(format!("{prefix}{}", parameter.name())));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use spar_encoding::Geometry;

    use super::*;

    #[test]
    fn a_file_from_before_a_head_loads_with_that_head_at_zero_and_keeps_its_bytes() {
        let is_optional = |head| head == Head::Reply;
        let shape = Shape::resnet(Geometry::placement(3, 3, 2), 1, 16, 8);
        let mut header = Header::new("test", shape);
        header.slots.push("moment".into());
        let trained = vec![1.0; shape.weight_count()];
        let mut untrained = trained.clone();
        for parameter in shape.parameters().into_iter().filter(|p| p.head() == Some(Head::Reply)) {
            untrained[parameter.range].fill(0.0);
        }

        let old_file = write_with_optional(&header, &[&untrained, &untrained], is_optional);
        assert!(matches!(read(&old_file), Err(ModelError::Tensors(_))), "a required head may not be missing");
        let (_, vectors) = read_with_optional(&old_file, is_optional).unwrap();
        assert_eq!(vectors, [untrained.clone(), untrained.clone()]);
        assert_eq!(write_with_optional(&header, &[&vectors[0], &vectors[1]], is_optional), old_file);

        let new_file = write_with_optional(&header, &[&untrained, &trained], is_optional);
        assert_eq!(read_with_optional(&new_file, is_optional).unwrap().1, [untrained, trained]);
    }
}
