"""A user's module as an ONNX file, with the inputs and outputs that a built-in network's file has."""

import contextlib
import io
import logging
import warnings

import torch
from torch import Tensor, nn

from sparzero.errors import SparError, describe
from sparzero.torch import _modules
from sparzero.torch._inputs import Inputs
from sparzero.torch._shape import Geometry


class _Exported(nn.Module):
    def __init__(self, module: nn.Module, geometry: Geometry, names: list[str]) -> None:
        super().__init__()
        self.network = module
        self._geometry = geometry
        self._names = names

    def forward(self, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        inputs = Inputs(**dict(zip(self._names, tensors, strict=True)))
        logits, values = _modules.policy_and_value(self.network, inputs, self._geometry)
        values = values.clamp(-1, 1)
        return logits, values[:, 0] if self._geometry.values == 1 else values


def export(module: nn.Module, geometry: Geometry) -> bytes:
    board = (geometry.rows, geometry.cols)
    shapes = {
        "planes": (geometry.planes, *board),
        "flags": (geometry.flags,),
        "real_planes": (geometry.real_planes, *board),
        "scalars": (geometry.scalars,),
    }
    examples = {name: torch.zeros(3, *shape) for name, shape in shapes.items() if shape[0]}
    batch = torch.export.Dim("N")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            program = torch.onnx.export(
                _Exported(module, geometry, list(examples)).eval(),
                tuple(examples.values()),
                input_names=list(examples),
                output_names=["policy", "value"],
                dynamic_shapes=(tuple({0: batch} for _ in examples),),
                dynamo=True,
                verbose=False,
            )
    except ImportError as error:
        raise SparError(f"exporting a module needs {error.name}; run `pip install onnx onnxscript`") from None
    except Exception as error:
        raise SparError(f"torch cannot export {type(module).__name__} to ONNX\n{describe(error)}") from None
    assert program is not None
    return bytes(program.model_proto.SerializeToString())
