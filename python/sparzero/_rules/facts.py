"""Works out a game's encoding and its default settings, from its declaration and some random games."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparzero import _settings
from sparzero._rules import symmetry
from sparzero._rules.declaration import Declaration
from sparzero._rules.sampling import Sample
from sparzero.errors import SparError

# A trained player is expected to score about this many times as much as a random one.
_SKILL_FACTOR = 8


@dataclass(frozen=True)
class Facts:
    """What the native code is told. `src/game/facts.rs` describes each field."""

    name: str
    geometry: dict[str, Any]
    max_moves: int
    has_chance: bool
    observation_shape: tuple[int, ...]
    is_open_spiel: bool
    symmetries: list[int]
    action_images: list[list[int]]
    defaults: str
    timeout: float


def infer(game: Declaration, sample: Sample) -> Facts:
    geometry = _inputs(game, sample)
    rows, cols = geometry["rows"], geometry["cols"]
    action_planes = _action_planes(game, rows * cols)
    geometry |= {
        "action_planes": action_planes,
        "extra_actions": game.num_actions - action_planes * rows * cols,
        "players": game.num_players,
        "returns": _return_range(game, sample),
        "has_points": game.has_points,
    }
    symmetries = symmetry.indices(game, rows, cols)
    return Facts(
        name=game.name,
        geometry=geometry,
        max_moves=game.max_moves,
        has_chance=game.has_chance,
        observation_shape=sample.observation_shape,
        is_open_spiel=game.is_open_spiel,
        symmetries=symmetries,
        action_images=[symmetry.action_images(game, index, rows, cols, action_planes) for index in symmetries],
        defaults=_defaults(game, action_planes),
        timeout=game.timeout,
    )


def _inputs(game: Declaration, sample: Sample) -> dict[str, Any]:
    """Inputs that are only ever 0 or 1 are kept as bits, which are smaller and run on faster kernels."""
    observations = (view.observation for view in sample.views() if view.observation is not None)
    is_bits = not game.real_observation and all(((array == 0) | (array == 1)).all() for array in observations)
    shape = game.board or sample.observation_shape
    inputs = {"rows": 0, "cols": 0, "planes": 0, "real_planes": 0, "flags": 0, "scalars": 0}
    if len(shape) == 1:
        inputs["flags" if is_bits else "scalars"] = shape[0]
    else:
        inputs["rows"], inputs["cols"] = shape[-2:]
        inputs["planes" if is_bits else "real_planes"] = math.prod(shape[:-2])
    if game.is_open_spiel:
        inputs["flags"] += game.num_players
    return inputs


def _action_planes(game: Declaration, squares: int) -> int:
    if game.action_planes is None:
        # An action for each square, and perhaps a pass.
        return int(squares > 0 and game.num_actions - squares in (0, 1))
    most = game.num_actions // squares if squares else 0
    if not isinstance(game.action_planes, int) or not 0 <= game.action_planes <= most:
        raise SparError(f"{game.name}: with {squares} squares and its actions, action_planes must be 0 to {most}")
    return game.action_planes


def _return_range(game: Declaration, sample: Sample) -> str | dict[str, Any]:
    """A `ReturnRange` as JSON."""
    returns = sample.final_returns()
    is_balanced = np.allclose(returns.sum(axis=1), 0, atol=1e-5) if game.zero_sum is None else game.zero_sum
    is_zero_sum = game.num_players == 2 and is_balanced
    are_results = np.isin(returns, (-1, 0, 1)).all()
    bounds = game.bounds
    # The scores of a player who is alone, or who earns points, may rise far above those of random games.
    if bounds is None and game.num_players > 1 and not game.has_points and np.abs(returns).max() <= 1:
        bounds = (0.0 if returns.min() >= 0 and returns.max() > 0 else -1.0, 1.0)
    if bounds is None:
        typical = _SKILL_FACTOR * np.abs(returns).mean() or 1.0
        return {"unbounded": {"scale": 2.0 ** round(math.log2(typical))}}
    low, high = bounds
    # A class states bounds to allow for returns that random games do not show. OpenSpiel always states them.
    may_be_results = game.bounds is None or game.is_open_spiel
    if is_zero_sum and bounds == (-1, 1) and are_results and may_be_results and not game.has_points:
        return "win_draw_loss"
    if is_zero_sum:
        return {"zero_sum": {"max": max(-low, high)}}
    return {"bounded": {"min": low, "max": high}}


def _defaults(game: Declaration, action_planes: int) -> str:
    settings: dict[str, Any] = {}
    if game.methods.owner is None:
        settings["training.ownership_weight"] = 0.0
    # A ResNet gives the logits of actions that belong to no square from a small layer, after averaging over the board.
    if not action_planes:
        settings["network.architecture"] = "mlp"
    settings |= _settings.flatten(game.defaults)
    return "\n".join(["[all]", *_settings.assignments(settings)])
