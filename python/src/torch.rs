//! Runs and trains networks on the user's torch. Packed positions and flat vectors cross to `sparzero.torch._host`.

use anyhow::{Result, anyhow, ensure};
use bytemuck::Pod;
use pyo3::{buffer::PyBuffer, call::PyCallArgs, prelude::*, types::PyByteArray};
use serde_json::json;
use spar_encoding::{Batch, Geometry, NetworkOutputs, bits};
use spar_interpreter::{TorchSamples, TorchTrainer, TrainingPlan};
use spar_model::{Backend, BackendError, Model, ModuleLayout, PerHead, Shape};

use crate::{
    failure::{self, Failure},
    interpreter,
    threads::attach,
};

pub fn call<'py>(py: Python<'py>, function: &str, args: impl PyCallArgs<'py>) -> Result<Bound<'py, PyAny>> {
    interpreter::call(py, "sparzero._networks", "require_torch", ())?;
    interpreter::call(py, "sparzero.torch._host", function, args)
}

/// A writable copy of the numbers, which NumPy can then use in place.
pub fn buffer<'py>(py: Python<'py>, numbers: &[impl Pod]) -> Bound<'py, PyByteArray> {
    PyByteArray::new(py, bytemuck::cast_slice(numbers))
}

/// The numbers of a float32 array.
pub fn floats(array: &Bound<'_, PyAny>) -> Result<Vec<f32>> {
    Ok(PyBuffer::<f32>::get(array)?.to_vec(array.py())?)
}

/// The JSON that `sparzero.torch._shape` reads: the shape, and the tensors of its flat vector.
pub fn describe(shape: Shape) -> String {
    let tensors = Vec::from_iter(shape.parameters().into_iter().map(|tensor| (tensor.name(), tensor.dims)));
    let description = json!({
        "architecture": shape.architecture.name(),
        "geometry": describe_geometry(shape.geometry),
        "blocks": shape.blocks,
        "channels": shape.channels,
        "value_units": shape.value_units,
        "module": shape.module.map(|layout| layout.name.clone()),
        "tensors": tensors,
    });
    description.to_string()
}

fn describe_geometry(geometry: Geometry) -> serde_json::Value {
    json!({
        "rows": geometry.rows,
        "cols": geometry.cols,
        "planes": geometry.planes,
        "flags": geometry.flags,
        "real_planes": geometry.real_planes,
        "scalars": geometry.scalars,
        "action_planes": geometry.action_planes,
        "extra_actions": geometry.extra_actions,
        "values": geometry.values(),
        "is_sparse": geometry.is_sparse(),
        "has_wdl": geometry.has_wdl,
        "has_margin": geometry.has_margin,
    })
}

pub fn module_layout(name: &str, geometry: Geometry) -> Result<ModuleLayout> {
    let args = (name, describe_geometry(geometry).to_string());
    let description: String =
        attach(|py| anyhow::Ok(interpreter::host(py, "module_layout", args)?.extract()?))?;
    ModuleLayout::new(serde_json::from_str(&description)?)
        .map_err(|why| anyhow!("{name} cannot be used: {why}"))
}

/// Calls a method that runs a network. An exception there stops the run, as one in a game's rules does.
fn run<'py>(
    object: &Bound<'py, PyAny>,
    method: &str,
    args: impl PyCallArgs<'py>,
) -> Result<Bound<'py, PyAny>> {
    object.call_method1(method, args).map_err(|error| {
        let message = format!("the network failed:\n{}", failure::describe(object.py(), &error));
        Failure { message: message.clone(), cause: Some(error) }.record();
        anyhow!(message)
    })
}

pub struct TorchBackend {
    backend: Py<PyAny>,
    geometry: Geometry,
}

impl TorchBackend {
    pub fn new(model: &Model, gpu: Option<usize>) -> Result<Self> {
        attach(|py| {
            let args = (describe(model.shape()), buffer(py, model.weights()), gpu, interpreter::is_program());
            Ok(Self { backend: call(py, "backend", args)?.unbind(), geometry: model.shape().geometry })
        })
    }

    fn try_to_evaluate(&self, batch: &Batch, outputs: &mut NetworkOutputs) -> Result<()> {
        ensure!(
            batch.geometry() == self.geometry,
            "the model is for {}, not {}",
            self.geometry,
            batch.geometry()
        );
        outputs.clear();
        if batch.is_empty() {
            return Ok(());
        }
        let (logits, values) = attach(|py| {
            let answer = run(self.backend.bind(py), "evaluate", (buffer(py, batch.words()),))?;
            anyhow::Ok((floats(&answer.get_item(0)?)?, floats(&answer.get_item(1)?)?))
        })?;
        let mut logits = logits.into_iter();
        for (position, values) in batch.iter().zip(values.chunks(self.geometry.values())) {
            outputs.push_values(values.iter().copied(), logits.by_ref().take(bits::count(position.legal)));
        }
        Ok(())
    }
}

impl Backend for TorchBackend {
    fn evaluate(&mut self, batch: &Batch, outputs: &mut NetworkOutputs) -> Result<(), BackendError> {
        self.try_to_evaluate(batch, outputs).map_err(|error| BackendError(format!("{error:#}")))
    }

    fn name(&self) -> String {
        "torch".into()
    }
}

pub struct Trainer {
    trainer: Py<PyAny>,
    threads: usize,
}

impl Trainer {
    pub fn new(shape: Shape, plan: &TrainingPlan, vectors: [&[f32]; 4]) -> Result<Self> {
        attach(|py| {
            let args =
                (describe(shape), serde_json::to_string(plan)?, vectors.map(|vector| buffer(py, vector)));
            Ok(Self { trainer: call(py, "trainer", args)?.unbind(), threads: 1 })
        })
    }
}

fn buffers<'py>(
    py: Python<'py>,
    samples: TorchSamples<'_>,
) -> (Bound<'py, PyByteArray>, PerHead<Bound<'py, PyByteArray>>) {
    (buffer(py, samples.positions.words()), samples.targets.each_ref().map(|target| buffer(py, target)))
}

impl TorchTrainer for Trainer {
    fn step(
        &mut self,
        samples: TorchSamples<'_>,
        number: u64,
        rate: f64,
        ema_share: f64,
    ) -> Result<(f64, PerHead<f32>)> {
        attach(|py| {
            let (words, targets) = buffers(py, samples);
            let args = (words, targets, number, rate, ema_share, self.threads);
            Ok(run(self.trainer.bind(py), "step", args)?.extract()?)
        })
    }

    fn validate(&mut self, samples: TorchSamples<'_>) -> Result<PerHead<f32>> {
        attach(|py| Ok(run(self.trainer.bind(py), "validate", buffers(py, samples))?.extract()?))
    }

    fn vectors(&self) -> Result<[Vec<f32>; 4]> {
        attach(|py| {
            let [weights, ema, first, second]: [Bound<'_, PyAny>; 4] =
                run(self.trainer.bind(py), "vectors", ())?.extract()?;
            Ok([floats(&weights)?, floats(&ema)?, floats(&first)?, floats(&second)?])
        })
    }

    fn set_threads(&mut self, threads: usize) {
        self.threads = threads;
    }
}
