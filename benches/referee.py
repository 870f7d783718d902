"""What the referees of Go and chess share: playing pairs of games on several cores, and the score with its interval."""

import math
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass


@dataclass(frozen=True)
class GameResult:
    """From the side of the first player on the command line."""

    score: float
    how: str
    moves: int
    # The mean time for a move of the first player, and of the second.
    seconds: tuple[float, float]


def summarise(results: list[GameResult]) -> str:
    """The score's interval is Wilson's, at 95%, with a draw as half a win."""
    count = len(results)
    score = sum(result.score for result in results) / count
    z = 1.96
    centre = (score + z * z / (2 * count)) / (1 + z * z / count)
    spread = z * math.sqrt(score * (1 - score) / count + z * z / (4 * count * count)) / (1 + z * z / count)
    wins, draws, losses = (sum(result.score == points for result in results) for points in (1, 0.5, 0))
    own_ms, other_ms = (1000 * sum(result.seconds[side] for result in results) / count for side in (0, 1))
    forfeits = sum(result.how.startswith("forfeit") for result in results)
    return (
        f"score {score:.3f} ({centre - spread:.2f} to {centre + spread:.2f}): +{wins} ={draws} -{losses}, "
        f"{forfeits} forfeits; {own_ms:.0f} ms a move against {other_ms:.0f}"
    )


def play_match(play_game: Callable[[int], GameResult], games: int, at_once: int) -> None:
    """Games 2n and 2n + 1 are a pair, with the same opening and the colours exchanged."""
    results = []
    with ThreadPoolExecutor(at_once) as pool:
        for number, result in enumerate(pool.map(play_game, range(games))):
            results.append(result)
            print(f"game {number + 1}: {result.score} by {result.how} after {result.moves} moves", file=sys.stderr)
    print(summarise(results))
