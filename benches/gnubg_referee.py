"""Runs inside GNU Backgammon's own Python, and tells backgammon.py whether plays are legal, one JSON value a line.

gnubg prints to its standard output, so answers go to the file descriptor in $ANSWERS.
"""

import json
import os
import sys

import gnubg

SETTINGS = [
    "display off",
    "confirm new off",
    "automatic roll off",
    "automatic move off",
    "automatic bearoff off",
    "automatic game off",
    "player 0 human",
    "player 1 human",
]
PLAYING = 1
BAR = 25

# The opponent's checkers and then the mover's, each on its own points 1 to 24 and the bar.
Board = list[list[int]]


def is_legal(board: Board, dice: list[int], play: list[list[int]], result: Board) -> bool:
    """Whether gnubg takes the play as a person's move, and reaches the same board."""
    gnubg.command(f"set board {gnubg.positionid(board)}")
    gnubg.command(f"set dice {dice[0]} {dice[1]}")
    moves = (f"{'bar' if start == BAR else start}/{end or 'off'}" for start, end in play)
    gnubg.command(f"move {' '.join(moves)}")
    if gnubg.posinfo()["gamestate"] != PLAYING:
        gnubg.command("new match 1")
        return not any(result[0])
    return gnubg.posinfo()["dice"] == (0, 0) and list(map(list, gnubg.board())) == result


def main() -> None:
    for setting in SETTINGS:
        gnubg.command(f"set {setting}")
    gnubg.command("new match 1")
    with open(int(os.environ["ANSWERS"]), "w") as answers:
        for line in sys.stdin:
            print(json.dumps(is_legal(*json.loads(line))), file=answers, flush=True)


main()
