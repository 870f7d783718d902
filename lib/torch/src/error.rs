//! libtorch's exceptions, as errors of one line.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

use spar_device::Target;
use spar_model::BackendError;

/// The first line of a libtorch exception. The rest is kilobytes of C++ frames.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TorchError(String);

impl TorchError {
    pub(crate) fn new(message: &str) -> Self {
        const MAX_CHARACTERS: usize = 300;
        let first_line = message.lines().next().unwrap_or_default();
        Self(first_line.chars().take(MAX_CHARACTERS).collect())
    }

    /// Whether less work at once might succeed.
    pub fn is_out_of_memory(&self) -> bool {
        // The second is how cuBLAS and cuDNN say it.
        self.0.contains("out of memory") || self.0.contains("_ALLOC_FAILED") || self.is_missing_algorithm()
    }

    /// The message for an error that `target` cannot recover from: what has failed, and what to do about it.
    pub fn explain(&self, target: Target) -> String {
        if self.is_out_of_memory() {
            return format!(
                "the network does not fit in the memory of {target}, even for one position at a time; free some of \
                 it, raise any --gpu-memory, or pass --device cpu ({self})"
            );
        }
        format!(
            "{target} failed: {self}; check it with nvidia-smi and spar doctor, or pass --fast-paths none"
        )
    }

    /// cuDNN says the same whether none of its algorithms suits a problem or none has room for its workspace.
    pub(crate) fn is_missing_algorithm(&self) -> bool {
        self.0.contains("unable to find an engine")
    }

    /// tch unwraps its errors, so a panic quotes the exception in its debug form.
    fn in_panic(message: &str) -> Option<Self> {
        let (_, quoted) = message.split_once("Torch(\"")?;
        let first_line = quoted.split("\\n").next()?;
        Some(Self::new(first_line.trim_end_matches("\")")))
    }
}

impl From<tch::TchError> for TorchError {
    fn from(error: tch::TchError) -> Self {
        match error {
            tch::TchError::Torch(message) => Self::new(&message),
            other => Self::new(&other.to_string()),
        }
    }
}

impl From<TorchError> for BackendError {
    fn from(error: TorchError) -> Self {
        Self(error.0)
    }
}

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Turns the panics by which tch reports exceptions into errors, and prints nothing for them. Other panics pass.
pub fn catching<T>(work: impl FnOnce() -> Result<T, TorchError>) -> Result<T, TorchError> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let is_exception = info.payload_as_str().and_then(TorchError::in_panic).is_some();
            if !(is_exception && IS_CATCHING.get()) {
                print(info);
            }
        }));
    });
    let was_catching = IS_CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    outcome.unwrap_or_else(|payload| {
        match payload.downcast_ref::<String>().and_then(|message| TorchError::in_panic(message)) {
            Some(error) => Err(error),
            None => panic::resume_unwind(payload),
        }
    })
}

#[cfg(test)]
mod tests {
    use tch::Tensor;

    use super::*;

    #[test]
    fn an_exception_gives_libtorchs_first_line_alone() {
        let one = Tensor::from_slice(&[1_f32]);
        let expected = TorchError::new("shape '[2]' is invalid for input of size 1");
        assert_eq!(catching(|| Ok(one.view([2]))).unwrap_err(), expected);
        assert_eq!(catching(|| Ok(one.f_view([2])?)).unwrap_err(), expected);
    }

    #[test]
    #[should_panic(expected = "a bug")]
    fn any_other_panic_stays_a_panic() {
        let _ = catching::<()>(|| panic!("a bug"));
    }
}
