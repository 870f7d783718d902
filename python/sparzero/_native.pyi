"""spar itself, compiled. Only the package calls it; `python/src` is its source."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar, final

_T = TypeVar("_T")

VERSION: str

def main(args: Sequence[str]) -> int:
    """Runs the program that the first argument names, and returns its exit status. The process must then end."""

def copy(instance: _T) -> _T:
    """A deep copy of an instance whose state is all in its `__dict__`."""

def status(run: os.PathLike[str]) -> str:
    """A run's status as JSON."""

def recalled_folders() -> list[Path]:
    """The folders in which the runs that this program has opened remember their code."""

def play_match(rules: Rules, players: Sequence[tuple[str, Any]], pairs: int, seed: int) -> str:
    """A match's report as JSON. Each named player is a model with its simulations, a baseline or a function."""

@final
class Rules:
    """A game that the search can play."""

    def __new__(cls, facts: str, methods: Any) -> Rules:
        """From the JSON of a `Facts`, and a `Methods`."""

    @staticmethod
    def built_in(name: str) -> Rules: ...
    @property
    def name(self) -> str: ...
    @property
    def num_players(self) -> int: ...
    def start(self) -> Position:
        """The start, on a new instance of the game's class."""

    def call(self, function: Callable[[], _T]) -> _T:
        """Calls a function as if it were one of the game's methods, so that it is reported if it fails or hangs."""

    def position_of(self, object: Any) -> Position:
        """A copy of the position that a Python object holds."""

@final
class Position:
    """A position of any game, which checks the moves that it is given. Its methods mean what those of `Game` do."""

    @property
    def game(self) -> str: ...
    def current_player(self) -> int: ...
    def is_terminal(self) -> bool: ...
    def is_truncated(self) -> bool:
        """Whether `max_moves` has ended the game, and not its rules."""

    def legal_actions(self) -> list[int]: ...
    def chance_outcomes(self) -> list[tuple[int, float]]: ...
    def returns(self) -> list[float]: ...
    def afterstate_player(self) -> int | None: ...
    def apply_action(self, action: int) -> None: ...
    def action_to_string(self, action: int) -> str: ...
    def string_to_action(self, name: str) -> int: ...
    def clone(self) -> Position: ...
    def call(self, function: Callable[[Any], _T]) -> _T:
        """Calls a function with the position's Python object. An exception is raised as `CodeError`, with the moves."""

    def asked_again(self) -> Position:
        """The same Python object, with what it says now."""

    def check_optional_methods(self, squares: int) -> None:
        """Calls the optional methods that the game has, and checks their answers."""

    def fail(self, problem: str) -> NoReturn:
        """Raises `CodeError` with the game's name, the problem and the moves that led here."""

@final
class Model:
    """A run's champion, its generation N as `DIR@N`, or a model file."""

    def __new__(cls, name: os.PathLike[str]) -> Model: ...
    @property
    def game(self) -> str: ...
    @property
    def module(self) -> str | None:
        """The name of its class, if the network is a user's module."""

    @property
    def run(self) -> Path | None: ...
    def with_module_name(self, name: str) -> Model:
        """The same model, whose module is looked up under another name."""

    def shape(self) -> str:
        """The JSON that `sparzero.torch._shape` reads."""

    def weights(self) -> bytearray:
        """The flat vector, as float32."""

@final
class Engine:
    """A model that searches single positions."""

    def __new__(cls, rules: Rules, model: Model) -> Engine: ...
    def search(
        self, position: Position, simulations: int
    ) -> tuple[int, list[float], list[tuple[int, int, float, float | None]]]:
        """The move, each player's expected return, and each legal action with its visits, prior and mean value."""
