"""Trains each built-in game with the default settings on two cores, and prints a table of how well it then plays.

    python benches/every_game.py --time 2m
    python benches/every_game.py --time 10m connect4 gomoku9

Each champion searches 100 simulations a move, without a solver. It plays the strongest baseline of its ladder that is
quick enough, which takes all other seats. In a game for one, the two play the same dice and their scores are compared.
"""

import argparse
import json
import tempfile
from pathlib import Path

from spar_cli import ALL_CORES, spar

TWO_CORES = set(sorted(ALL_CORES)[:2])

# For each game: the opponent, how many of it are seated, and the pairs of games.
MATCHES = {
    "reversi": ("alphabeta:6", 1, 50),
    "reversi6": ("alphabeta:6", 1, 50),
    "reversi3": ("mcts:1000", 2, 30),
    "connect4": ("alphabeta:6", 1, 50),
    "tictactoe": ("alphabeta:9", 1, 50),
    "gomoku9": ("mcts:3000", 1, 50),
    "gomoku": ("mcts:3000", 1, 25),
    "breakthrough": ("mcts:3000", 1, 25),
    "pig": ("alphabeta:4", 1, 500),
    "pig3": ("alphabeta:4", 2, 200),
    "backgammon": ("alphabeta:2", 1, 100),
    "2048": ("alphabeta:2", 1, 20),
    "go7": ("rave:1000", 1, 20),
    "go9": ("rave:300", 1, 20),
    "go13": ("rave:100", 1, 10),
    "go19": ("greedy", 1, 5),
    "chess": ("alphabeta:2", 1, 25),
}
COLUMNS = ["Game", "Self-play games", "Opponent", "Games", "Score", "Milliseconds a move: spar", "The opponent"]


def measure(game: str, duration: str, run: Path) -> list[str]:
    flags = ["--run", run, "--game", game, "--time", duration, "--device", "cpu", "--listen", "127.0.0.1:0"]
    spar("train", *flags, cores=TWO_CORES)
    status = json.loads(spar("status", "--run", run, "--json"))
    opponent, seats, pairs = MATCHES[game]
    flags = ["--sims=100", "--no-solver", f"--pairs={pairs}", "--times", "--json"]
    report = json.loads(spar("match", run, *[opponent] * seats, *flags, cores=TWO_CORES))
    if game == "2048":
        score = "{:,.0f} points against {:,.0f}".format(*report["means"])
    else:
        score = "{value:.2f} ({low:.2f} to {high:.2f})".format(**report["score"])
    times = [f"{milliseconds:.2f}" for milliseconds in report["move_milliseconds"][:2]]
    return [f"`{game}`", f"{status['games']:,}", f"`{opponent}`", f"{report['games']:,}", score, *times]


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("games", nargs="*", default=list(MATCHES), metavar="GAME", help="[default: all]")
    parser.add_argument("--time", default="2m", help="how long to train each [default: 2m]")
    arguments = parser.parse_args()
    for game in arguments.games:
        if game not in MATCHES:
            parser.error(f"{game} is not one of {', '.join(MATCHES)}")
    print_row(COLUMNS)
    print("|---" * len(COLUMNS) + "|")
    for game in arguments.games:
        with tempfile.TemporaryDirectory() as folder:
            print_row(measure(game, arguments.time, Path(folder, "run")))


if __name__ == "__main__":
    main()
