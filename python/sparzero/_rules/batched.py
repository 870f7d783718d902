"""Between a `BatchedGame`'s arrays and the native code, which keeps each position as the bytes of one row."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sparzero._rules.declaration import Methods
from sparzero.errors import SparError


class Answer(NamedTuple):
    """All that the search asks of some positions. Each array has a row for each."""

    rows: bytes
    is_terminal: NDArray[np.uint8]
    players: NDArray[np.int64]
    legal: NDArray[np.uint8]
    probabilities: NDArray[np.float32]
    returns: NDArray[np.float32]
    observations: NDArray[np.float32]


class Batches:
    def __init__(self, make: Callable[[int], Any]) -> None:
        self._make = make
        two, three = make(2), make(3)
        fields = [
            (name, array.dtype, array.shape[1:])
            for name, array in vars(three).items()
            if _has_equal_rows(array, 3) and _has_equal_rows(getattr(two, name, None), 2)
        ]
        if not fields:
            raise SparError(f"{type(two).__name__}.__init__(n) must make arrays of numbers that have n equal rows")
        self._names = [name for name, _, _ in fields]
        self._row = np.dtype(fields)
        self._observation_shape: tuple[int, ...] | None = None

    def methods(self, of_one: Methods) -> Methods:
        """The methods on rows, given those on a batch of one."""

        def on_row(method: Callable[..., Any] | None) -> Any:
            return method and functools.partial(self._call, method)

        return Methods(
            start=lambda: self._pack(self._make(1), 1),
            clone=bytes,
            observation=lambda row: np.asarray(self.unpack(row).observation())[0],
            text=on_row(of_one.text),
            action_names=on_row(of_one.action_names),
            afterstate_player=None,
            owner=on_row(of_one.owner),
            adjudicate=on_row(of_one.adjudicate),
            heuristic=on_row(of_one.heuristic),
            advance=self.advance,
        )

    def _call(self, method: Callable[..., Any], row: bytes, *arguments: Any) -> Any:
        return method(self.unpack(row), *arguments)

    def unpack(self, rows: bytes) -> Any:
        table = np.frombuffer(rows, self._row)
        batch = self._make(len(table))
        for name in self._names:
            setattr(batch, name, table[name].copy())
        return batch

    def pack_one(self, batch: Any) -> bytes:
        if not all(np.shape(getattr(batch, name, ()))[:1] == (1,) for name in self._names):
            raise SparError("a position of a batched game is a batch of one, or a list of moves")
        return self._pack(batch, 1)

    def _pack(self, batch: Any, count: int) -> bytes:
        table = np.empty(count, self._row)
        for name in self._names:
            table[name] = getattr(batch, name)
        return table.tobytes()

    def advance(self, rows: bytes, actions: list[int] | None) -> Answer:
        """Plays an action in each position, if any are given, and describes the positions that result."""
        batch = self.unpack(rows)
        count = len(rows) // self._row.itemsize
        if actions is not None:
            batch.apply_action(np.array(actions))

        def ask(method: str, dtype: DTypeLike, row_shape: tuple[int, ...] | None) -> NDArray[Any]:
            array = np.ascontiguousarray(getattr(batch, method)(), dtype)
            expected = (count, *(array.shape[1:] if row_shape is None else row_shape))
            if array.shape != expected:
                raise SparError(f"{method}() must have the shape {list(expected)}, and has {list(array.shape)}")
            return array

        observations = ask("observation", np.float32, self._observation_shape)
        self._observation_shape = observations.shape[1:]
        has_chance = hasattr(batch, "chance_outcomes")
        return Answer(
            rows=self._pack(batch, count),
            is_terminal=ask("is_terminal", bool, ()).view(np.uint8),
            players=ask("current_player", np.int64, ()),
            legal=ask("legal_actions", bool, (batch.num_actions,)).view(np.uint8),
            probabilities=ask("chance_outcomes", np.float32, None) if has_chance else np.zeros(count, np.float32),
            returns=ask("returns", np.float32, (batch.num_players,)),
            observations=observations,
        )


def _has_equal_rows(array: Any, count: int) -> bool:
    """Whether it could be a part of the state of that many starting positions. An `arange(n)` could not."""
    if not isinstance(array, np.ndarray) or array.shape[:1] != (count,) or array.dtype.hasobject or not array.size:
        return False
    return all(row.tobytes() == array[0].tobytes() for row in array)
