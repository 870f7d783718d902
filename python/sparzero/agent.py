"""A trained model that chooses moves."""

import importlib
import operator
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparzero import _games, _native, _networks
from sparzero._code import remembered, source
from sparzero.errors import SparError

_MAX_SIMULATIONS = 2_000_000


@dataclass(frozen=True)
class Analysis:
    """What a search has found out about a position. Each dict has the legal actions as its keys, best first.

    In Go it leaves out those that are never useful, such as an early pass.
    """

    action: int
    """The move to play."""
    returns: list[float]
    """Each player's expected final return, in the game's own units."""
    policy: dict[int, float]
    """Each action's share of the search's visits. With no simulations, it is the network's own probability."""
    priors: dict[int, float]
    """The network's probability for each action."""
    values: dict[int, float]
    """The mean value in -1..1 for the player to move, of each action that was visited."""


class Agent:
    """A model with a search. `load` and `Run.agent` make one.

    A *position* is an instance of the game's class, a `pyspiel.State`, or a list of the moves from the start, by
    number or by name. It is never changed.
    """

    sims: int
    """The search's simulations for each move. With 0, the network alone chooses."""

    def __init__(self, model: _native.Model, game: _games.AnyGame, sims: int, name: str) -> None:
        self._model = model
        self._game = game
        self._engine = _native.Engine(game.rules, model)
        self.sims = _checked_simulations(sims)
        self.name = name

    def __repr__(self) -> str:
        return f"<Agent {self.name} for {self._game.rules.name}, {self.sims} simulations>"

    def new_game(self) -> Any:
        """The starting position. For a built-in game, it has the methods of `Game` but for `observation`."""
        return user_position(self._game, self._game.rules.start())

    def act(self, position: Any) -> int:
        """The action to play where a player is to move."""
        native = self._native_position(position)
        actions = native.legal_actions()
        if len(actions) == 1 and native.current_player() >= 0:
            return actions[0]
        return self.analyze(native).action

    def analyze(self, position: Any, sims: int | None = None) -> Analysis:
        """Searches a position in which a player is to move, by default with the agent's own simulations."""
        simulations = _checked_simulations(self.sims if sims is None else sims)
        action, returns, moves = self._engine.search(self._native_position(position), simulations)
        priors = {move: prior for move, _, prior, _ in moves}
        visits = {move: count for move, count, _, _ in moves}
        total = sum(visits.values())
        # Where a built-in game's solver has chosen, there was no search.
        policy = {move: count / total for move, count in visits.items()} if total else priors or {action: 1.0}
        values = {move: value for move, _, _, value in moves if value is not None}
        return Analysis(action, returns, policy, priors, values)

    def as_bot(self) -> Any:
        """The agent as a `pyspiel.Bot`, which can take any seat of its OpenSpiel game."""
        if self._game.python is None or not self._game.python.declaration.is_open_spiel:
            raise SparError(f"{self._game.rules.name} is not one of OpenSpiel's games")
        return importlib.import_module("sparzero._bot").AgentBot(self)

    def module(self) -> Any:
        """A copy of the network as a `torch.nn.Module` in evaluation mode. See `sparzero.torch`."""
        _networks.require_torch()
        return importlib.import_module("sparzero.torch._host").module_of(self._model)

    def _native_position(self, position: Any) -> _native.Position:
        rules = self._game.rules
        if isinstance(position, _native.Position):
            if position.game != rules.name:
                raise SparError(f"the position is one of {position.game}, and the agent plays {rules.name}")
            return position
        if type(position) in (list, tuple):
            native = rules.start()
            for move in position:
                native.apply_action(native.string_to_action(move) if isinstance(move, str) else move)
            return native
        if self._game.python is None:
            raise SparError(f"a position of {rules.name} comes from new_game(), or is a list of moves")
        return rules.position_of(self._game.python.declaration.to_object(position))


def user_position(game: _games.AnyGame, position: _native.Position) -> Any:
    """A position in the form in which users hold it, which they may change."""
    return position.call(game.python.declaration.from_object) if game.python else position


def _checked_simulations(sims: int) -> int:
    if not 0 <= operator.index(sims) <= _MAX_SIMULATIONS:
        raise SparError(f"sims must be from 0 to {_MAX_SIMULATIONS:,}, and is {sims}")
    return operator.index(sims)


def load(
    model: str | os.PathLike[str],
    *,
    game: _games.GameLike | None = None,
    options: Mapping[str, Any] | None = None,
    network: _networks.NetworkLike | None = None,
    sims: int = 100,
) -> Agent:
    """Loads a run's champion, its generation N as "DIR@N", or a model file.

    A run's directory remembers where the code of its game and its network is, and loading it runs that code. A model
    file holds no code, so with one, give any `game` and `network` that are written in Python.
    """
    source.stop_if_loading()
    read = _native.Model(Path(model))
    folders = [read.run / remembered.FOLDER] if read.run else []
    if read.module:
        candidates = _networks.remembered_sources(read.module, folders) if network is None else [network]
        if not candidates:
            raise _networks.unknown(read.module)
        read = read.with_module_name(_networks.add_for_model(candidates[0], read.module))
    found = _game_of(read.game, folders) if game is None else _games.resolve(game, options)
    if found.python:
        for folder in folders:
            _games.expect_unchanged(found.python, found.python.name, folder)
    return Agent(read, found, sims, os.fspath(model))


def _game_of(name: str, folders: list[Path]) -> _games.AnyGame:
    if not _games.is_in_python(name):
        return _games.AnyGame(_native.Rules.built_in(name), None)
    loaded, _ = _games.by_name(name, folders)
    return _games.AnyGame(loaded.rules, loaded)
