//! Reads what `observation` returns, and packs it as a network's inputs.

use pyo3::{
    buffer::PyBuffer,
    prelude::*,
    sync::PyOnceLock,
    types::{PyFloat, PyInt, PyList},
};
use spar_encoding::{bits, reals};

use super::{Facts, Fault, require, summary::wrong_type};

/// The numbers of nested lists or of an array, in row-major order.
pub fn read(facts: &Facts, observation: &Bound<'_, PyAny>) -> Result<Vec<f32>, Fault> {
    static AS_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = observation.py();
    let shape = &facts.observation_shape[..];
    let mut numbers = Vec::with_capacity(shape.iter().product());
    if append_lists(observation, shape, &mut numbers).is_some() {
        return Ok(numbers);
    }
    let converted =
        AS_ARRAY.import(py, "numpy", "asarray")?.call1((observation, pyo3::intern!(py, "float32")));
    let array = converted.and_then(|array| PyBuffer::<f32>::get(&array));
    let array = array
        .map_err(|_| wrong_type(observation, "observation", &format!("numbers in the shape {shape:?}")))?;
    require!(
        array.shape() == shape,
        "observation() changes its shape from {shape:?} to {:?}; it must be the same in every position",
        array.shape()
    );
    Ok(array.to_vec(py)?)
}

/// None unless the value is made of lists of Python's own numbers, in this shape. NumPy reads those far more slowly.
fn append_lists(value: &Bound<'_, PyAny>, shape: &[usize], numbers: &mut Vec<f32>) -> Option<()> {
    let (&length, inner) = shape.split_first()?;
    let list = value.cast_exact::<PyList>().ok().filter(|list| list.len() == length)?;
    for item in list {
        if !inner.is_empty() {
            append_lists(&item, inner, numbers)?;
        } else if let Ok(float) = item.cast_exact::<PyFloat>() {
            numbers.push(float.value() as f32);
        } else {
            numbers.push(item.cast::<PyInt>().ok()?.extract::<i64>().ok()? as f32);
        }
    }
    Some(())
}

/// The number itself within -1..1, and growing with its logarithm beyond.
fn compressed(number: f32) -> f32 {
    if number.abs() <= 1.0 { number } else { (1.0 + number.abs().ln()).copysign(number) }
}

/// Writes an observation into zeroed inputs, `[input_words]`. `seat` is the one from whose side it is.
pub fn pack(facts: &Facts, numbers: &[f32], seat: usize, inputs: &mut [u64]) -> Result<(), Fault> {
    let geometry = &facts.geometry;
    if facts.is_open_spiel {
        bits::set(&mut inputs[geometry.flags_start()..], geometry.flags - geometry.players + seat);
    }
    // Without a board, the observation is like one long plane, since its flags or its scalars come first.
    let plane_size = if geometry.has_board() { geometry.squares() } else { numbers.len() };
    let is_real = geometry.reals() > facts.uniform_planes.len();
    let mut planes = 0;
    for (index, plane) in numbers.chunks(plane_size).enumerate() {
        if let Ok(scalar) = facts.uniform_planes.binary_search(&index) {
            write_reals(facts, &plane[..1], geometry.real_planes * plane_size + scalar, inputs)?;
            continue;
        }
        if is_real {
            write_reals(facts, plane, planes * plane_size, inputs)?;
        } else {
            write_bits(facts, plane, &mut inputs[planes * geometry.plane_words()..])?;
        }
        planes += 1;
    }
    Ok(())
}

fn write_bits(facts: &Facts, numbers: &[f32], words: &mut [u64]) -> Result<(), Fault> {
    for (index, &number) in numbers.iter().enumerate().filter(|&(_, &number)| number != 0.0) {
        require!(
            number == 1.0 || facts.is_open_spiel,
            "observation() holds {number}, and it was taken for bits, since it held only 0 and 1 in random games; \
             set the class's `real_observation = True`, and start a new run"
        );
        bits::set(words, index);
    }
    Ok(())
}

/// `first` is the place of the first number among all of the real inputs.
fn write_reals(facts: &Facts, numbers: &[f32], first: usize, inputs: &mut [u64]) -> Result<(), Fault> {
    for (index, &number) in (first..).zip(numbers).filter(|&(_, &number)| number != 0.0) {
        let number = if facts.is_open_spiel { compressed(number) } else { number };
        require!(
            number.abs() <= reals::MAX,
            "observation() holds {number}, which is not finite or is beyond ±65,504; scale each input to about -1..1"
        );
        reals::set(&mut inputs[facts.geometry.reals_start()..], index, number);
    }
    Ok(())
}
