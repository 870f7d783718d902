"""Seeded random games. They show what a game does not declare, and whether its rules have changed."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparzero import _native
from sparzero._rules.declaration import Declaration
from sparzero.errors import SparError
from sparzero.game import CHANCE

# A model's encoding follows from these games. Changing how they are drawn would make every stored run unusable.
_MOST_GAMES = 64
_LEAST_GAMES = 2
_ENOUGH_POSITIONS = 2000


class View(NamedTuple):
    """All that spar sees of a position."""

    player: int
    actions: list[int]
    # One for each of `actions`, on chance's turn.
    probabilities: list[float]
    returns: list[float]
    # None unless a player is to move.
    observation: NDArray[np.float32] | None

    def difference(self, other: "View") -> str | None:
        """The first method whose answer differs."""
        if self.player != other.player:
            return "current_player() or is_terminal()"
        if self.actions != other.actions or self.probabilities != other.probabilities:
            return "chance_outcomes()" if self.player == CHANCE else "legal_actions()"
        if self.returns != other.returns:
            return "returns()"
        if self.observation is not None and other.observation is not None:
            return None if np.array_equal(self.observation, other.observation) else "observation()"
        return None


class Viewer:
    """Reads positions of one game, and checks that their observations all have one shape."""

    def __init__(self, observation: Callable[[Any], Any]) -> None:
        self._observation = observation
        self.shape: tuple[int, ...] | None = None

    def view(self, position: _native.Position, with_observation: bool = True) -> View:
        player = position.current_player()
        is_observed = with_observation and (player >= 0 or position.afterstate_player() is not None)
        return View(
            player=player,
            actions=position.legal_actions(),
            probabilities=[probability for _, probability in position.chance_outcomes()],
            returns=position.returns(),
            observation=position.call(self._observe) if is_observed else None,
        )

    def _observe(self, state: Any) -> NDArray[np.float32]:
        given = self._observation(state)
        try:
            array = np.array(given, np.float32)
        except (TypeError, ValueError):
            array = np.empty(0, np.float32)
        if array.ndim not in (1, 2, 3) or not array.size:
            raise SparError(f"observation() must give numbers as [n] or [planes, rows, cols], and gives {given!r:.200}")
        if not (np.abs(array) <= np.finfo(np.float16).max).all():
            raise SparError("observation() holds a number that is not finite, or is beyond ±65,504")
        self.shape = self.shape or array.shape
        if array.shape != self.shape:
            raise SparError(
                f"observation() changes its shape from {list(self.shape)} to {list(array.shape)}; "
                "it must be the same in every position"
            )
        return array


@dataclass(frozen=True)
class Sample:
    # Each game's positions, with the move that was made in each. The last has none.
    games: list[list[tuple[View, int | None]]]
    observation_shape: tuple[int, ...]

    def views(self) -> list[View]:
        return [view for game in self.games for view, _ in game]

    def final_returns(self) -> NDArray[np.float64]:
        """`[games, players]`"""
        return np.array([game[-1][0].returns for game in self.games])


def provisional_rules(game: Declaration) -> _native.Rules:
    """Rules that can play the game and check its answers, before its encoding is known."""
    geometry = {
        "rows": 0,
        "cols": 0,
        "planes": 0,
        "scalars": 1,
        "action_planes": 0,
        "extra_actions": game.num_actions,
        "revision": 1,
        "players": game.num_players,
        "returns": {"unbounded": {"scale": 1}},
        "has_points": game.has_points,
    }
    facts = {
        "name": game.name,
        "geometry": geometry,
        "max_moves": game.max_moves,
        "has_chance": game.has_chance,
        "timeout": game.timeout,
    }
    return _native.Rules(json.dumps(facts), game.methods)


def random_action(view: View, rng: random.Random) -> int:
    """It draws only with `random()`, whose numbers Python promises not to change."""
    quantile = rng.random()
    if not view.probabilities:
        return view.actions[int(quantile * len(view.actions))]
    for outcome, probability in zip(view.actions, view.probabilities, strict=True):
        quantile -= probability
        if quantile < 0:
            return outcome
    return view.actions[-1]


def draw(game: Declaration) -> Sample:
    rules = provisional_rules(game)
    viewer = Viewer(game.methods.observation)
    rng = random.Random(0)
    games: list[list[tuple[View, int | None]]] = []
    positions = 0
    while len(games) < _LEAST_GAMES or (len(games) < _MOST_GAMES and positions < _ENOUGH_POSITIONS):
        position = rules.start()
        view = viewer.view(position)
        if games and (method := view.difference(games[0][0][0])):
            position.fail(
                f"two games start differently, in {method}. Make any luck a turn of chance's, and keep the state "
                "in attributes that __init__ sets, not in the class or in globals"
            )
        steps: list[tuple[View, int | None]] = []
        while view.actions:
            action = random_action(view, rng)
            steps.append((view, action))
            position.apply_action(action)
            view = viewer.view(position, with_observation=len(steps) < _ENOUGH_POSITIONS)
        games.append([*steps, (view, None)])
        positions += len(steps)
    if viewer.shape is None:
        raise SparError(f"{game.name}: no player ever gets to move")
    return Sample(games, viewer.shape)
