"""What a game says of itself, in one form for every kind of game."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Methods:
    """The functions that the native code calls. Each but `start` takes a position's object first.

    That object is the user's instance, OpenSpiel's state, or the bytes of a batched game's row.
    """

    start: Callable[[], Any]
    clone: Callable[[Any], Any]
    observation: Callable[[Any], Any]
    text: Callable[[Any], str]
    # Given the legal actions, a name for each. With none, they keep their default names.
    action_names: Callable[[Any, list[int]], list[str]] | None = None
    afterstate_player: Callable[[Any], Any] | None = None
    owner: Callable[[Any, int], Any] | None = None
    adjudicate: Callable[[Any], Any] | None = None
    heuristic: Callable[[Any], Any] | None = None
    # Only a batched game has this: see `batched.Batches.advance`.
    advance: Callable[[bytes, list[int] | None], Any] | None = None


def _unchanged(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Declaration:
    """Most fields mean what the attributes of `sparzero.Game` do."""

    name: str
    methods: Methods
    num_players: int
    num_actions: int
    max_moves: int
    has_chance: bool
    has_points: bool = False
    bounds: tuple[float, float] | None = None
    zero_sum: bool | None = None
    real_observation: bool = False
    action_planes: int | None = None
    symmetries: Sequence[str] = ()
    transform_action: Callable[[int, str], int] | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    timeout: float = 20.0
    # OpenSpiel's observations are flat lists that do not say who is to move, and their numbers have any size.
    is_open_spiel: bool = False
    # The `[planes, rows, cols]` that a flat observation stands for.
    board: tuple[int, int, int] | None = None
    # From a position as the user holds it to its object, and back to a copy that the user may change.
    to_object: Callable[[Any], Any] = _unchanged
    from_object: Callable[[Any], Any] = _unchanged
