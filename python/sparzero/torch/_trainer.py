"""Training steps on torch. The native optimizer draws the batches, and sets the learning rate."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from sparzero.torch import _inputs, _modules
from sparzero.torch._built_in import BuiltIn, win_minus_loss
from sparzero.torch._shape import Shape
from sparzero.torch._update import Update


class Trainer:
    """The methods are those of `TorchTrainer`, in the crate `spar-interpreter`."""

    def __init__(self, shape: Shape, plan: dict[str, Any], vectors: list[Tensor]) -> None:
        self._geometry = shape.geometry
        self._heads = plan["heads"]
        self._is_bf16 = plan["is_bf16"]
        self._update = Update(plan, vectors)
        self._device = self._update.weights.device
        self._gradient = torch.zeros_like(self._update.weights)
        self._module = _modules.tie(_modules.build(shape), shape, self._update.weights, self._gradient).train()
        self._ema_module = _modules.tie(_modules.build(shape), shape, self._update.ema).eval()
        self._buffers = _buffer_views(self._module, shape)

    def step(
        self, packed: bytearray, targets: list[bytearray], number: int, rate: float, ema_share: float, threads: int
    ) -> tuple[float, list[float]]:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        update = self._update
        # The forward pass moves batch norm's statistics, which a step that is skipped must leave as they were.
        frozen = update.weights[update.frozen_places]
        self._gradient.zero_()
        total, losses = self._losses(self._module, packed, targets)
        total.backward()
        with torch.no_grad():
            self._tie_replaced_buffers()
            norm = update.apply(self._gradient, number, rate, ema_share)
            if not math.isfinite(norm):
                update.weights[update.frozen_places] = frozen
        return norm, losses.tolist()

    def _tie_replaced_buffers(self) -> None:
        """A module may assign a new tensor to a buffer, where batch norm changes its own in place."""
        for name, view in self._buffers.items():
            buffer = self._module.get_buffer(name)
            if buffer.data_ptr() != view.data_ptr():
                view.copy_(buffer)
                buffer.data = view

    def validate(self, packed: bytearray, targets: list[bytearray]) -> list[float]:
        with torch.no_grad():
            _, losses = self._losses(self._ema_module, packed, targets)
        return losses.tolist()

    def vectors(self) -> list[NDArray[np.float32]]:
        update = self._update
        return [
            vector.cpu().numpy() for vector in (update.weights, update.ema, update.first_moment, update.second_moment)
        ]

    def _losses(self, module: nn.Module, packed: bytearray, targets: list[bytearray]) -> tuple[Tensor, Tensor]:
        """The weighted sum to differentiate, and the loss that is reported for each head."""
        inputs, legal = _inputs.unpack(packed, self._geometry, self._device)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._is_bf16):
            outputs = self._outputs(module, inputs)
        total = torch.zeros((), device=self._device)
        reported = []
        for head, raw_target in zip(self._heads, targets, strict=True):
            if not head["is_computed"]:
                reported.append(torch.zeros_like(total))
                continue
            output = outputs[head["name"]].float()
            target = torch.frombuffer(raw_target, dtype=torch.float32).view(len(output), -1).to(self._device)
            if head["name"] == "policy":
                loss = figure = _cross_entropy(output.masked_fill(~legal, -1e9), _by_action(target, legal))
            elif head["loss"] == "softmax":
                loss = figure = _cross_entropy(output, target)
            elif not isinstance(module, BuiltIn):
                # A user's module has applied its own tanh. Halving gives the cross-entropy's derivative near zero.
                figure = functional.mse_loss(output, win_minus_loss(target) if head["loss"] == "wdl" else target)
                loss = figure / 2
            elif head["loss"] == "wdl":
                loss = _cross_entropy(output, target)
                figure = functional.mse_loss(win_minus_loss(output.softmax(dim=1)), win_minus_loss(target))
            else:
                loss = _tanh_cross_entropy(output, target)
                figure = functional.mse_loss(output.tanh(), target)
            total = total + head["weight"] * loss
            reported.append(figure.detach())
        return total, torch.stack(reported)

    def _outputs(self, module: nn.Module, inputs: _inputs.Inputs) -> dict[str, Tensor]:
        if isinstance(module, BuiltIn):
            computed = (head["name"] for head in self._heads if head["is_computed"])
            return module.heads(inputs, tuple(name for name in computed if name not in ("policy", "value")))
        logits, values = _modules.policy_and_value(module, inputs, self._geometry)
        return {"policy": logits, "value": values}


def _buffer_views(module: nn.Module, shape: Shape) -> dict[str, Tensor]:
    stored = {name for name, _ in shape.tensors}
    return {name: buffer.data for name, buffer in module.named_buffers() if name in stored}


def _by_action(by_rank: Tensor, legal: Tensor) -> Tensor:
    """Spreads a number for each legal action, in ascending order, over the mask `[batch, actions]`."""
    ranks = (legal.cumsum(dim=1) - 1).clamp(min=0)
    return by_rank.gather(1, ranks) * legal


def _cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """A sample without a target has one of zeros, and so no loss."""
    return -(target * logits.log_softmax(dim=1)).sum(dim=1).mean()


def _tanh_cross_entropy(output: Tensor, target: Tensor) -> Tensor:
    """`ln(e^z + e^-z) - t z`, whose derivative is the plain error `tanh(z) - t`."""
    return (torch.logaddexp(output, -output) - target * output).mean()
