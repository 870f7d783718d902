"""A run's directory: its status, its models, its games and its curves."""

import csv
import importlib
import io
import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparzero import _games, _native, _networks, _programs
from sparzero.agent import Agent, load
from sparzero.errors import SparError

_SAFETENSORS_TYPES = {"U8": "u1", "BOOL": "?", "F32": "<f4", "I64": "<i8"}


@dataclass(frozen=True)
class Status:
    """Where a run stands."""

    state: str
    """Such as "running", "finishing" or "finished"."""
    seconds: float
    """How long it has trained, over all of its starts."""
    seconds_left: float | None
    games: int
    steps: int
    generation: int
    """The newest generation of weights."""
    champion: int
    """The best generation so far, which `Run.agent` plays."""
    elo: float | None
    """The champion's rating above the random player, once that has been measured."""
    mean_return: float | None
    """In a game for one, the champion's mean return."""
    details: dict[str, Any] = field(repr=False)
    """All that `spar status --json` prints."""


class Curve(NamedTuple):
    """One figure over a run's life. The arrays have one entry for each measurement."""

    seconds: NDArray[np.float64]
    steps: NDArray[np.int64]
    values: NDArray[np.float64]


class Run:
    """A run, whether it has ended or is training in any process.

    The run remembers where its code is. Give `game` or `network` only if that has moved.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        game: _games.GameLike | None = None,
        options: Mapping[str, Any] | None = None,
        network: _networks.NetworkLike | None = None,
    ) -> None:
        self.path = Path(path).absolute()
        self._game = game
        self._options = options
        self._network = network

    def __repr__(self) -> str:
        return f"<Run {self.path}>"

    def status(self) -> Status:
        """Where the run stands now."""
        details = json.loads(_native.status(self.path))
        strength = details["strength"] or {}
        return Status(
            state=details["state"],
            seconds=details["seconds"],
            seconds_left=details["seconds_left"],
            games=details["games"],
            steps=details["step"],
            generation=details["generation"],
            champion=details["champion"],
            elo=(strength.get("elo") or {}).get("value"),
            mean_return=(strength.get("mean_return") or {}).get("value"),
            details=details,
        )

    def agent(self, sims: int = 100, *, generation: int | None = None) -> Agent:
        """The champion, or another generation, with this many simulations for each move."""
        model = self.path if generation is None else f"{self.path}@{generation}"
        return load(model, game=self._game, options=self._options, network=self._network, sims=sims)

    def games(self, positions: int = 100_000) -> dict[str, NDArray[Any]]:
        """The newest games that together have about this many positions, as arrays with a row for each position.

        The keys are those of `spar games arrays`: the inputs (`planes`, `real_planes`, `flags` or `scalars`), `legal`,
        the search's `policy` and `value`, the `result`, and the number of the `game`.
        """
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "games.safetensors")
            self._spar("games", "arrays", f"--positions={positions}", f"--output={file}")
            return _read_safetensors(bytearray(file.read_bytes()))

    def curves(self) -> dict[str, Curve]:
        """Every figure that the dashboard plots, by its name in `spar metrics`, such as "rating/elo"."""
        points: dict[str, list[tuple[float, int, float]]] = {}
        for row in csv.DictReader(io.StringIO(self._spar("metrics"))):
            point = (float(row["seconds"]), int(row["step"]), float(row["value"] or "nan"))
            points.setdefault(row["metric"], []).append(point)
        return {name: Curve(*map(np.array, zip(*sorted(rows), strict=True))) for name, rows in points.items()}

    def plot(self, axes: Any = None) -> Any:
        """Draws the champions' ratings over time with their 95% intervals, and returns Matplotlib's axes.

        In a game for one it draws their mean returns.
        """
        curves = self.curves()
        names, label = ("rating/elo", "rating/low", "rating/high"), "Elo above the random player"
        if "return/mean" in curves:
            names, label = ("return/mean", "return/low", "return/high"), "mean return"
        if names[0] not in curves:
            raise SparError(f"no champion of {self.path} has been rated yet; train it for longer")
        if axes is None:
            try:
                axes = importlib.import_module("matplotlib.pyplot").figure().add_subplot()
            except ImportError:
                raise SparError("a plot needs Matplotlib; run `pip install matplotlib`") from None
        middle, low, high = (curves[name] for name in names)
        minutes = middle.seconds / 60
        (line,) = axes.plot(minutes, middle.values, marker="o", label=self.path.name)
        axes.fill_between(minutes, low.values, high.values, color=line.get_color(), alpha=0.2)
        axes.set(xlabel="minutes of training", ylabel=label)
        return axes

    def _spar(self, *arguments: str) -> str:
        """What a `spar` command prints for this run."""
        command = [*_programs.command("spar"), *arguments, f"--run={self.path}"]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", env=_programs.environment())
        if result.returncode:
            raise SparError(result.stderr.strip().removeprefix("error: "))
        return result.stdout


def _read_safetensors(data: bytearray) -> dict[str, NDArray[Any]]:
    """The file is the length of a JSON header, that header, and the arrays' bytes."""
    start = 8 + int.from_bytes(data[:8], "little")
    body = memoryview(data)[start:]
    return {
        name: np.frombuffer(body[slice(*entry["data_offsets"])], _SAFETENSORS_TYPES[entry["dtype"]]).reshape(
            entry["shape"]
        )
        for name, entry in json.loads(data[8:start]).items()
    }
