//! What a *light build*, one without the cargo feature `libtorch`, does when it is asked for more than a CPU.

use std::sync::Once;

use spar_config::ConfigError;

use crate::{Device, PhysicalDevice, has_nvidia_driver};

const HOW_TO_GET_LIBTORCH: &str = "run `make build`, or build with the cargo feature `libtorch`";

/// The error for something that needs libtorch. `origin` is the flag, variable or setting that asked for it.
pub fn refusal(origin: &str, request: &str, alternative: &str) -> ConfigError {
    let problem =
        format!("{request} needs libtorch, which this build lacks; {HOW_TO_GET_LIBTORCH}, or {alternative}");
    ConfigError::new(origin, problem)
}

/// Gives the CPU, unless a GPU was asked for. Warns once if `auto` leaves a GPU unused.
pub fn open(device: Device) -> Result<PhysicalDevice, ConfigError> {
    static WARNING: Once = Once::new();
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
