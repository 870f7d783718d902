//! `shim.cpp`, made safe.
#![allow(unsafe_code)]

use std::{
    ffi::{c_int, c_void},
    ptr,
};

use tch::Tensor;

use super::{Stream, exclusively};
use crate::{
    TorchError, catching,
    ffi::{Failure, call},
};

unsafe extern "C" {
    fn spar_stream_new(device: c_int, is_high_priority: bool, id: *mut i64) -> Failure;
    fn spar_stream_exchange(device: c_int, id: *mut i64) -> Failure;
    fn spar_event_record(event: *mut *mut c_void) -> Failure;
    fn spar_event_wait(event: *const c_void) -> Failure;
    fn spar_event_free(event: *mut c_void);
    fn spar_copy_async(to: *const c_void, from: *const c_void) -> Failure;
    fn spar_release_cached_memory() -> Failure;
    safe fn spar_tf32_forbid() -> *mut c_void;
    fn spar_tf32_restore(guard: *mut c_void);
    fn spar_graph_pool_new(pool: *mut GraphPool) -> Failure;
    fn spar_graph_begin(pool: *const GraphPool, graph: *mut *mut c_void) -> Failure;
    fn spar_graph_end(graph: *mut c_void) -> Failure;
    fn spar_graph_replay(graph: *mut c_void) -> Failure;
    fn spar_graph_free(graph: *mut c_void) -> Failure;
    fn spar_graph_abandon(graph: *mut c_void) -> Failure;
    safe fn spar_keep_autograd_on_this_thread();
    safe fn spar_load_nvrtc_builtins();
    safe fn _exit(status: c_int) -> !;
}

/// Takes the next stream of libtorch's pool, and returns its id.
pub(super) fn stream_from_pool(device: usize, is_high_priority: bool) -> Result<i64, TorchError> {
    let mut id = 0;
    call!(spar_stream_new(device as c_int, is_high_priority, &raw mut id))?;
    Ok(id)
}

/// Makes a device and one of its streams this thread's current ones, and returns the stream that was current.
pub(super) fn exchange_stream(device: usize, mut id: i64) -> Result<i64, TorchError> {
    call!(spar_stream_exchange(device as c_int, &raw mut id))?;
    Ok(id)
}

/// Starts a copy on the current stream. A source in pinned memory must stay as it is until the stream is waited for.
pub(crate) fn copy_async(to: &Tensor, from: &Tensor) -> Result<(), TorchError> {
    call!(spar_copy_async(to.as_ptr().cast(), from.as_ptr().cast()))
}

/// Returns the device memory that libtorch keeps for reuse to the driver. It waits for the devices.
pub(super) fn release_cached_memory() -> Result<(), TorchError> {
    call!(spar_release_cached_memory())
}

/// Makes backpropagation run on this thread when this thread asks for it. libtorch would otherwise hand a GPU's over to
/// a thread of its own, which is outside this thread's captures and has its own cuDNN tuning.
pub(crate) fn keep_autograd_on_this_thread() {
    spar_keep_autograd_on_this_thread();
}

/// Lets libtorch compile kernels at run time. It does nothing if this libtorch has no NVRTC.
pub(crate) fn load_nvrtc_builtins() {
    spar_load_nvrtc_builtins();
}

/// Ends the process without running libtorch's destructors, which can crash or hang while other threads use a GPU.
pub fn exit_at_once(status: u8) -> ! {
    _exit(status.into())
}

/// Runs `work` with this thread's fp32 matrix products in true fp32, even if the environment asks for TF32.
pub fn without_tf32<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(*mut c_void);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the shim made this pointer on this thread, and it is not used again.
            unsafe { spar_tf32_restore(self.0) }
        }
    }
    let _restore = Restore(spar_tf32_forbid());
    work()
}

/// A point in a stream's work.
pub(super) struct Event(*mut c_void);

// SAFETY: a CUDA event may be used from any thread.
unsafe impl Send for Event {}

impl Event {
    /// Follows all that has been launched on the current stream.
    pub fn record() -> Result<Self, TorchError> {
        let mut event = ptr::null_mut();
        call!(spar_event_record(&raw mut event))?;
        Ok(Self(event))
    }

    pub fn wait(&self) -> Result<(), TorchError> {
        call!(spar_event_wait(self.0))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the shim made this pointer, and it is not used again.
        unsafe { spar_event_free(self.0) }
    }
}

/// Memory for the intermediate results of several graphs, which must never run at the same time.
#[repr(C)]
#[derive(Default)]
pub(crate) struct GraphPool([u64; 2]);

impl GraphPool {
    /// Fails if this libtorch has no graphs.
    pub fn new() -> Result<Self, TorchError> {
        let mut pool = Self::default();
        call!(spar_graph_pool_new(&raw mut pool))?;
        Ok(pool)
    }
}

/// Kernels that are launched together. They use the addresses that they had at the capture, so the tensors that they
/// read and write must outlive it.
pub(crate) struct Graph(*mut c_void);

// SAFETY: a graph may be replayed and destroyed by any one thread at a time.
unsafe impl Send for Graph {}

impl Graph {
    /// Records what `launch` would do on a stream, without running it. A failure leaves the device usable.
    ///
    /// Also returns the result of `launch`, whose tensors each replay fills.
    pub fn capture<T>(
        stream: &Stream,
        pool: &GraphPool,
        launch: impl FnOnce() -> Result<T, TorchError>,
    ) -> Result<(Self, T), TorchError> {
        if !stream.is_asynchronous() {
            return Err(TorchError::new("graphs need streams"));
        }
        let capture = || {
            let mut graph = ptr::null_mut();
            let captured = catching(|| {
                call!(spar_graph_begin(pool, &raw mut graph))?;
                let result = launch()?;
                call!(spar_graph_end(graph))?;
                Ok(result)
            });
            if captured.is_err() && !graph.is_null() {
                // The capture's own error says more than this one could.
                let _ = call!(spar_graph_abandon(graph));
            }
            captured.map(|result| (Self(graph), result))
        };
        exclusively(|| stream.run(capture))
    }

    /// Launches it on the current stream.
    pub fn replay(&self) -> Result<(), TorchError> {
        call!(spar_graph_replay(self.0))
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // This fails only on a broken device, which the next launch reports.
        let _ = exclusively(|| call!(spar_graph_free(self.0)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shim names libtorch's symbols in strings, so no compiler checks them.
    #[test]
    fn every_function_of_graphs_is_found_in_a_cuda_build_and_none_in_a_cpu_build() {
        let loaded = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert_eq!(GraphPool::new().is_ok(), loaded.contains("libtorch_cuda.so"));
    }
}
