"""The weight update on flat vectors: Muon for a built-in network's hidden matrices, and AdamW for all else.

`optimizer/src/step/update_rule.rs` defines it, and supplies every constant through the plan.
"""

import math
from typing import Any

import torch
from torch import Tensor


class Update:
    def __init__(self, plan: dict[str, Any], vectors: list[Tensor]) -> None:
        self._plan = plan
        self.weights, self.ema, self.first_moment, self.second_moment = vectors
        device = self.weights.device
        self._is_trained = torch.zeros_like(self.weights)
        self._weight_decay = torch.zeros_like(self.weights)
        # Matrices of one size are orthogonalized together.
        indices: dict[tuple[int, int, float], list[Tensor]] = {}
        for parameter in plan["parameters"]:
            start, end = parameter["start"], parameter["end"]
            if parameter["is_frozen"]:
                continue
            self._is_trained[start:end] = 1
            self._weight_decay[start:end] = parameter["weight_decay"]
            if parameter["muon"]:
                rows, scale = parameter["muon"]
                indices.setdefault((rows, end - start, scale), []).append(torch.arange(start, end).view(rows, -1))
        # Each is the places `[matrices, rows, columns]` in the flat vector, and the scale of their step.
        self._muon_groups = [(torch.stack(places).to(device), scale) for (_, _, scale), places in indices.items()]
        self.frozen_places = (self._is_trained == 0).nonzero().flatten()

    def apply(self, gradient: Tensor, number: int, rate: float, ema_share: float) -> float:
        """Takes one step, and returns the gradient's norm before clipping. If that is not finite, nothing changes."""
        gradient = gradient * self._is_trained
        norm = float(gradient.norm())
        if not math.isfinite(norm):
            return norm
        gradient *= min(1.0, self._plan["max_gradient_norm"] / max(norm, 1e-30))

        beta1, beta2 = self._plan["betas"]
        self.first_moment.lerp_(gradient, 1 - beta1)
        self.second_moment.lerp_(gradient.square(), 1 - beta2)
        corrected_first = self.first_moment / (1 - beta1**number)
        corrected_second = self.second_moment / (1 - beta2**number)
        direction = corrected_first / (corrected_second.sqrt() + self._plan["epsilon"])
        for places, scale in self._muon_groups:
            nesterov_momentum = gradient[places].lerp(self.first_moment[places], beta1)
            direction[places] = scale * self._orthogonalized(nesterov_momentum)

        direction.mul_(self._is_trained).addcmul_(self._weight_decay, self.weights)
        self.weights.sub_(direction, alpha=rate)
        self.ema.lerp_(self.weights, ema_share)
        return norm

    def _orthogonalized(self, matrices: Tensor) -> Tensor:
        """Newton-Schulz steps, which move every singular value of each matrix to about one."""
        a, b, c = self._plan["newton_schulz"]
        squared_norms = matrices.square().sum(dim=(1, 2), keepdim=True) + self._plan["norm_floor"]
        matrices = matrices * squared_norms.rsqrt()
        for _ in range(self._plan["newton_schulz_steps"]):
            gram = matrices @ matrices.mT
            matrices = a * matrices + (b * gram + c * gram @ gram) @ matrices
        return matrices
