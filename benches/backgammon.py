"""Plays one-point games of backgammon against GNU Backgammon at 0 plies, with no cube and no noise.

    python benches/backgammon.py runs/backgammon --sims 100 --games 5000 --jobs 2
    python benches/backgammon.py random

It needs Debian's package gnubg. Games come in pairs, with the same dice and the seats swapped. gnubg checks every play
by its rules, and a model's engine checks gnubg's by spar's. The players `gnubg` and `random` test this script.
"""

import argparse
import json
import os
import random
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from json_engine import JsonEngine, accepted
from spar_cli import ALL_CORES

GNUBG = shutil.which("gnubg") or shutil.which("/usr/games/gnubg")
GNUBG_FLAGS = ["--tty", "--quiet", "--no-rc"]
OFF = 0
BAR = 25
PLACE_NAMES = ["off", *map(str, range(1, BAR)), "bar"]

# The higher die first.
Dice = tuple[int, int]
# The places that each checker moves from and to. A pass has none.
Play = list[tuple[int, int]]


@dataclass(frozen=True)
class Board:
    """The checkers in each place, for the player on roll and the opponent. Each numbers the places from its side."""

    own: tuple[int, ...]
    other: tuple[int, ...]

    @staticmethod
    def start() -> "Board":
        side = tuple({24: 2, 13: 5, 8: 3, 6: 5}.get(place, 0) for place in range(BAR + 1))
        return Board(side, side)

    def turned(self) -> "Board":
        return Board(self.other, self.own)

    def is_won(self) -> bool:
        return not any(self.own[1:])

    def moves(self, die: int) -> Play:
        """What one checker may do by a die, whatever the other die shows."""
        places = [BAR] if self.own[BAR] else [place for place in range(1, BAR) if self.own[place]]
        moves = [(place, place - die) for place in places if place > die and self.other[BAR - place + die] < 2]
        if places and places[-1] <= 6 and min(die, places[-1]) in places:
            moves.append((min(die, places[-1]), OFF))
        return moves

    def after(self, play: Play) -> "Board":
        own = list(self.own)
        other = list(self.other)
        for start, end in play:
            own[start] -= 1
            own[end] += 1
            if end != OFF:
                other[BAR] += other[BAR - end]
                other[BAR - end] = 0
        return Board(tuple(own), tuple(other))

    def for_gnubg(self) -> list[tuple[int, ...]]:
        return [self.other[1:], self.own[1:]]

    def for_fibs(self, dice: Dice) -> str:
        """The FIBS server's `board:` line, in a match to one point, where gammons count for nothing."""
        length_and_scores = [1, 0, 0]
        points = [self.own[point] - self.other[BAR - point] for point in range(1, BAR)]
        places = [-self.other[BAR], *points, self.own[BAR]]
        turn_and_dice = [1, *dice, *dice]
        centred_cube = [1, 1, 1, 0]
        colour_and_direction = [1, -1, OFF, BAR]
        ignored = [0] * 8
        fields = length_and_scores + places + turn_and_dice + centred_cube + colour_and_direction + ignored
        return f"board:gnubg:other:{':'.join(map(str, fields))}"

    def __str__(self) -> str:
        """In spar's notation."""
        sides = [zip(PLACE_NAMES[1:], side[1:], strict=True) for side in [self.own, self.other]]
        return "; ".join(" ".join(f"{name}:{count}" for name, count in side if count) for side in sides)


@dataclass(frozen=True)
class Turn:
    board: Board
    dice: Dice
    play: Play

    def names(self) -> list[str]:
        """spar's names for the roll and the moves."""
        moves = [f"{PLACE_NAMES[start]}-{PLACE_NAMES[end]}" for start, end in self.play]
        return [f"{self.dice[0]}-{self.dice[1]}", *moves]

    def completed_names(self) -> list[str]:
        return self.names() if self.play else [*self.names(), "pass"]


def dice_to_play(dice: Dice) -> list[int]:
    return [*dice, *dice] if dice[0] == dice[1] else [*dice]


class Referee:
    """gnubg's rules, through its embedded Python."""

    def __init__(self, home: Path) -> None:
        reading, writing = os.pipe()
        script = Path(__file__).with_name("gnubg_referee.py")
        self.process = subprocess.Popen(
            [str(GNUBG), *GNUBG_FLAGS, "--python", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"HOME": str(home), "ANSWERS": str(writing)},
            pass_fds=[writing],
            text=True,
        )
        os.close(writing)
        self.answers = open(reading)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.answers.close()

    def allows(self, turn: Turn) -> bool:
        result = turn.board.after(turn.play).turned()
        request = [turn.board.for_gnubg(), turn.dice, turn.play, result.for_gnubg()]
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = self.answers.readline()
        if not answer:
            raise SystemExit("the referee has ended; gnubg must be built with Python, as Debian's is")
        return json.loads(answer)


class GnubgPlayer:
    """gnubg's play, through its external interface. Its embedded Python would sleep for 10 ms at each move."""

    def __init__(self, home: Path) -> None:
        address = str(home / "socket")
        settings = ["plies 0", "cubeful off", "noise 0"]
        commands = home / "commands"
        lines = [f"set evaluation chequerplay evaluation {setting}" for setting in settings]
        commands.write_text("\n".join(["set evaluation sameasanalysis off", *lines, f"external {address}\n"]))
        self.process = subprocess.Popen(
            [str(GNUBG), *GNUBG_FLAGS, "--commands", commands],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"HOME": str(home)},
        )
        self.socket = socket.socket(socket.AF_UNIX)
        while self.socket.connect_ex(address) != 0:
            if self.process.poll() is not None:
                raise SystemExit("gnubg ended before it listened")
            time.sleep(0.05)
        self.answers = self.socket.makefile()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.answers.close()
        self.socket.close()

    def choose(self, board: Board, dice: Dice, previous: Turn | None) -> Play:
        self.socket.sendall(f"{board.for_fibs(dice)}\n".encode())
        moves = (move.rstrip("*").split("/") for move in self.answers.readline().split())
        return [(int(start), int(end)) for start, end in moves]


class RandomPlayer:
    def __init__(self, referee: Referee) -> None:
        self.referee = referee

    def choose(self, board: Board, dice: Dice, previous: Turn | None) -> Play:
        """Moves checkers at random until the referee allows the play."""
        rng = random.Random(f"{board} {dice}")
        while True:
            play: Play = []
            for die in dice_to_play(rng.choice([dice, (dice[1], dice[0])])):
                if moves := board.after(play).moves(die):
                    play.append(rng.choice(moves))
            if self.referee.allows(Turn(board, dice, play)):
                return play


class ModelPlayer:
    def __init__(self, engine: JsonEngine) -> None:
        self.engine = engine

    def choose(self, board: Board, dice: Dice, previous: Turn | None) -> Play:
        """Each request begins before the opponent's turn, so that the engine checks that turn."""
        position = str(previous.board if previous else board)
        history = previous.completed_names() if previous else []
        unplayed = dice_to_play(dice)
        play: Play = []
        while True:
            moves = history + Turn(board, dice, play).names()
            name = accepted(self.engine.ask(position, moves), (position, moves))["move"]
            if name == "pass":
                return play
            start, end = map(PLACE_NAMES.index, name.split("-"))
            # Where either die would bear a checker off, spar uses the higher.
            unplayed.remove(next(die for die in unplayed if (start, end) in board.after(play).moves(die)))
            play.append((start, end))
            if not unplayed or not board.after(play).moves(unplayed[0]):
                return play

    def check_last(self, turn: Turn) -> None:
        """No move follows the opponent's winning turn, so it needs a request of its own."""
        answer = self.engine.ask(str(turn.board), turn.names())
        if answer.get("returns", [0])[0] <= 0:
            raise SystemExit(f"by spar's rules, {turn.names()} does not win in {turn.board}: {answer}")


Player = GnubgPlayer | RandomPlayer | ModelPlayer


def rolls(seed: str) -> Iterator[Dice]:
    """The dice of one game. The opening roll is never a double."""
    rng = random.Random(seed)
    low, high = sorted(rng.sample(range(1, 7), 2))
    while True:
        yield high, low
        low, high = sorted(rng.choices(range(1, 7), k=2))


@dataclass
class Clock:
    """One side's time, in which a whole turn counts as a move."""

    seconds: float = 0.0
    turns: int = 0


def wins_game(
    player: Player, gnubg: GnubgPlayer, referee: Referee, moves_first: bool, seed: str, clocks: list[Clock]
) -> bool:
    board = Board.start()
    previous = None
    is_on_roll = moves_first
    for dice in rolls(seed):
        start = time.perf_counter()
        turn = Turn(board, dice, (player if is_on_roll else gnubg).choose(board, dice, previous))
        clock = clocks[0 if is_on_roll else 1]
        clock.seconds += time.perf_counter() - start
        clock.turns += 1
        if not referee.allows(turn):
            raise SystemExit(f"gnubg's rules do not allow {turn.completed_names()} in {board}")
        board = board.after(turn.play)
        if board.is_won():
            break
        board = board.turned()
        previous = turn
        is_on_roll = not is_on_roll
    if not is_on_roll and isinstance(player, ModelPlayer):
        player.check_last(turn)
    return is_on_roll


def play_pairs(name: str, sims: int, seeds: list[str]) -> tuple[list[float], list[Clock]]:
    """The player's share of the wins in each pair, and its clock and gnubg's."""
    clocks = [Clock(), Clock()]
    with ExitStack() as stack:
        # gnubg keeps files in the home directory.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        gnubg = stack.enter_context(closing(GnubgPlayer(home)))
        referee = stack.enter_context(closing(Referee(home)))
        player: Player
        if name == "gnubg":
            player = gnubg
        elif name == "random":
            player = RandomPlayer(referee)
        else:
            player = ModelPlayer(stack.enter_context(closing(JsonEngine(Path(name), sims))))
        shares = [
            statistics.fmean(wins_game(player, gnubg, referee, first, seed, clocks) for first in [True, False])
            for seed in seeds
        ]
    return shares, clocks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("player", help="a run directory, DIR@N, a model file, `gnubg` or `random`")
    parser.add_argument("--sims", type=int, default=100, help="simulations for each die [default: 100]")
    parser.add_argument("--games", type=int, default=5000, help="an even number of games [default: 5000]")
    parser.add_argument("--jobs", type=int, default=len(ALL_CORES), help="games at once [default: one for each core]")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the dice [default: 0]")
    arguments = parser.parse_args()
    if arguments.games < 4 or arguments.games % 2 or arguments.jobs < 1:
        parser.error("--games is an even number from 4, and --jobs is at least 1")
    if not GNUBG:
        parser.error("gnubg is not on the PATH; install Debian's package gnubg")

    seeds = [f"{arguments.seed} {pair}" for pair in range(arguments.games // 2)]
    with ProcessPoolExecutor(arguments.jobs) as pool:
        shares = [seeds[job :: arguments.jobs] for job in range(arguments.jobs)]
        jobs = [pool.submit(play_pairs, arguments.player, arguments.sims, share) for share in shares if share]
        results = [job.result() for job in jobs]
    pairs = [share for shares, _ in results for share in shares]
    sides = zip(*(clocks for _, clocks in results), strict=True)
    own_ms, gnubg_ms = (1000 * statistics.fmean(clock.seconds / clock.turns for clock in side) for side in sides)
    # The games of a pair share their dice, so the pairs are the independent samples.
    mean = statistics.fmean(pairs)
    margin = 1.96 * statistics.stdev(pairs) / len(pairs) ** 0.5
    print(
        f"against gnubg at 0 plies: {mean:.1%} of {arguments.games:,} games"
        f" (95% interval {max(mean - margin, 0):.1%} to {min(mean + margin, 1):.1%});"
        f" {own_ms:.2f} ms a turn against {gnubg_ms:.2f}"
    )


if __name__ == "__main__":
    main()
