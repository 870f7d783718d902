"""Checks a game before it is trained."""

import warnings
from collections.abc import Mapping
from typing import Any

from sparzero import _games
from sparzero._rules import checks
from sparzero.errors import SparError


def check(game: _games.GameLike, *, options: Mapping[str, Any] | None = None, seconds: float = 5.0) -> str:
    """Plays random games for some seconds, and looks for the usual slips in a game's code.

    It raises `CodeError` for a slip, with the moves that show it, and warns of what is only suspicious. Otherwise it
    returns a sentence on what was checked. `train` does the same more briefly.
    """
    loaded = _games.resolve(game, options).python
    if loaded is None:
        raise SparError(f"{game} is built in; `spar doctor` checks it")
    findings = checks.examine(loaded, seconds)
    for doubt in findings.doubts:
        warnings.warn(doubt, stacklevel=2)
    return findings.summary
