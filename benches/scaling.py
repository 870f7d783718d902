"""Checks that a run's rate and memory do not depend on how many games it has stored.

It fills one run with ten times the games of another, and then resumes copies of the two in turn. The network is tiny
and hardly learns, so that both play alike and the database gets as much load as possible.
Both replay windows are full.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from spar_cli import command, spar

FLAGS = ["--device", "cpu", "--listen", "127.0.0.1:0"]
COMMON = [
    "network={blocks=1, channels=16, growth=0}",
    "replay={min_positions=100000, max_positions=100000}",
    "training.learning_rate=0.0000001",
    "checkpoint={min_steps=200, growth=0}",
    "selfplay.simulation_growth=0",
    "ladder.pairs=0",
    "gate.max_pairs=8",
]
FILLING = ["selfplay={simulations=2, solver_nodes=0}", "replay.reuse=0.01"]
MEASURING = ["selfplay.simulations=16", "replay.reuse=2", "stop.games=0"]
TURNS = 3


def games(run: Path) -> int:
    return json.loads(spar("status", "--run", run, "--json"))["games"]


def resume(run: Path, seconds: int) -> dict[str, float]:
    """Games a second and peak memory, from the start of the process to its end."""
    copy = Path(shutil.copytree(run, run.with_name("copy")))
    before = games(copy)
    start = time.perf_counter()
    line = command("train", "--run", copy, "--time", f"{seconds}s", *FLAGS, settings=MEASURING)
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"this failed: {' '.join(line)}")
    elapsed = time.perf_counter() - start
    figures = {"games_per_second": (games(copy) - before) / elapsed, "peak_megabytes": usage.ru_maxrss / 1024}
    shutil.rmtree(copy)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--games", type=int, default=10_000, help="games in the smaller run")
    parser.add_argument("--seconds", type=int, default=20, help="the length of each measurement")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        runs = [Path(folder, name) for name in ["small", "large"]]
        for run, count in zip(runs, [arguments.games, 10 * arguments.games], strict=True):
            spar("train", "--run", run, *FLAGS, settings=[*COMMON, *FILLING, f"stop.games={count}"])
        turns = [[resume(run, arguments.seconds) for run in runs] for _ in range(TURNS)]
        report: dict[str, object] = {"stored_games": [games(run) for run in runs]}
    for name in turns[0][0]:
        small, large = (statistics.median(turn[index][name] for turn in turns) for index in [0, 1])
        report[name] = {"small": round(small, 1), "large": round(large, 1), "ratio": round(large / small, 3)}
    print(json.dumps(report))


if __name__ == "__main__":
    main()
