"""What the native code asks of torch. `python/src/torch.rs` is the other side."""

import functools
import json
import os
import threading
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sparzero import _native, _networks
from sparzero.errors import CodeError, SparError, describe
from sparzero.torch import _inputs, _modules, _onnx
from sparzero.torch._shape import Geometry, Shape
from sparzero.torch._trainer import Trainer

# Making a module draws from torch's one generator, and the first weights must follow from the run's seed alone.
_generator_lock = threading.Lock()


def _device(gpu: int | None) -> torch.device:
    if gpu is None:
        return torch.device("cpu")
    return torch.device(os.environ.get("SPAR_TORCH_DEVICE") or f"cuda:{gpu}")


def open_gpu(gpu: int) -> None:
    try:
        torch.ones(1, device=_device(gpu)).sum().item()
    except (RuntimeError, AssertionError, ImportError) as error:
        name = os.environ.get("SPAR_TORCH_DEVICE") or f"cuda:{gpu}"
        reason = str(error).partition("\n")[0]
        raise SparError(f"torch {torch.__version__} cannot compute on {name}: {reason}") from None


def _vector(data: bytearray, gpu: int | None = None) -> Tensor:
    return torch.frombuffer(data, dtype=torch.float32).to(_device(gpu))


def module_layout(name: str, geometry: str) -> str:
    """The JSON of a `ModuleDescription`."""
    return _layout(_networks.get(name), name, Geometry(**json.loads(geometry)))


@functools.cache
def _layout(network: Any, name: str, geometry: Geometry) -> str:
    """It also tries the module out, so that a wrong shape shows before a run is made."""
    with _generator_lock, torch.random.fork_rng(devices=[]):
        module = _modules.instantiate(network, geometry)
    observation = torch.zeros(3, *geometry.spec.observation_shape)
    try:
        with torch.no_grad():
            _modules.policy_and_value(module.eval(), _inputs.Inputs.of_observation(observation, geometry), geometry)
    except SparError:
        raise
    except Exception as error:
        problem = f"{name} fails on observations of the shape {list(observation.shape)}"
        raise CodeError(f"{problem}\n{describe(error)}") from None
    tensors = [
        {"name": key, "dims": list(tensor.shape), "is_trained": tensor.requires_grad}
        for key, tensor in _modules.stored_tensors(module).items()
    ]
    return json.dumps({"name": name, "tensors": tensors})


def initial_weights(shape: str, seed: int) -> NDArray[np.float32]:
    with _generator_lock, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        module = _modules.build(Shape.parse(shape))
    return torch.cat([tensor.detach().flatten() for tensor in _modules.stored_tensors(module).values()]).numpy()


def _loaded(shape: Shape, weights: Tensor) -> nn.Module:
    with _generator_lock, torch.random.fork_rng(devices=[]):
        return _modules.tie(_modules.build(shape), shape, weights).eval()


class _Backend:
    def __init__(self, shape: Shape, weights: Tensor, has_one_core: bool) -> None:
        self._geometry = shape.geometry
        self._device = weights.device
        self._module = _loaded(shape, weights)
        self._has_one_core = has_one_core

    def evaluate(self, packed: bytearray) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The logits of the legal actions, one position after another, and the values `[batch, values]`."""
        if self._has_one_core and torch.get_num_threads() != 1:
            torch.set_num_threads(1)
        with torch.inference_mode():
            inputs, legal = _inputs.unpack(packed, self._geometry, self._device)
            logits, values = _modules.policy_and_value(self._module, inputs, self._geometry)
            return logits[legal].float().cpu().numpy(), values.float().clamp(-1, 1).cpu().numpy()


def backend(shape: str, weights: bytearray, gpu: int | None, has_one_core: bool) -> _Backend:
    """spar's programs run a backend on each core. In a user's own process, torch's threads stay as they are set."""
    return _Backend(Shape.parse(shape), _vector(weights, gpu), has_one_core)


def trainer(shape: str, plan: str, vectors: list[bytearray]) -> Trainer:
    rules = json.loads(plan)
    with _generator_lock:
        return Trainer(Shape.parse(shape), rules, [_vector(vector, rules["gpu"]) for vector in vectors])


def to_onnx(shape: str, weights: bytearray) -> bytes:
    parsed = Shape.parse(shape)
    return _onnx.export(_independent(_loaded(parsed, _vector(weights))), parsed.geometry)


def module_of(model: _native.Model) -> nn.Module:
    return _independent(_loaded(Shape.parse(model.shape()), _vector(model.weights())))


def _independent(module: nn.Module) -> nn.Module:
    """The module with memory of its own for each tensor, as savers and exporters expect."""
    for tensor in (*module.parameters(), *module.buffers()):
        tensor.data = tensor.data.clone()
    return module
