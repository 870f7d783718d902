"""From packed positions to tensors."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sparzero.torch._shape import Geometry


class Inputs(NamedTuple):
    """The four kinds of input as floats. A kind that the game lacks is None."""

    # `[batch, planes, rows, cols]`
    planes: Tensor | None = None
    # `[batch, flags]`
    flags: Tensor | None = None
    # `[batch, real_planes, rows, cols]`
    real_planes: Tensor | None = None
    # `[batch, scalars]`
    scalars: Tensor | None = None

    def observation(self, geometry: Geometry) -> Tensor:
        """All of them as one tensor. On a board, each flag and each scalar fills a plane, after the other planes."""
        vectors = present(self.flags, self.scalars)
        if geometry.rows:
            vectors = [vector[:, :, None, None].expand(-1, -1, geometry.rows, geometry.cols) for vector in vectors]
        return torch.cat(present(self.planes, self.real_planes) + vectors, dim=1)

    @staticmethod
    def of_observation(observation: Tensor, geometry: Geometry) -> "Inputs":
        sizes = [geometry.planes, geometry.real_planes, geometry.flags, geometry.scalars]
        planes, real_planes, flags, scalars = observation.split(sizes, dim=1)
        if geometry.rows:
            flags, scalars = flags[:, :, 0, 0], scalars[:, :, 0, 0]
        return Inputs(*(part if part.shape[1] else None for part in (planes, flags, real_planes, scalars)))


def present(*tensors: Tensor | None) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor is not None]


def _bytes_for(bits: int) -> int:
    """Each part of a packed position fills whole 64-bit words."""
    return (bits + 63) // 64 * 8


def unpack(packed: bytearray, geometry: Geometry, device: torch.device) -> tuple[Inputs, Tensor]:
    """The inputs, and the mask of legal actions `[batch, actions]`.

    A position is its bit planes, its flags, its real planes and scalars as 16-bit floats, and then that mask.
    """
    plane_bytes = _bytes_for(geometry.squares)
    on_board = geometry.real_planes * geometry.squares
    reals = on_board + geometry.scalars
    sizes = [
        geometry.planes * plane_bytes,
        _bytes_for(geometry.flags),
        _bytes_for(16 * reals),
        _bytes_for(geometry.actions),
    ]
    rows = np.frombuffer(packed, np.uint8).reshape(-1, sum(sizes))
    plane_part, flag_part, real_part, legal_part = np.split(rows, np.cumsum(sizes[:-1]), axis=1)
    numbers = np.ascontiguousarray(real_part).view("<f2")
    board = (len(rows), -1, geometry.rows, geometry.cols)

    def bits(part: NDArray[np.uint8], count: int) -> NDArray[np.uint8]:
        return np.unpackbits(part, axis=-1, count=count, bitorder="little")

    def tensor(array: NDArray[Any]) -> Tensor:
        # They become floats only on the device, so that fewer bytes are copied there.
        return torch.from_numpy(array).to(device).float()

    inputs = {}
    if geometry.planes:
        inputs["planes"] = tensor(bits(plane_part.reshape(len(rows), -1, plane_bytes), geometry.squares).reshape(board))
    if geometry.flags:
        inputs["flags"] = tensor(bits(flag_part, geometry.flags))
    if geometry.real_planes:
        inputs["real_planes"] = tensor(numbers[:, :on_board].reshape(board))
    if geometry.scalars:
        inputs["scalars"] = tensor(numbers[:, on_board:reals])
    legal = torch.from_numpy(bits(legal_part, geometry.actions).view(bool)).to(device)
    return Inputs(**inputs), legal
