"""What the native code asks of Python. `Interpreter`, in the crate `spar-interpreter`, describes each function."""

import importlib
import threading
from pathlib import Path
from typing import Any

from sparzero import _games, _native, _networks, _programs
from sparzero._code import remembered
from sparzero._code.source import Source
from sparzero._rules import checks, open_spiel
from sparzero._rules.loaded import LoadedGame
from sparzero.errors import SparError

# Each game under its name, and under the text with which the user asked for it.
_loaded: dict[str, tuple[LoadedGame, Source | None]] = {}
# The games that have been compared with a run's folder.
_compared: set[tuple[str, Path]] = set()
# The networks that the user has named, which take the place of those that runs remember.
_named_networks: set[str] = set()
# The roles of one process ask from their own threads.
_lock = threading.RLock()


def load_game(text: str) -> str:
    with _lock:
        # A run's config names its game in this way, which says nothing of where the code is.
        if text.startswith(_games.PREFIX):
            return text
        if text not in _loaded:
            source = None if text.startswith(open_spiel.PREFIX) else Source.parse(text)
            game = _games.from_source(source) if source else _games.from_open_spiel(text)
            earlier, earlier_source = _loaded.setdefault(game.name, (game, source))
            if earlier.fingerprint != game.fingerprint:
                raise SparError(f"two games are called {game.name}: {earlier_source} and {source}; rename one class")
            _loaded[text] = _loaded[game.name]
        return _loaded[text][0].name


def find_game(name: str) -> _native.Rules:
    return _find(name)[0].rules


def _find(name: str) -> tuple[LoadedGame, Source | None]:
    with _lock:
        folders = _native.recalled_folders()
        if name not in _loaded:
            _loaded[name] = _games.by_name(name, folders)
        game = _loaded[name][0]
        for folder in folders:
            if (game.name, folder) not in _compared:
                _games.expect_unchanged(game, game.name, folder)
                _compared.add((game.name, folder))
        return _loaded[name]


def load_network(text: str) -> str:
    with _lock:
        name = _networks.add(Source.parse(text))
        _named_networks.add(name)
        return name


def module_layout(name: str, geometry: str) -> str:
    with _lock:
        if name not in _named_networks:
            for source in _networks.remembered_sources(name, _native.recalled_folders()):
                _networks.add(source)
        _networks.get(name)
        layout: str = importlib.import_module("sparzero.torch._host").module_layout(name, geometry)
        return layout


def files_to_remember(folder: Path, game: str, module: str) -> list[tuple[str, bytes]]:
    entries: dict[remembered.Kind, tuple[Source | None, dict[str, Any]]] = {}
    if _games.is_in_python(game):
        loaded, source = _find(game)
        entries["game"] = (source, {"name": game, "fingerprint": loaded.fingerprint})
    if module:
        entries["network"] = (_networks.source_of(module), {"name": module})
    return remembered.files(folder, entries) if entries else []


def examine(name: str, is_thorough: bool) -> checks.Findings:
    game, _ = _find(name)
    # OpenSpiel tests its games itself, and the random games that set this one up have gone well.
    brief = 0.0 if game.declaration.is_open_spiel else checks.BRIEF_SECONDS
    return checks.examine(game, checks.THOROUGH_SECONDS if is_thorough else brief)


def command(program: str, game: str, module: str) -> list[str]:
    words = _programs.command(program)
    if _games.is_in_python(game):
        words.append(f"--game={_find(game)[1] or game}")
    if source := _networks.source_of(module):
        words.append(f"--network={source}")
    return words


open_spiel_move = open_spiel.mcts_move
