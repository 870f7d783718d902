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
    let converted = AS_ARRAY.import(py, "numpy", "asarray")?.call1((observation, pyo3::intern!(py, "float32")));
    let array = converted.and_then(|array| PyBuffer::<f32>::get(&array));
    let array = array.map_err(|_| wrong_type(observation, "observation", &format!("numbers in the shape {shape:?}")))?;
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
    let set = numbers.iter().copied().enumerate().filter(|&(_, number)| number != 0.0);
    if geometry.reals() > 0 {
        for (index, number) in set {
            let number = if facts.is_open_spiel { compressed(number) } else { number };
            require!(
                number.abs() <= reals::MAX,
                "observation() holds {number}, which is not finite or is beyond ±65,504; scale each input to about -1..1"
            );
            reals::set(&mut inputs[geometry.reals_start()..], index, number);
        }
        return Ok(());
    }
    // Without a board, the flags come first, like one long plane.
    let plane_size = if geometry.has_board() { geometry.squares() } else { numbers.len() };
    for (index, number) in set {
        require!(
            number == 1.0 || facts.is_open_spiel,
            "observation() holds {number}, and it was taken for bits, since it held only 0 and 1 in random games; \
             set the class's `real_observation = True`, and start a new run"
        );
        bits::set(&mut inputs[index / plane_size * geometry.plane_words()..], index % plane_size);
    }
    Ok(())
}
