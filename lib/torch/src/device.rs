//! Opens the device that `--device` names, and checks that it computes.

use std::sync::Once;

use spar_device::{Device, PhysicalDevice, has_nvidia_driver};

use crate::{Stream, TorchError, cuda::load_nvrtc_builtins};

/// What libtorch 2.11's CUDA 13 build needs.
const ADVICE: &str = "spar needs a CUDA build of libtorch, NVIDIA's driver 580 or later, and a GPU of compute capability \
                      7.5 or more. Check those and the free memory with nvidia-smi, or pass --device cpu";

/// A CUDA device cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum DeviceError {
    /// The index that was asked for, and the number of devices that exist.
    #[error("device cuda:{0} is not available: libtorch sees {1} CUDA devices. {ADVICE}")]
    Missing(usize, usize),
    /// The device exists, but a simple computation on it failed.
    #[error("device {0} does not compute: {1}. {ADVICE}")]
    Broken(PhysicalDevice, TorchError),
}

/// Finds the device, without using it. Asking for CUDA never falls back to the CPU.
///
/// Unless a CUDA device is named by its index, the ranks of a host take them in turn by `local_rank`.
pub fn resolve(device: Device, local_rank: usize) -> Result<PhysicalDevice, DeviceError> {
    if device == Device::Cpu {
        return Ok(PhysicalDevice::Cpu);
    }
    let count = usize::try_from(tch::Cuda::device_count()).unwrap_or(0);
    let index = match device {
        Device::Auto if count == 0 => return Ok(PhysicalDevice::Cpu),
        Device::Cuda(index) => index,
        _ => local_rank % count.max(1),
    };
    if index < count { Ok(PhysicalDevice::Cuda(index)) } else { Err(DeviceError::Missing(index, count)) }
}

/// Finds the device as [`resolve`] does, and tries a GPU with a small product. Warns once if `auto` leaves one unused.
pub fn open(requested: Device, local_rank: usize) -> Result<PhysicalDevice, DeviceError> {
    static WARNING: Once = Once::new();
    let device = resolve(requested, local_rank)?;
    if device.is_cuda() {
        load_nvrtc_builtins();
        check_arithmetic(device).map_err(|error| DeviceError::Broken(device, error))?;
    } else if requested == Device::Auto && has_nvidia_driver() {
        WARNING.call_once(|| tracing::warn!("this host has a GPU that libtorch cannot use. {ADVICE}"));
    }
    Ok(device)
}

/// tch's name for a device.
pub fn tch_device(device: PhysicalDevice) -> tch::Device {
    match device {
        PhysicalDevice::Cpu => tch::Device::Cpu,
        PhysicalDevice::Cuda(index) => tch::Device::Cuda(index),
    }
}

/// The inverse of [`tch_device`].
pub(crate) fn physical_device(device: tch::Device) -> PhysicalDevice {
    match device {
        tch::Device::Cuda(index) => PhysicalDevice::Cuda(index),
        _ => PhysicalDevice::Cpu,
    }
}

/// Sets how many CPU threads libtorch uses. OpenMP keeps this for each thread, so call it from the one that computes.
pub fn set_threads(threads: usize) {
    tch::set_num_threads(threads.clamp(1, 1024) as i32);
}

/// Multiplies two small matrices on a device, and checks the result.
pub fn check_arithmetic(device: PhysicalDevice) -> Result<(), TorchError> {
    let device = tch_device(device);
    let square = Stream::default_of(device).run(|| {
        let matrix = tch::Tensor::from_slice(&[1_f32, 2.0, 3.0, 4.0]).view([2, 2]).to_device(device);
        Ok(Vec::<f32>::try_from(matrix.matmul(&matrix).view([4]))?)
    })?;
    if square == [7.0, 10.0, 15.0, 22.0] {
        Ok(())
    } else {
        Err(TorchError::new(&format!("a product came out as {square:?}")))
    }
}
