"""spar's built-in networks as modules. Their tensors have the names that they have in a model file."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparzero.torch._inputs import Inputs, present
from sparzero.torch._shape import Shape


class _SparseLinear(nn.Module):
    """A linear layer whose weight has a row for each input."""

    def __init__(self, inputs: int, outputs: int, has_bias: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(outputs)) if has_bias else None

    def forward(self, vector: Tensor) -> Tensor:
        return functional.linear(vector, self.weight.t(), self.bias)


def _head(inputs: int, outputs: int) -> nn.Linear | None:
    return nn.Linear(inputs, outputs) if outputs else None


def win_minus_loss(wdl: Tensor) -> Tensor:
    """From the probabilities of a win, a draw and a loss, `[batch, 3]`, to the value, `[batch, 1]`."""
    return wdl[:, :1] - wdl[:, 2:]


class BuiltIn(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.geometry = shape.geometry

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """The logits `[batch, actions]`, and the values in -1..1 `[batch, values]`."""
        outputs = self.heads(Inputs.of_observation(observation, self.geometry), ())
        logits = outputs["value"]
        return outputs["policy"], win_minus_loss(logits.softmax(dim=1)) if self.geometry.has_wdl else logits.tanh()

    def heads(self, inputs: Inputs, auxiliary: tuple[str, ...]) -> dict[str, Tensor]:
        """The outputs of the policy, the value and these auxiliary heads, before any softmax or tanh."""
        raise NotImplementedError


class _ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1)
        self.pool = nn.Linear(channels, channels, bias=False)

    def forward(self, trunk: Tensor) -> Tensor:
        pooled_bias = self.pool(trunk.mean(dim=(2, 3)))[:, :, None, None]
        branch = torch.relu(self.conv1(trunk) + pooled_bias)
        return torch.relu(self.conv2(branch) + trunk)


class ResNet(BuiltIn):
    """A residual tower of convolutions without normalisation, with global pooling in every block."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        geometry, channels = shape.geometry, shape.channels
        vector_inputs = geometry.flags + geometry.scalars
        self.stem = nn.Conv2d(geometry.planes + geometry.real_planes + 1, channels, 3, padding=1)
        self.vector_stem = _SparseLinear(vector_inputs, channels, has_bias=False) if vector_inputs else None
        self.squares = nn.Embedding(geometry.squares, channels)
        self.blocks = nn.Sequential(*(_ResidualBlock(channels) for _ in range(shape.blocks)))
        self.policy = _head(channels, geometry.action_planes)
        self.ownership = _head(channels, 1)
        self.reply = _head(channels, geometry.reply_planes)
        self.hidden = nn.Linear(channels, shape.value_units)
        # After the values, it gives the logits of the actions that belong to no square.
        self.value = nn.Linear(shape.value_units, geometry.value_logits + geometry.extra_actions)
        self.margin = _head(shape.value_units, int(geometry.has_margin))

    def heads(self, inputs: Inputs, auxiliary: tuple[str, ...]) -> dict[str, Tensor]:
        geometry = self.geometry
        some_input = present(*inputs)[0]
        # A plane of ones shows where the board ends and the padding begins.
        ones = some_input.new_ones(some_input.shape[0], 1, geometry.rows, geometry.cols)
        stem = self.stem(torch.cat([*present(inputs.planes, inputs.real_planes), ones], dim=1))
        stem = stem + self.squares.weight.t().reshape(-1, geometry.rows, geometry.cols)
        if self.vector_stem is not None:
            stem = stem + self.vector_stem(torch.cat(present(inputs.flags, inputs.scalars), dim=1))[:, :, None, None]
        trunk = self.blocks(torch.relu(stem))

        def on_each_square(layer: nn.Linear) -> Tensor:
            return functional.conv2d(trunk, layer.weight[:, :, None, None], layer.bias).flatten(1)

        hidden = torch.relu(self.hidden(trunk.mean(dim=(2, 3))))
        values, extra_logits = self.value(hidden).split([geometry.value_logits, geometry.extra_actions], dim=1)
        board_logits = [] if self.policy is None else [on_each_square(self.policy)]
        outputs = {"policy": torch.cat([*board_logits, extra_logits], dim=1), "value": values}
        for name in auxiliary:
            layer = getattr(self, name)
            outputs[name] = layer(hidden) if name == "margin" else on_each_square(layer)
        return outputs


class _DenseBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.linear1 = nn.Linear(channels, channels)
        self.linear2 = nn.Linear(channels, channels)

    def forward(self, trunk: Tensor) -> Tensor:
        return torch.relu(self.linear2(torch.relu(self.linear1(trunk))) + trunk)


class Mlp(BuiltIn):
    """A residual tower of dense layers without normalisation, which reads all inputs as one vector."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        geometry, channels = shape.geometry, shape.channels
        inputs = (geometry.planes + geometry.real_planes) * geometry.squares + geometry.flags + geometry.scalars
        self.vector_stem = _SparseLinear(inputs, channels, has_bias=True)
        self.blocks = nn.Sequential(*(_DenseBlock(channels) for _ in range(shape.blocks)))
        self.policy = nn.Linear(channels, geometry.actions)
        self.ownership = _head(channels, geometry.squares)
        self.reply = _head(channels, geometry.reply_planes * geometry.squares)
        self.hidden = nn.Linear(channels, shape.value_units)
        self.value = nn.Linear(shape.value_units, geometry.value_logits)
        self.margin = _head(channels, int(geometry.has_margin))

    def heads(self, inputs: Inputs, auxiliary: tuple[str, ...]) -> dict[str, Tensor]:
        vector = torch.cat([part.flatten(1) for part in present(*inputs)], dim=1)
        trunk = self.blocks(torch.relu(self.vector_stem(vector)))
        outputs = {"policy": self.policy(trunk), "value": self.value(torch.relu(self.hidden(trunk)))}
        return outputs | {name: getattr(self, name)(trunk) for name in auxiliary}
