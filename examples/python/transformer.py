"""A small transformer for any game on a board: `spar train --game connect4 --network transformer.py:Transformer`."""

import torch
from sparzero.torch import Spec
from torch import Tensor, nn


class Transformer(nn.Module):
    """Each square is a token."""

    def __init__(self, spec: Spec, width: int = 32, layers: int = 2) -> None:
        super().__init__()
        planes, rows, cols = spec.observation_shape
        # A token starts from its square's neighbourhood, which attention would take long to discover.
        self.embedding = nn.Sequential(nn.Conv2d(planes, width, 5, padding=2), nn.BatchNorm2d(width), nn.ReLU())
        self.positions = nn.Parameter(0.02 * torch.randn(rows * cols, width))
        layer = nn.TransformerEncoderLayer(width, 2, 2 * width, dropout=0.0, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, layers, nn.LayerNorm(width), enable_nested_tensor=False)
        self.policy = nn.Linear(rows * cols * width, spec.num_actions)
        self.value = nn.Linear(width, spec.num_values)

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self.embedding(observation).flatten(2).transpose(1, 2) + self.positions
        tokens = self.encoder(tokens)
        return self.policy(tokens.flatten(1)), torch.tanh(self.value(tokens.mean(dim=1)))
