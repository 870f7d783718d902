"""The package's exceptions."""

import traceback
from pathlib import Path

_PACKAGE = Path(__file__).parent


class SparError(Exception):
    """spar cannot do what it was asked. The message names the cause and the next step."""


class CodeError(SparError):
    """A game, a network or a player raised an exception, or gave an answer that it may not give."""


class TrainingError(SparError):
    """Training could not start, or has failed. What the run had stored is whole."""


class RulesTimeout(Exception):
    """Raised inside a game's method that has run for longer than the game's `timeout`."""


def describe(error: BaseException) -> str:
    """The message of one of spar's own exceptions. For any other, its traceback from where the user's code begins."""
    if isinstance(error, SparError):
        return str(error)
    report = traceback.TracebackException.from_exception(error)
    users_frames = [frame for frame in report.stack if not _is_internal(frame.filename)]
    if users_frames or isinstance(error, SyntaxError):
        report.stack[:] = users_frames
    return "".join(report.format()).rstrip()


def _is_internal(filename: str) -> bool:
    return filename.startswith("<frozen importlib") or Path(filename).is_relative_to(_PACKAGE)
