"""Checks a run's own ratings against fresh games, with the default settings on two cores.

    python benches/ratings.py gain reversi 1h DIR
    python benches/ratings.py scale reversi 10m DIR
    SPAR=target/release/examples/slow_rules python benches/ratings.py slow slow-reversi 20m DIR

gain   compares the gain in the status with that in 600 games between the same two champions.
scale  trains three seeds, and compares the differences of their ratings with those in a tournament.
slow   counts the ratings and the idle seconds, and plays each champion against the newest generation of its reign.

The runs are kept under DIR. One that is there already is measured without more training.
"""

import argparse
import itertools
import json
import os
import sqlite3
import subprocess
import time
import urllib.request
from pathlib import Path
from typing import Any

from spar_cli import ALL_CORES, command, spar

TWO_CORES = set(sorted(ALL_CORES)[:2])
# The champion must be fresh from this time on.
WARM_UP_SECONDS = 300


def training(run: Path, game: str, duration: str, seed: int) -> list[object]:
    return ["train", "--run", run, "--game", game, "--time", duration, f"--set=seed={seed}", "--listen=127.0.0.1:0"]


def train(run: Path, game: str, duration: str, seed: int = 0) -> dict[str, Any]:
    """Returns the strength of the run's champion."""
    if not run.exists():
        print(spar(*training(run, game, duration, seed), "--device=cpu", cores=TWO_CORES), flush=True)
    strength: dict[str, Any] = json.loads(spar("status", "--run", run, "--json"))["strength"]
    return strength


def query(run: Path, select: str) -> list[Any]:
    with sqlite3.connect(f"{(run / 'run.sqlite').resolve().as_uri()}?mode=ro", uri=True) as database:
        return database.execute(select).fetchall()


def match(first: str, second: str, simulations: int, pairs: int) -> dict[str, Any]:
    """Plays as the ladder does, from openings that it has not used."""
    flags = [f"--sims={simulations}", "--no-solver", f"--pairs={pairs}", "--seed=1234", "--json"]
    report: dict[str, Any] = json.loads(spar("match", first, second, *flags, cores=TWO_CORES))
    return report


def interval(estimate: dict[str, float], decimals: int = 0) -> str:
    return "{value:.{0}f} ({low:.{0}f} to {high:.{0}f})".format(decimals, **estimate)


def check_gain(folder: Path, game: str, duration: str) -> None:
    run = folder / game
    strength = train(run, game, duration)
    gain = strength["gain"]
    measured = match(f"{run}@{strength['generation']}", f"{run}@{gain['since']}", strength["simulations"], 300)["elo"]
    print(f"since {gain['since_seconds']:.0f} s the status has {interval(gain['total'])}")
    print(f"600 games give {interval(measured)}")


def check_scale(folder: Path, game: str, duration: str) -> None:
    runs = {seed: folder / f"{game}-{seed}" for seed in (1, 2, 3)}
    strengths = {seed: train(run, game, duration, seed) for seed, run in runs.items()}
    players = [f"{seed}={run}" for seed, run in runs.items()]
    flags = [f"--sims={strengths[1]['simulations']}", "--no-solver", "--pairs=300", "--seed=1234", "--json"]
    report = json.loads(spar("tournament", *players, *flags, cores=TWO_CORES))
    measured = {int(player["name"]): player["elo"]["value"] for player in report["players"]}
    for seed, strength in strengths.items():
        print(f"seed {seed} is rated {strength['elo']['value']:.0f} ± {strength['margin_among_runs']:.0f}")
    for first, second in itertools.combinations(runs, 2):
        rated = strengths[first]["elo"]["value"] - strengths[second]["elo"]["value"]
        played = measured[first] - measured[second]
        print(f"seed {first} against {second}: {rated:+.0f} by the ratings, {played:+.0f} in the tournament")


def train_and_watch(run: Path, game: str, duration: str) -> None:
    """Counts the seconds in which self-play has used no CPU time, and those in which training has used none either."""
    cores = ",".join(map(str, TWO_CORES))
    pinned = ["taskset", "--cpu-list", cores, *command(*training(run, game, duration, 0), "--device=cpu")]
    process = subprocess.Popen(pinned, stderr=subprocess.DEVNULL)
    time.sleep(5)
    ((address,),) = query(run, "SELECT address FROM run")
    samples = []
    while process.poll() is None:
        try:
            with urllib.request.urlopen(f"http://{address}/api/v1/status") as response:
                status = json.load(response)
        except OSError:
            break
        if status["state"] != "finished":
            samples.append(status["time"])
        time.sleep(1)
    process.wait()
    seconds = list(itertools.pairwise(samples))
    without_play = [(before, after) for before, after in seconds if after["selfplay"] == before["selfplay"]]
    idle = sum(after["training"] == before["training"] for before, after in without_play)
    print(f"of {len(seconds)} seconds, {len(without_play)} had no self-play, and {idle} no training either")


def check_slow(folder: Path, game: str, duration: str) -> None:
    run = folder / game
    if not run.exists():
        train_and_watch(run, game, duration)
    select = "SELECT min(rounds.created_ms) - run.created_ms FROM rounds, run GROUP BY generation ORDER BY 1"
    ratings = [milliseconds / 1000 for (milliseconds,) in query(run, select)]
    print(f"{len(ratings)} ratings, the first after {ratings[0]:.0f} s")
    reigns = query(
        run,
        """SELECT champion, max(number), max(seconds) FROM generations JOIN (
               SELECT generation AS champion, lead(created_ms) OVER (ORDER BY id) AS replaced_ms FROM promotions
           ) ON created_ms <= replaced_ms GROUP BY champion""",
    )
    # The rules are the same at any speed.
    os.environ["MOVE_MICROSECONDS"] = "0"
    for champion, newest, seconds in reigns:
        if seconds >= WARM_UP_SECONDS:
            score = match(f"{run}@{newest}", f"{run}@{champion}", 32, 100)["score"]
            print(f"at {seconds:.0f} s, generation {newest} scores {interval(score, 2)} against {champion}", flush=True)


def main() -> None:
    checks = {"gain": check_gain, "scale": check_scale, "slow": check_slow}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("game")
    parser.add_argument("time", help="how long each run trains")
    parser.add_argument("folder", type=Path, metavar="DIR")
    arguments = parser.parse_args()
    checks[arguments.check](arguments.folder, arguments.game, arguments.time)


if __name__ == "__main__":
    main()
