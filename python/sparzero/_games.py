"""Finds the game that a user means, and holds it to the run that it is used with."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparzero import _native
from sparzero._code import remembered
from sparzero._code.source import Source
from sparzero._rules import checks, classes, fingerprint, naming, open_spiel
from sparzero._rules.loaded import LoadedGame, prepare
from sparzero.errors import SparError

GameLike = type | str | Any
"""A game's class; a `pyspiel.Game`; or what `--game` takes, such as "rules.py:Nim", "openspiel:hex" or "reversi"."""

PREFIX = "python:"


@dataclass(frozen=True)
class AnyGame:
    rules: _native.Rules
    # None for a built-in game.
    python: LoadedGame | None


def is_in_python(text: str) -> bool:
    head = text.partition(",")[0]
    return ":" in head or head.endswith(".py") or ".py:" in text or ".pickle:" in text


def flag_of(game: GameLike, options: Mapping[str, Any] | None) -> str:
    """What `--game` takes for a game that is not a class."""
    if type(game).__module__ == "pyspiel" or hasattr(game, "new_initial_state"):
        game = open_spiel.PREFIX + str(game)
    if not isinstance(game, str):
        raise SparError(f"a game is a class or a name, and not {game!r:.80}; give the class itself, without calling it")
    return ",".join(filter(None, [game.removesuffix("()"), naming.format_options(options or {})]))


def from_class(cls: type, options: Mapping[str, Any]) -> LoadedGame:
    game = prepare(classes.declare(cls, options))
    # A clone that shares state would otherwise show as some puzzling exception, as soon as anything plays the game.
    checks.examine(game, checks.LOADING_SECONDS)
    return game


def from_source(source: Source) -> LoadedGame:
    return from_class(source.load(), naming.parse_options(source.options))


def from_open_spiel(text: str) -> LoadedGame:
    return prepare(open_spiel.declare(*open_spiel.load(text)))


def resolve(game: GameLike, options: Mapping[str, Any] | None = None) -> AnyGame:
    """The game that the user has given. This runs the user's code."""
    if isinstance(game, type):
        loaded = from_class(game, options or {})
        return AnyGame(loaded.rules, loaded)
    text = flag_of(game, options)
    if not is_in_python(text):
        return AnyGame(_native.Rules.built_in(text), None)
    loaded = from_open_spiel(text) if text.startswith(open_spiel.PREFIX) else from_source(Source.parse(text))
    return AnyGame(loaded.rules, loaded)


def by_name(name: str, folders: list[Path]) -> tuple[LoadedGame, Source | None]:
    """The game of a name that may come from a server or a model file, with the place of its code.

    Such a name leads to no code and no file, but for those that one of the runs' folders remembers.
    """
    entries = [(folder, found) for folder in folders if (found := remembered.entry(folder, "game", name))]
    if name.startswith(open_spiel.PREFIX):
        if "file" in name.partition(",")[2] + name.partition("(")[2] and not entries:
            raise SparError(f"{name!r} reads a file, so it must be named on this host: give it as --game or game=")
        return from_open_spiel(name), None
    for folder, found in entries:
        source = remembered.source_in(folder, "game", found)
        return from_source(source), source
    place = name.removeprefix(PREFIX) if name.startswith(PREFIX) else "CLASS"
    raise SparError(
        f"the game {name!r} is written in Python, and its code never travels with a model or from a server; "
        f"say where it is on this host, with --game FILE.py:{place} or game="
    )


def expect_unchanged(game: LoadedGame, name: str, folder: Path) -> None:
    """Fails unless the game behaves as the one of this name did, when the run with this folder began."""
    found = remembered.entry(folder, "game", name)
    difference = found and fingerprint.difference(found["fingerprint"], game.fingerprint)
    if not difference:
        return
    # Luck inside a move also makes a game differ from itself, and is then the better explanation.
    checks.examine(game, checks.BRIEF_SECONDS)
    raise SparError(
        f"{name} has changed since the run in {folder.parent} began: {difference}. "
        "Its models would play nonsense; restore the game, or start another run"
    )
