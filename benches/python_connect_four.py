"""Plays a model of Connect Four in Python against one of the built-in game, and prints the first one's score.

    python benches/python_connect_four.py runs/python-ConnectFour runs/connect4

Both search as many simulations, and neither has a solver. The built-in game plays through `spar engine`, since the
library always gives it its solver. Each random opening is played from both sides.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
from collections.abc import Callable

import sparzero

OPENING_MOVES = 4
# From the moves so far, each a column from "1" to "7", to the next.
Player = Callable[[list[str]], str]


def python_player(run: str, simulations: int) -> Player:
    agent = sparzero.load(run, sims=simulations)
    return lambda moves: str(agent.act(moves) + 1)


def built_in_player(run: str, simulations: int) -> Player:
    command = [
        sys.executable,
        "-m",
        "sparzero",
        "engine",
        run,
        "--protocol=json",
        f"--sims={simulations}",
        "--no-solver",
    ]
    engine = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def choose(moves: list[str]) -> str:
        assert engine.stdin and engine.stdout
        print(json.dumps({"moves": moves}), file=engine.stdin, flush=True)
        return str(json.loads(engine.stdout.readline())["move"])

    return choose


def play(referee: sparzero.Agent, players: list[Player], opening: list[str]) -> list[float]:
    """The returns by seat."""
    position = referee.new_game()
    moves: list[str] = []
    while not position.is_terminal():
        move = opening[len(moves)] if len(moves) < len(opening) else players[len(moves) % 2](moves)
        position.apply_action(position.string_to_action(move))
        moves.append(move)
    return list(position.returns())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python_run")
    parser.add_argument("built_in_run")
    parser.add_argument("--sims", type=int, default=100)
    parser.add_argument("--pairs", type=int, default=300)
    args = parser.parse_args()
    first = python_player(args.python_run, args.sims)
    second = built_in_player(args.built_in_run, args.sims)
    referee = sparzero.load(args.built_in_run)
    rng = random.Random(0)
    scores = []
    for _ in range(args.pairs):
        opening = rng.choices("1234567", k=OPENING_MOVES)
        earned = play(referee, [first, second], opening)[0] + play(referee, [second, first], opening)[1]
        scores.append(0.5 + earned / 4)
    margin = 1.96 * statistics.stdev(scores) / len(scores) ** 0.5
    print(f"{statistics.mean(scores):.3f} ± {margin:.3f} over {2 * args.pairs} games")


if __name__ == "__main__":
    main()
