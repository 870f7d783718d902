"""Makes a module for a shape, and ties its tensors to spar's flat vector of weights."""

import copy
import inspect
import math
from typing import Any

import torch
from torch import Tensor, nn

from sparzero import _networks
from sparzero.errors import CodeError, SparError, describe
from sparzero.torch._built_in import BuiltIn, Mlp, ResNet
from sparzero.torch._inputs import Inputs
from sparzero.torch._shape import Geometry, Shape


def instantiate(network: Any, geometry: Geometry) -> nn.Module:
    """A new module on the CPU, from a user's class or as a copy of a user's instance."""
    try:
        if not isinstance(network, type):
            return copy.deepcopy(network).cpu().float()
        takes_spec = network.__init__ is not nn.Module.__init__ and _needs_an_argument(network)  # type: ignore[misc]
        module: nn.Module = network(geometry.spec) if takes_spec else network()
        return module.float()
    except Exception as error:
        raise CodeError(f"the network cannot be made\n{describe(error)}") from None


def _needs_an_argument(cls: type) -> bool:
    first = next(iter(inspect.signature(cls).parameters.values()), None)
    if first is None or first.kind in (first.VAR_POSITIONAL, first.VAR_KEYWORD):
        return False
    return first.default is first.empty or first.name == "spec"


def stored_tensors(module: nn.Module) -> dict[str, Tensor]:
    """What a model file holds of a module: its parameters, and buffers such as batch norm's running statistics.

    A tensor that has several names is listed once. A buffer of integers, or a mask with infinities, is taken for a
    constant that `__init__` makes again.
    """
    persistent = module.state_dict().keys()
    buffers = {
        name: buffer
        for name, buffer in module.named_buffers()
        if name in persistent and buffer.is_floating_point() and buffer.isfinite().all()
    }
    tensors: dict[str, Tensor] = {**dict(module.named_parameters()), **buffers}
    return {name: tensor for name, tensor in tensors.items() if tensor.numel()}


def build(shape: Shape) -> nn.Module:
    """A module on the CPU that has the shape's tensors, with any values."""
    if shape.module is None:
        return ResNet(shape) if shape.architecture == "resnet" else Mlp(shape)
    module = materialized(instantiate(_networks.get(shape.module), shape.geometry), shape.geometry)
    if [(name, list(tensor.shape)) for name, tensor in stored_tensors(module).items()] != shape.tensors:
        raise SparError(
            f"the network {shape.module} has changed since it was trained; restore it, or start another run"
        )
    return module


def materialized(module: nn.Module, geometry: Geometry) -> nn.Module:
    """The module after a first call, if it has lazy layers, which take their sizes from that."""
    if any(nn.parameter.is_lazy(parameter) for parameter in module.parameters()):
        with torch.no_grad():
            module.eval()(torch.zeros(2, *geometry.spec.observation_shape))
    return module


def tie(module: nn.Module, shape: Shape, weights: Tensor, gradient: Tensor | None = None) -> nn.Module:
    """Moves the module to the vector's device, and makes its tensors views of the vector, and likewise any gradient."""
    module.to(weights.device)
    tensors: dict[str, Tensor] = {**dict(module.named_parameters()), **dict(module.named_buffers())}
    start = 0
    for name, dims in shape.tensors:
        end = start + math.prod(dims)
        tensors[name].data = weights[start:end].view(dims)
        if gradient is not None and tensors[name].requires_grad:
            tensors[name].grad = gradient[start:end].view(dims)
        start = end
    return module


def policy_and_value(module: nn.Module, inputs: Inputs, geometry: Geometry) -> tuple[Tensor, Tensor]:
    """The logits `[batch, actions]` and the values `[batch, values]`, of a module of either kind."""
    if isinstance(module, BuiltIn):
        outputs = module.heads(inputs, ())
        return outputs["policy"], outputs["value"].tanh()
    observation = inputs.observation(geometry)
    batch = observation.shape[0]
    answer = module(observation)
    is_pair = isinstance(answer, tuple | list) and len(answer) == 2 and all(map(torch.is_tensor, answer))
    if not is_pair:
        raise SparError(f"{type(module).__name__}.forward must return two tensors: the logits and the values")
    logits, values = answer
    if values.ndim == 1:
        values = values[:, None]
    for what, tensor, width in (("logits", logits, geometry.actions), ("values", values, geometry.values)):
        if tensor.ndim != 2 or tensor.shape[0] != batch or tensor.shape[1] != width:
            raise SparError(
                f"{type(module).__name__}.forward gives {what} of the shape {list(tensor.shape)} for observations of "
                f"the shape {list(observation.shape)}, and the game needs {[batch, width]}"
            )
    return logits, values
