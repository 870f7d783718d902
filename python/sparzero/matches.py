"""Matches among agents, baselines and Python functions."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sparzero import _games, _native
from sparzero._code import source
from sparzero.agent import Agent, user_position
from sparzero.errors import SparError

Player = Agent | str | Callable[[Any], int]
"""An agent; a baseline such as "random" or "mcts:100"; or a function from a position to a legal action."""

_MAX_PAIRS = 100_000


@dataclass(frozen=True)
class MatchResult:
    """How the first player fared. With more than two seats, a win is a place above every other player."""

    wins: int
    draws: int
    losses: int
    score: float
    """The share of opponents that it finished above, with a tie counting half. Equal players score 0.5."""
    interval: tuple[float, float]
    """The score's 95% confidence interval."""
    means: list[float]
    """Each player's mean return, in the game's own units."""
    report: dict[str, Any] = field(repr=False)
    """The whole report, with the fields of `spar tournament --json`."""


def match(
    *players: Player,
    game: _games.GameLike | None = None,
    options: Mapping[str, Any] | None = None,
    pairs: int = 50,
    seed: int = 0,
) -> MatchResult:
    """Plays a match with one player for each seat. In a game for one, each of any number plays alone.

    A *pair* is one opening with the same dice, played once for each seat. The game is that of the first agent, unless
    one is given. A function gets a copy of the position, which it may change. If it raises an exception or chooses an
    illegal action, the match ends with `CodeError`.
    """
    source.stop_if_loading()
    agents = [player for player in players if isinstance(player, Agent)]
    if game is None and not agents:
        raise SparError("none of the players is an agent, so say which game they play, with game=")
    played = agents[0]._game if game is None else _games.resolve(game, options)
    seats = played.rules.num_players
    if not players or (seats > 1 and len(players) != seats):
        raise SparError(f"{played.rules.name} is for {seats} players, not {len(players)}; give one for each seat")
    if not 1 <= pairs <= _MAX_PAIRS:
        raise SparError(f"pairs must be from 1 to {_MAX_PAIRS:,}, and is {pairs}")

    entrants = [(f"{_name(player)} (#{place})", _entrant(player, played)) for place, player in enumerate(players, 1)]
    report = json.loads(_native.play_match(played.rules, entrants, pairs, seed))
    first = report["players"][0]
    return MatchResult(
        wins=first["wins"],
        draws=first["draws"],
        losses=first["losses"],
        score=first["score"]["value"],
        interval=(first["score"]["low"], first["score"]["high"]),
        means=report["means"],
        report=report,
    )


def _name(player: Player) -> str:
    if isinstance(player, Agent):
        return player.name
    return player if isinstance(player, str) else getattr(player, "__name__", type(player).__name__)


def _entrant(player: Player, game: _games.AnyGame) -> Any:
    if isinstance(player, Agent):
        return player._model, player.sims
    if isinstance(player, str):
        return player
    if not callable(player):
        raise SparError(f"a player is an agent, a baseline's name or a function, and not {player!r:.80}")
    return lambda position: player(user_position(game, position))
