"""Works out a game's encoding and its default settings, from its declaration and some random games."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparzero import _settings
from sparzero._rules import symmetry
from sparzero._rules.declaration import Declaration
from sparzero._rules.sampling import Sample
from sparzero.errors import SparError

# A trained player is expected to score about this many times as much as a random one.
_SKILL_FACTOR = 8
# In moves.
_LONG_GAME = 100


@dataclass(frozen=True)
class Facts:
    """What the native code is told. `src/game/facts.rs` describes each field."""

    name: str
    geometry: dict[str, Any]
    max_moves: int
    has_chance: bool
    observation_shape: tuple[int, ...]
    uniform_planes: list[int]
    is_open_spiel: bool
    symmetries: list[int]
    action_images: list[list[int]]
    defaults: str
    timeout: float


def infer(game: Declaration, sample: Sample) -> Facts:
    uniform_planes = _uniform_planes(game, sample)
    geometry = _inputs(game, sample, uniform_planes)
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
        uniform_planes=uniform_planes,
        is_open_spiel=game.is_open_spiel,
        symmetries=symmetries,
        action_images=[symmetry.action_images(game, index, rows, cols, action_planes) for index in symmetries],
        defaults=_defaults(game, geometry, sample),
        timeout=game.timeout,
    )


def _observations(game: Declaration, sample: Sample) -> Iterator[NDArray[np.float32]]:
    """Each as `[inputs]` or `[planes, rows, cols]`."""
    shape = game.board or sample.observation_shape
    for view in sample.views():
        if view.observation is not None:
            yield view.observation.reshape(shape if len(shape) == 1 else (-1, *shape[-2:]))


def _uniform_planes(game: Declaration, sample: Sample) -> list[int]:
    """The planes that OpenSpiel fills with one number, such as a count of walls. Each is cheaper as a scalar."""
    if game.board is None:
        return []
    is_uniform = np.ones(game.board[0], bool)
    is_used = np.zeros(game.board[0], bool)
    for planes in _observations(game, sample):
        is_uniform &= (planes == planes[:, :1, :1]).all(axis=(1, 2))
        is_used |= planes[:, 0, 0] != 0
    return np.flatnonzero(is_uniform & is_used).tolist()


def _inputs(game: Declaration, sample: Sample, uniform_planes: list[int]) -> dict[str, Any]:
    """Inputs that are only ever 0 or 1 are kept as bits, which are smaller and run on faster kernels."""
    is_bits = not game.real_observation
    for observation in _observations(game, sample):
        others = np.delete(observation, uniform_planes, axis=0) if uniform_planes else observation
        is_bits = is_bits and bool(((others == 0) | (others == 1)).all())
    inputs = {"rows": 0, "cols": 0, "planes": 0, "real_planes": 0, "flags": 0, "scalars": len(uniform_planes)}
    if others.ndim == 1:
        inputs["flags" if is_bits else "scalars"] = len(others)
    else:
        inputs["planes" if is_bits else "real_planes"], inputs["rows"], inputs["cols"] = others.shape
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
    # Points start at zero, whatever a whole game can earn.
    if game.has_points:
        low, high = min(low, 0.0), max(high, 0.0)
    # A class states bounds to allow for returns that random games do not show. OpenSpiel always states them.
    may_be_results = game.bounds is None or game.is_open_spiel
    if is_zero_sum and bounds == (-1, 1) and are_results and may_be_results and not game.has_points:
        return "win_draw_loss"
    if is_zero_sum:
        return {"zero_sum": {"max": max(-low, high)}}
    return {"bounded": {"min": low, "max": high}}


def _defaults(game: Declaration, geometry: dict[str, Any], sample: Sample) -> str:
    settings: dict[str, Any] = {}
    if game.methods.owner is None:
        settings["training.ownership_weight"] = 0.0
    # A ResNet gives the logits of actions that belong to no square from a small layer, after averaging over the board.
    # That will do for a few, such as columns.
    if not geometry["action_planes"] and game.num_actions > max(geometry["rows"], geometry["cols"]):
        settings["network.architecture"] = "mlp"
    own = _settings.flatten(game.defaults)
    on_cpu = {}
    # Nothing is learned from a game until it ends, so fewer long games are played at once.
    length = len(sample.views()) / len(sample.games)
    if length > _LONG_GAME and not game.methods.advance and "selfplay.games_per_thread" not in own:
        on_cpu["selfplay.games_per_thread"] = 16
    return "\n".join(["[all]", *_settings.assignments(settings | own), "[cpu]", *_settings.assignments(on_cpu)])
