"""Plays two GTP engines against each other, under rules that share no code with spar.

The board is sgfmill's. Suicide and positional superko are illegal, and two passes end the game with a Tromp-Taylor
count. Each pair of games begins with the same two random moves, off the two outer lines.
"""

import argparse
import random
import shlex
import subprocess
import time

from referee import GameResult, play_match
from sgfmill import boards, common

Point = tuple[int, int]


class GtpEngine:
    def __init__(self, command: str, size: int, komi: float) -> None:
        self._process = subprocess.Popen(
            shlex.split(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        for setting in (f"boardsize {size}", "clear_board", f"komi {komi}"):
            self.ask(setting)
        # Under this command an engine captures dead stones before it passes, as the count needs.
        has_cleanup = self.ask("known_command kgs-genmove_cleanup") == "true"
        self._genmove = "kgs-genmove_cleanup" if has_cleanup else "genmove"
        self.seconds: list[float] = []

    def ask(self, command: str) -> str:
        assert self._process.stdin and self._process.stdout
        print(command, file=self._process.stdin, flush=True)
        reply = ""
        while not reply.strip() or not reply.endswith("\n\n"):
            line = self._process.stdout.readline()
            if not line:
                raise RuntimeError(f"{self._process.args!r} exited at {command!r}")
            reply += line
        if not reply.strip().startswith("="):
            raise RuntimeError(f"{self._process.args!r} answered {command!r} with {reply.strip()!r}")
        return reply.strip()[1:].strip()

    def choose(self, colour: str) -> str:
        start = time.monotonic()
        vertex = self.ask(f"{self._genmove} {colour}")
        self.seconds.append(time.monotonic() - start)
        return vertex.lower()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


class Game:
    def __init__(self, size: int) -> None:
        self.board = boards.Board(size)
        self.moves = 0
        self.passes = 0
        self._seen = {frozenset(self.board.list_occupied_points())}

    @property
    def colour(self) -> str:
        return "bw"[self.moves % 2]

    def play(self, point: Point | None) -> bool:
        """False if the move is illegal."""
        if point is not None:
            if self.board.get(*point) is not None:
                return False
            self.board.play(*point, self.colour)
            stones = frozenset(self.board.list_occupied_points())
            if self.board.get(*point) is None or stones in self._seen:
                return False
            self._seen.add(stones)
        self.passes = self.passes + 1 if point is None else 0
        self.moves += 1
        return True


def finish(game: Game, by_colour: dict[str, GtpEngine], komi: float) -> tuple[float, str]:
    """Black's score, and how it came about."""
    size = game.board.side
    while game.passes < 2 and game.moves < 6 * size * size:
        colour = game.colour
        vertex = by_colour[colour].choose(colour)
        if vertex == "resign":
            return float(colour == "w"), "resignation"
        if not game.play(common.move_from_vertex(vertex, size)):
            return float(colour == "w"), f"forfeit of {colour} {vertex}"
        by_colour[game.colour].ask(f"play {colour} {vertex}")
    margin = game.board.area_score() - komi
    return 0.5 if margin == 0 else float(margin > 0), f"{margin:+} for Black"


def play_game(args: argparse.Namespace, number: int) -> GameResult:
    first, second = (GtpEngine(command, args.size, args.komi) for command in (args.first, args.second))
    is_black = number % 2 == 0
    game = Game(args.size)
    inner = [(row, col) for row in range(2, args.size - 2) for col in range(2, args.size - 2)]
    try:
        for point in random.Random(f"{args.seed} {number // 2}").sample(inner, 2):
            for engine in (first, second):
                engine.ask(f"play {game.colour} {common.format_vertex(point)}")
            game.play(point)
        for_black, how = finish(game, {"b": first, "w": second} if is_black else {"b": second, "w": first}, args.komi)
    finally:
        first.close()
        second.close()
    own, other = (sum(engine.seconds) / max(1, len(engine.seconds)) for engine in (first, second))
    return GameResult(for_black if is_black else 1 - for_black, how, game.moves, (own, other))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", help="the command of the engine whose score is reported")
    parser.add_argument("second", help="the command of its opponent")
    parser.add_argument("--games", type=int, default=100)
    parser.add_argument("--size", type=int, default=9)
    parser.add_argument("--komi", type=float, default=7.5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--at-once", type=int, default=2, help="games to play at once")
    args = parser.parse_args()
    play_match(lambda number: play_game(args, number), args.games, args.at_once)


if __name__ == "__main__":
    main()
