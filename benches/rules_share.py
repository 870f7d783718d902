"""Profiles a training run with Linux's perf, and says where its self-play threads spend their time.

Each sample counts for the innermost function on its stack that belongs to the rules, the network or the search. So an
allocation counts for whichever of them asked for it. The rules include the input planes.
"""

import argparse
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from spar_cli import command

PART_OF_CRATE = {
    "spar_games": "rules",
    "spar_encoding": "rules",
    "cozy_chess": "rules",
    "spar_model": "network",
    "spar_search": "search",
    "spar_selfplay": "search",
}
CRATE = re.compile("|".join(PART_OF_CRATE))


def samples_by_part(profile: Path) -> Counter[str]:
    listing = ["perf", "script", "--input", str(profile), "--fields", "comm,ip,sym", "--no-inline"]
    # A sample is a paragraph: the thread's name, and then its stack from the innermost function outwards.
    samples = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split("\n\n")
    of_self_play = (sample for sample in samples if sample.lstrip().startswith("selfplay-"))
    crates = map(CRATE.search, of_self_play)
    return Counter(PART_OF_CRATE[crate[0]] if crate else "the rest" for crate in crates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--game", help="start a new run of this game")
    source.add_argument("--run", type=Path, help="resume a copy of this run")
    parser.add_argument("--time", default="30s", help="how long to train")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        profile = Path(folder, "perf.data")
        if args.run:
            shutil.copytree(args.run, run)
        game = ["--game", args.game] if args.game else []
        train = command("train", *game, "--run", run, "--time", args.time, "--device", "cpu", "--listen", "127.0.0.1:0")
        record = ["perf", "record", "--freq", "199", "--call-graph", "dwarf", "--output", str(profile), "--", *train]
        done = subprocess.run(record, capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        samples = samples_by_part(profile)
    for part, count in samples.most_common():
        print(f"{part}: {count / samples.total():.1%}")


if __name__ == "__main__":
    main()
