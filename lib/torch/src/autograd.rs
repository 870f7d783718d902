//! Backpropagation on the calling thread.

use tch::{Tensor, kind::FLOAT_CPU};

use crate::{TorchError, cuda::keep_autograd_on_this_thread};

/// The gradient of the scalar `loss` with respect to `weights`.
pub fn gradient(loss: &Tensor, weights: &Tensor) -> Result<Tensor, TorchError> {
    keep_autograd_on_this_thread();
    let mut gradients =
        Tensor::f_run_backward(&[loss], &[weights], false, false).inspect_err(|_| drop_queued_tasks())?;
    Ok(gradients.remove(0))
}

/// A backward pass that fails leaves tasks in its thread's queue, and they hold their tensors until the next pass
/// begins. After running out of memory, even a smaller batch would then not fit.
fn drop_queued_tasks() {
    let leaf = Tensor::zeros([], FLOAT_CPU).set_requires_grad(true);
    let _ = Tensor::f_run_backward(&[leaf.neg()], &[&leaf], false, false);
}
