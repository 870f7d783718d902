"""The sizes of a game and of a network, as the native code describes them."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Spec:
    """The sizes that a network needs to know of its game."""

    observation_shape: tuple[int, ...]
    """`(inputs,)` or `(planes, rows, cols)`."""
    num_actions: int
    num_values: int
    """1 in a zero-sum game for two: the value for the player to move. Otherwise one for each, that player's first."""


@dataclass(frozen=True)
class Geometry:
    rows: int
    cols: int
    planes: int
    flags: int
    real_planes: int
    scalars: int
    action_planes: int
    extra_actions: int
    values: int
    is_sparse: bool
    has_wdl: bool
    has_margin: bool

    @property
    def value_logits(self) -> int:
        return 3 if self.has_wdl else self.values

    @property
    def reply_planes(self) -> int:
        return 0 if self.is_sparse else self.action_planes

    @property
    def squares(self) -> int:
        return self.rows * self.cols

    @property
    def actions(self) -> int:
        return self.action_planes * self.squares + self.extra_actions

    @property
    def spec(self) -> Spec:
        inputs = self.planes + self.real_planes + self.flags + self.scalars
        return Spec((inputs, self.rows, self.cols) if self.rows else (inputs,), self.actions, self.values)


@dataclass(frozen=True)
class Shape:
    architecture: str
    geometry: Geometry
    blocks: int
    channels: int
    value_units: int
    # The name of a user's module.
    module: str | None
    # The name and the dimensions of each tensor, in the order of the flat vector.
    tensors: list[tuple[str, list[int]]]

    @staticmethod
    def parse(text: str) -> "Shape":
        fields = json.loads(text)
        fields["geometry"] = Geometry(**fields["geometry"])
        fields["tensors"] = [tuple(tensor) for tensor in fields["tensors"]]
        return Shape(**fields)
