//! A deep copy of a position that is made of plain data. The search copies a position for each move that it tries, and
//! `copy.deepcopy` would take longer than all the rest of a simple game's rules.

use std::collections::HashMap;

use pyo3::{
    intern,
    prelude::*,
    sync::PyOnceLock,
    types::{
        PyBool, PyByteArray, PyBytes, PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PySet, PyString, PyTuple,
        PyType,
    },
};

/// Anything deeper may be a cycle.
const MAX_DEPTH: usize = 16;

/// A deep copy of an instance whose state is all in its `__dict__`.
#[pyfunction]
pub fn copy<'py>(instance: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static DEEPCOPY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = instance.py();
    let attributes = instance.getattr(intern!(py, "__dict__"))?;
    let Some(attributes) = Copier::default().copy(&attributes, 0)? else {
        return DEEPCOPY.import(py, "copy", "deepcopy")?.call1((instance,));
    };
    let class = instance.get_type();
    let copy = py.get_type::<PyAny>().call_method1(intern!(py, "__new__"), (class,))?;
    copy.setattr(intern!(py, "__dict__"), attributes)?;
    Ok(copy)
}

#[inline]
fn is_immutable(value: &Bound<'_, PyAny>) -> bool {
    value.is_exact_instance_of::<PyInt>()
        || value.is_none()
        || value.is_exact_instance_of::<PyBool>()
        || value.is_exact_instance_of::<PyFloat>()
        || value.is_exact_instance_of::<PyString>()
        || value.is_exact_instance_of::<PyBytes>()
}

#[derive(Default)]
struct Copier<'py> {
    /// The copy of each container by its address, so that two references to one list remain that.
    copies: HashMap<usize, Bound<'py, PyAny>>,
}

impl<'py> Copier<'py> {
    /// None if the value holds anything but plain data.
    fn copy(&mut self, value: &Bound<'py, PyAny>, depth: usize) -> PyResult<Option<Bound<'py, PyAny>>> {
        if is_immutable(value) {
            return Ok(Some(value.clone()));
        }
        let address = value.as_ptr() as usize;
        if let Some(copy) = self.copies.get(&address) {
            return Ok(Some(copy.clone()));
        }
        if depth > MAX_DEPTH {
            return Ok(None);
        }
        let copy = if let Ok(list) = value.cast_exact::<PyList>() {
            self.copy_list(list, depth)?.map(Bound::into_any)
        } else if let Ok(dict) = value.cast_exact::<PyDict>() {
            self.copy_dict(dict, depth)?.map(Bound::into_any)
        } else if let Ok(tuple) = value.cast_exact::<PyTuple>() {
            self.copy_list(&tuple.to_list(), depth)?.map(|list| list.to_tuple().into_any())
        } else {
            copy_flat(value)?
        };
        if let Some(copy) = &copy {
            self.copies.insert(address, copy.clone());
        }
        Ok(copy)
    }

    fn copy_list(&mut self, list: &Bound<'py, PyList>, depth: usize) -> PyResult<Option<Bound<'py, PyList>>> {
        let copy = list.get_slice(0, list.len());
        for (index, item) in list.iter().enumerate().filter(|(_, item)| !is_immutable(item)) {
            let Some(item) = self.copy(&item, depth + 1)? else { return Ok(None) };
            copy.set_item(index, item)?;
        }
        Ok(Some(copy))
    }

    fn copy_dict(&mut self, dict: &Bound<'py, PyDict>, depth: usize) -> PyResult<Option<Bound<'py, PyDict>>> {
        let copy = dict.copy()?;
        for (key, item) in dict.iter() {
            if !is_plain_key(&key)? {
                return Ok(None);
            }
            if !is_immutable(&item) {
                let Some(item) = self.copy(&item, depth + 1)? else { return Ok(None) };
                copy.set_item(key, item)?;
            }
        }
        Ok(Some(copy))
    }
}

/// Whether a dictionary's key or a set's member needs no copy.
fn is_plain_key(key: &Bound<'_, PyAny>) -> PyResult<bool> {
    if is_immutable(key) {
        return Ok(true);
    }
    match key.cast_exact::<PyTuple>() {
        Ok(tuple) => Ok(tuple.iter().all(|item| is_immutable(&item))),
        Err(_) => is_constant(key),
    }
}

/// Whether it is a member of an enumeration, or one of NumPy's numbers.
fn is_constant(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    static ENUM: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static NUMBER: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static BOOL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let py = value.py();
    Ok(value.is_instance(NUMBER.import(py, "numpy", "number")?)?
        || value.is_instance(BOOL.import(py, "numpy", "bool_")?)?
        || value.is_instance(ENUM.import(py, "enum", "Enum")?)?)
}

/// A copy of an array of numbers, a set of plain members or a constant. None for anything else.
fn copy_flat<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    static ARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let py = value.py();
    let is_flat = if value.is_exact_instance(ARRAY.import(py, "numpy", "ndarray")?) {
        // A view shares its memory with another array, and its copy does not. That is so with `deepcopy` too.
        !value.getattr(intern!(py, "dtype"))?.getattr(intern!(py, "hasobject"))?.is_truthy()?
    } else if value.is_exact_instance_of::<PySet>() || value.is_exact_instance_of::<PyFrozenSet>() {
        value.try_iter()?.try_fold(true, |all, member| PyResult::Ok(all && is_plain_key(&member?)?))?
    } else {
        value.is_exact_instance_of::<PyByteArray>()
    };
    if is_flat {
        return value.call_method0(intern!(py, "copy")).map(Some);
    }
    Ok(is_constant(value)?.then(|| value.clone()))
}
