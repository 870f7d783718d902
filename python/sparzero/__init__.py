"""Train a strong player of your own game by self-play.

Write the game as a subclass of `Game`, give it to `train`, and play with the `Agent` of the `Run` that comes back.
"""

from sparzero import _native
from sparzero.agent import Agent, Analysis, load
from sparzero.doctor import check
from sparzero.errors import CodeError, SparError, TrainingError
from sparzero.game import CHANCE, BatchedGame, Game
from sparzero.matches import MatchResult, match
from sparzero.run import Curve, Run, Status
from sparzero.training import Training, train

__version__: str = _native.VERSION

__all__ = [
    "CHANCE",
    "Agent",
    "Analysis",
    "BatchedGame",
    "CodeError",
    "Curve",
    "Game",
    "MatchResult",
    "Run",
    "SparError",
    "Status",
    "Training",
    "TrainingError",
    "check",
    "load",
    "match",
    "train",
]
