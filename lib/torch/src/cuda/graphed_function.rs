//! A function of tensors, captured as a CUDA graph.

use tch::Tensor;

use super::{Graph, GraphPool, Stream, exclusively, shim::release_cached_memory};
use crate::TorchError;

/// Launches all the kernels of a function at once. The function must have no effect but its result, must not wait for
/// the device, and must launch the same kernels whatever the values of its arguments.
pub struct GraphedFunction<const ARGUMENTS: usize, T> {
    /// First, so that it is dropped before the tensors that it uses.
    graph: Graph,
    inputs: [Tensor; ARGUMENTS],
    output: T,
}

impl<const ARGUMENTS: usize, T> GraphedFunction<ARGUMENTS, T> {
    /// Captures `function` for arguments with the sizes and types of `examples`. It must not be called within
    /// [`Stream::run`], and neither may the result be dropped there.
    pub fn capture(
        stream: &Stream,
        examples: [&Tensor; ARGUMENTS],
        function: impl Fn([&Tensor; ARGUMENTS]) -> Result<T, TorchError>,
    ) -> Result<Self, TorchError> {
        exclusively(|| {
            // cuDNN and cuBLAS choose their algorithms and make their workspaces on first use, which a capture forbids.
            stream.run(|| function(examples))?;
            // A capture can neither use nor free cached memory, such as what that call or an earlier graph has left.
            release_cached_memory()?;
            let inputs = stream.run(|| Ok(examples.map(Tensor::zeros_like)))?;
            let (graph, output) = Graph::capture(stream, &GraphPool::new()?, || function(inputs.each_ref()))?;
            Ok(Self { graph, inputs, output })
        })
    }

    /// Whether the arguments have the sizes that it was captured for.
    pub fn accepts(&self, arguments: [&Tensor; ARGUMENTS]) -> bool {
        self.inputs.iter().zip(arguments).all(|(input, argument)| input.size() == argument.size())
    }

    /// Launches the function on the current stream. The next call overwrites the tensors of the result.
    pub fn call(&self, arguments: [&Tensor; ARGUMENTS]) -> Result<&T, TorchError> {
        assert!(self.accepts(arguments), "the graph was captured for other sizes");
        for (input, argument) in self.inputs.iter().zip(arguments) {
            input.shallow_clone().f_copy_(argument)?;
        }
        self.graph.replay()?;
        Ok(&self.output)
    }
}
