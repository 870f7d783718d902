"""A record of how a game behaves, by which a change to its encoding or its rules is told from a change to a comment."""

import json
import zlib
from typing import Any, TypedDict

import numpy as np

from sparzero._rules.facts import Facts
from sparzero._rules.sampling import Sample, View

# The method behind each entry of a position's record. The move that was made there follows them.
_METHODS = ("current_player() or is_terminal()", "legal_actions() or chance_outcomes()", "returns()", "observation()")


class Fingerprint(TypedDict):
    """It is stored as JSON in a run's directory."""

    sizes: dict[str, Any]
    games: list[list[list[Any]]]


def take(facts: Facts, sample: Sample) -> Fingerprint:
    geometry = facts.geometry
    sizes = {
        "num_players": geometry["players"],
        "num_actions": geometry["action_planes"] * geometry["rows"] * geometry["cols"] + geometry["extra_actions"],
        "max_moves": facts.max_moves,
        "the shape of observation()": list(facts.observation_shape),
        "action_planes": geometry["action_planes"],
        "has_points": geometry["has_points"],
    }
    inferred = {
        "real_observation": geometry["real_planes"] + geometry["scalars"] > 0,
        "the range of returns()": geometry["returns"],
    }
    games = [[[*_record(view), action] for view, action in game] for game in sample.games]
    return {"sizes": sizes | inferred, "games": games}


def _record(view: View) -> list[Any]:
    """Numbers are rounded as a network sees them, so that another CPU's last digits do not matter."""
    actions = np.array(view.actions, "<u2").tobytes() + _rounded(view.probabilities)
    observation = b"" if view.observation is None else _rounded(view.observation)
    return [
        view.player,
        zlib.crc32(actions),
        [float(f"{number:.4g}") + 0.0 for number in view.returns],
        zlib.crc32(observation),
    ]


def _rounded(numbers: Any) -> bytes:
    # Adding zero turns -0.0 into 0.0.
    return (np.asarray(numbers, np.float32) + 0).astype("<f2").tobytes()


def revision(fingerprint: Fingerprint) -> int:
    """The number that models and workers carry in their geometry."""
    return zlib.crc32(json.dumps(fingerprint, sort_keys=True).encode())


def difference(old: Fingerprint, new: Fingerprint) -> str | None:
    """The first way in which the new one differs, as a clause."""
    for key, value in new["sizes"].items():
        if old["sizes"].get(key) != value:
            return f"{key} was {old['sizes'].get(key)}, and is now {value}"
    for old_game, new_game in zip(old["games"], new["games"], strict=False):
        moves: list[int] = []
        for old_position, new_position in zip(old_game, new_game, strict=False):
            for method, old_entry, new_entry in zip(_METHODS, old_position, new_position, strict=False):
                if old_entry != new_entry:
                    place = f"after the moves {moves}" if moves else "at the start"
                    return f"{method} gives another answer {place}"
            moves.append(new_position[-1])
    return None if old == new else "its random games go another way"
