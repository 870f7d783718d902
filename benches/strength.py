"""Trains a game with the default settings on two cores, and measures how well its champion plays.

    python benches/strength.py reversi --time 1h --ntest "sh -c 'cd ntest && exec ./ntest'" --openings xot-small.txt
    python benches/strength.py connect4 --time 20m --exam begin-medium.txt middle-medium.txt begin-hard.txt
    python benches/strength.py gomoku9 --time 20m

Reversi plays four weak baselines, and NTest if it is given. With --exam, the champion is graded on solved positions.
Pig and backgammon are measured by pig.py and backgammon.py, 2048 by its mean score, and three-player Reversi by its
first places against two opponents.
Any other game, or Connect Four without --exam, plays plain Monte Carlo tree search with ten times the simulations.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from spar_cli import ALL_CORES, spar

TWO_CORES = set(sorted(ALL_CORES)[:2])
WEAK_PLAYERS = ["greedy", "random", "mcts:30", "alphabeta:1"]


def train(run: Path, game: str, duration: str) -> None:
    flags = ["--run", run, "--game", game, "--time", duration, "--device", "cpu", "--listen", "127.0.0.1:0"]
    spar("train", *flags, cores=TWO_CORES)
    peak_megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    disk_mebibytes = sum(file.stat().st_size for file in run.rglob("*") if file.is_file()) / 2**20
    status = json.loads(spar("status", "--run", run, "--json"))
    print(
        f"{game} in {duration}: {status['games']:,} games, {status['step']:,} steps, "
        f"{peak_megabytes:.0f} MB of memory at the peak, {disk_mebibytes:.0f} MiB on disk",
        flush=True,
    )


def play(model: Path, opponent: str, search: list[str], pairs: int, openings: Path | None) -> None:
    flags = [*search, f"--pairs={pairs}", "--times", "--json"]
    if openings:
        flags.append(f"--openings={openings}")
    report = json.loads(spar("match", model, opponent, *flags, cores=TWO_CORES))
    (pairing,) = report["pairings"]
    score = pairing["score"]
    own_ms, other_ms = report["move_milliseconds"]
    print(
        f"against {opponent} with {' '.join(search)}: {score['value']:.2f} ({score['low']:.2f} to {score['high']:.2f}),"
        f" {pairing['wins']} won, {pairing['draws']} drawn, {pairing['losses']} lost;"
        f" {own_ms:.1f} ms a move against {other_ms:.1f}",
        flush=True,
    )


def score_alone(model: Path) -> None:
    report = json.loads(spar("match", model, "--sims=100", "--pairs=100", "--json", cores=TWO_CORES))
    (mean,) = report["mean_intervals"]
    print(f"mean score of 100 games: {mean['value']:,.0f} ({mean['low']:,.0f} to {mean['high']:,.0f})", flush=True)


def play_two_opponents(model: Path) -> None:
    opponents = ["mcts:1000", "mcts:1000"]
    report = json.loads(spar("match", model, *opponents, "--sims=100", "--pairs=200", "--json", cores=TWO_CORES))
    share = report["first_place_intervals"][0]
    print(f"first in {share['value']:.1%} of 600 games ({share['low']:.1%} to {share['high']:.1%})", flush=True)


def grade(model: Path, positions: Path) -> None:
    report = json.loads(spar("exam", model, positions, "--sims=600", "--no-solver", "--json", cores=TWO_CORES))
    share = report["mistakes"] / report["positions"]
    print(
        f"{positions.stem}: {report['mistakes']} mistakes, {share:.1%} of {report['positions']} positions;"
        f" a mistake is possible in {report['decisive_positions']}",
        flush=True,
    )


def measure(model: Path, arguments: argparse.Namespace) -> None:
    for positions in arguments.exam:
        grade(model, positions)
    if arguments.game == "reversi":
        for opponent in WEAK_PLAYERS:
            play(model, opponent, ["--sims=32", "--no-solver"], 250, None)
        if arguments.ntest:
            for depth in arguments.depths:
                play(model, f"nboard:{depth}:{arguments.ntest}", ["--move-time=100ms"], 100, arguments.openings)
    elif arguments.game in ("pig", "backgammon"):
        subprocess.run([sys.executable, Path(__file__).with_name(f"{arguments.game}.py"), model], check=True)
    elif arguments.game == "2048":
        score_alone(model)
    elif arguments.game == "reversi3":
        play_two_opponents(model)
    elif not arguments.exam:
        play(model, "mcts:1000", ["--sims=100"], 50, arguments.openings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("game")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--time", help="how long to train")
    source.add_argument("--model", type=Path, help="measure this run or model file, and train nothing")
    parser.add_argument("--run", type=Path, help="a new directory to keep the run in [default: a temporary one]")
    parser.add_argument("--ntest", metavar="COMMAND", help="the command that starts NTest, with its book turned off")
    parser.add_argument("--depths", type=int, nargs="+", default=[13], help="NTest's depths [default: 13]")
    parser.add_argument("--openings", type=Path, metavar="FILE", help="the matches' openings [default: random moves]")
    parser.add_argument("--exam", type=Path, nargs="+", default=[], metavar="FILE", help="solved positions")
    arguments = parser.parse_args()
    # Find these mistakes now, and not after an hour of training.
    for path in [arguments.openings, *arguments.exam]:
        if path and not path.is_file():
            parser.error(f"{path} is not a file")
    if arguments.run and arguments.run.exists():
        parser.error(f"{arguments.run} exists; to measure it, give it as --model")

    if arguments.model:
        measure(arguments.model, arguments)
        return
    with tempfile.TemporaryDirectory() as folder:
        run = arguments.run or Path(folder, "run")
        train(run, arguments.game, arguments.time)
        measure(run, arguments)


if __name__ == "__main__":
    main()
