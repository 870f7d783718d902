//! What a *light build*, one without the cargo feature `libtorch`, does when it is asked for more than a CPU.

use std::sync::Once;

use spar_config::ConfigError;
use spar_interpreter::Interpreter;

use crate::{Device, PhysicalDevice, has_nvidia_driver};

const HOW_TO_GET_LIBTORCH: &str = "run `make build`, or build with the cargo feature `libtorch`";

static WARNING: Once = Once::new();

/// The error for something that needs libtorch. `origin` is the flag, variable or setting that asked for it.
pub fn refusal(origin: &str, request: &str, alternative: &str) -> ConfigError {
    let problem =
        format!("{request} needs libtorch, which this build lacks; {HOW_TO_GET_LIBTORCH}, or {alternative}");
    ConfigError::new(origin, problem)
}

/// Gives the CPU, unless a GPU was asked for, which only the Python package can then use. Warns once if `auto` leaves a GPU unused.
pub fn open(device: Device) -> Result<PhysicalDevice, ConfigError> {
    if let Some(python) = spar_interpreter::get() {
        return open_in_python(python, device);
    }
    match device {
        Device::AnyCuda | Device::Cuda(_) => {
            return Err(refusal("--device", &device.to_string(), "pass --device cpu"));
        }
        Device::Auto if has_nvidia_driver() => WARNING.call_once(|| {
            tracing::warn!(
                "this host has a GPU that a build without libtorch cannot use; {HOW_TO_GET_LIBTORCH}, \
                 or pass --device cpu"
            );
        }),
        Device::Auto | Device::Cpu => {}
    }
    Ok(PhysicalDevice::Cpu)
}

/// Opens a GPU through the user's torch. Importing that takes seconds, so `auto` tries only where there seems to be one.
fn open_in_python(python: &dyn Interpreter, device: Device) -> Result<PhysicalDevice, ConfigError> {
    let index = match device {
        Device::Cuda(index) => index,
        Device::AnyCuda => 0,
        Device::Auto if has_nvidia_driver() || python.has_other_gpu() => 0,
        Device::Auto | Device::Cpu => return Ok(PhysicalDevice::Cpu),
    };
    match python.open_gpu(index) {
        Ok(()) => Ok(PhysicalDevice::Cuda(index)),
        Err(error) if device == Device::Auto => {
            WARNING.call_once(|| tracing::warn!("this host's GPU stays unused: {error:#}"));
            Ok(PhysicalDevice::Cpu)
        }
        Err(error) => Err(ConfigError::new("--device", format!("{error:#}"))),
    }
}
