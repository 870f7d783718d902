"""The declaration of a game that is written as a class."""

import functools
import inspect
import math
import numbers
import operator
from collections.abc import Callable, Mapping
from typing import Any

from sparzero._rules import naming, sampling
from sparzero._rules.batched import Batches
from sparzero._rules.copying import copier_for
from sparzero._rules.declaration import Declaration, Methods
from sparzero.errors import SparError
from sparzero.game import BatchedGame, Game

_REQUIRED_METHODS = ("current_player", "legal_actions", "apply_action", "is_terminal", "returns", "observation")
_LIMITS = {"num_players": 8, "num_actions": 65_535, "max_moves": 100_000}
# Methods by which a class in OpenSpiel's style shows that spar cannot play it.
_UNSUPPORTED = {
    "information_state_string": "hidden information",
    "information_state_tensor": "hidden information",
    "apply_actions": "simultaneous moves",
}


def declare(cls: Any, options: Mapping[str, Any]) -> Declaration:
    if not isinstance(cls, type):
        raise SparError(f"a game is a class, and not {cls!r:.80}; give the class itself, without calling it")
    _expect_methods(cls)
    is_batched = issubclass(cls, BatchedGame)
    make = functools.partial(cls, **options)
    try:
        inspect.signature(cls).bind(*[1] * is_batched, **options)
    except TypeError as error:
        raise SparError(f"{cls.__name__}'s __init__ does not take these options: {error}") from None
    name = naming.game_name(cls, options)
    methods = _methods(cls, make)
    # The sizes may be known only after __init__, which must already be watched.
    timeout = _timeout(cls, getattr(cls, "timeout", Game.timeout))
    watched = sampling.provisional_rules(Declaration(name, methods, 1, 1, 1, has_chance=False, timeout=timeout)).call
    start = watched(functools.partial(make, 1) if is_batched else make)
    batches = watched(lambda: Batches(make)) if is_batched else None

    def attribute(key: str) -> Any:
        return getattr(start, key, getattr(Game, key))

    symmetries = attribute("symmetries")
    if callable(symmetries):
        symmetries = symmetries()
    return Declaration(
        name=name,
        methods=batches.methods(methods) if batches else methods,
        num_players=_count(start, "num_players"),
        num_actions=_count(start, "num_actions"),
        max_moves=_count(start, "max_moves"),
        has_chance=hasattr(cls, "chance_outcomes"),
        has_points=bool(attribute("has_points")),
        bounds=_bounds(cls, attribute("min_utility"), attribute("max_utility")),
        zero_sum=attribute("zero_sum"),
        real_observation=bool(attribute("real_observation")),
        action_planes=attribute("action_planes"),
        symmetries=[symmetries] if isinstance(symmetries, str) else list(symmetries),
        transform_action=getattr(start, "transform_action", None),
        defaults=attribute("defaults"),
        timeout=_timeout(cls, attribute("timeout")),
        to_object=batches.pack_one if batches else functools.partial(_expect_instance, cls),
        from_object=batches.unpack if batches else methods.clone,
    )


def _expect_methods(cls: type) -> None:
    for method, kind in _UNSUPPORTED.items():
        if hasattr(cls, method):
            raise SparError(f"{cls.__name__} has {method}(), and spar does not train games with {kind}")
    placeholders = [getattr(base, name) for base in (Game, BatchedGame) for name in _REQUIRED_METHODS]
    missing = [
        f"{name}()"
        for name in _REQUIRED_METHODS
        if not callable(getattr(cls, name, None)) or getattr(cls, name) in placeholders
    ]
    if missing:
        raise SparError(f"{cls.__name__} is missing the method {', '.join(missing)}; see help(sparzero.Game)")


def _count(start: Any, name: str) -> int:
    value = getattr(start, name, None)
    if isinstance(value, numbers.Integral) and 1 <= int(value) <= _LIMITS[name]:
        return int(value)
    found = "it is missing" if value is None else f"it is {value!r:.80}"
    raise SparError(f"{type(start).__name__}.{name} must be a whole number from 1 to {_LIMITS[name]:,}, and {found}")


def _bounds(cls: type, low: Any, high: Any) -> tuple[float, float] | None:
    if low is None and high is None:
        return None
    if not all(isinstance(bound, numbers.Real) and math.isfinite(bound) for bound in (low, high)) or low >= high:
        raise SparError(f"{cls.__name__} needs both min_utility and max_utility, as numbers of which the first is less")
    return float(low), float(high)


def _timeout(cls: type, seconds: Any) -> float:
    if not isinstance(seconds, int | float) or not 0 < seconds <= 86_400:
        raise SparError(f"{cls.__name__}.timeout must be a number of seconds, above 0 and up to 86,400")
    return float(seconds)


def _expect_instance(cls: type, position: Any) -> Any:
    # A class that was loaded from a run, or defined again in a notebook, is another object of the same name.
    if cls.__name__ not in (base.__name__ for base in type(position).__mro__):
        raise SparError(f"expected an instance of {cls.__name__} or a list of moves, and not {position!r:.80}")
    return position


def _methods(cls: type, make: Callable[[], Any]) -> Methods:
    clone = getattr(cls, "clone", Game.clone)
    has_text = any("__str__" in vars(base) for base in cls.__mro__[:-1])
    return Methods(
        start=make,
        clone=copier_for(cls) if clone is Game.clone else _checked_clone(cls),
        observation=operator.methodcaller("observation"),
        text=str if has_text else _attributes_as_text,
        action_names=_action_names(cls),
        afterstate_player=getattr(cls, "afterstate_player", None),
        owner=getattr(cls, "owner", None),
        adjudicate=getattr(cls, "adjudicate", None),
        heuristic=getattr(cls, "heuristic", None),
    )


def _checked_clone(cls: type) -> Callable[[Any], Any]:
    def clone(position: Any) -> Any:
        copy = position.clone()
        if copy is None or copy is position:
            raise SparError(f"{cls.__name__}.clone() must return a new instance")
        return copy

    return clone


def _attributes_as_text(position: Any) -> str:
    return "\n".join(f"{name} = {value}" for name, value in getattr(position, "__dict__", {}).items())


def _action_names(cls: type) -> Callable[[Any, list[int]], list[str]] | None:
    to_string = getattr(cls, "action_to_string", None)
    if to_string is None:
        return None
    # OpenSpiel's form takes the player too.
    takes_player = "player" in inspect.signature(to_string).parameters

    def names(position: Any, actions: list[int]) -> list[str]:
        player = [position.current_player()] if takes_player else []
        return naming.action_names(str(position.action_to_string(*player, action)) for action in actions)

    return names
