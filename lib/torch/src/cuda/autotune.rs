//! cuDNN's autotuning, which is off except within [`autotuning`].

use super::exclusively;

/// Runs `work` alone on the GPUs. For each convolution that is new to this thread, cuDNN times its algorithms, and
/// keeps the fastest for as long as the thread lives. Elsewhere it chooses by a heuristic, and keeps that choice.
pub fn autotuning<T>(work: impl FnOnce() -> T) -> T {
    struct TurnOff;
    impl Drop for TurnOff {
        fn drop(&mut self) {
            tch::Cuda::cudnn_set_benchmark(false);
        }
    }
    exclusively(|| {
        tch::Cuda::cudnn_set_benchmark(true);
        let _turn_off = TurnOff;
        work()
    })
}
