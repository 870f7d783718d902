"""Measures how much Elo a change of settings gains or loses, at equal wall time.

Each variant and a baseline train on one core, once for each seed. The variant's last generation then plays the
baseline's of the same seed. The baseline has the default settings, apart from those given with --set.
A variant is one or more settings, separated by spaces:

    python benches/ablate.py --time 3m --seeds 2 selfplay.cache=0 "replay.reuse=6 training.batch_size=256"
"""

import argparse
import json
import math
import queue
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from spar_cli import ALL_CORES, spar

# The gate and the ladder do not affect what is learned, so they get as little time as possible.
LEAST_EVALUATION = ["ladder.pairs=0", "gate.max_pairs=1", "gate.time_share=0.001"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("variants", nargs="+")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for every run")
    parser.add_argument("--game", default="reversi")
    parser.add_argument("--time", default="3m", help="the length of each run")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--pairs", type=int, default=150, help="pairs of games for each seed")
    parser.add_argument("--sims", type=int, default=24, help="simulations a move in those games")
    arguments = parser.parse_args()
    free_cores: queue.Queue[int] = queue.Queue()
    for core in ALL_CORES:
        free_cores.put(core)

    def on_a_core(*line: object, settings: list[str]) -> str:
        core = free_cores.get()
        try:
            return spar(*line, settings=settings, cores={core})
        finally:
            free_cores.put(core)

    def train(run: Path, variant: str, seed: int) -> str:
        flags = ["--game", arguments.game, "--time", arguments.time, "--seed", seed, "--device", "cpu"]
        settings = [*LEAST_EVALUATION, *arguments.set, *variant.split()]
        on_a_core("train", "--run", run, "--listen", "127.0.0.1:0", *flags, settings=settings)
        return f"{run}@{json.loads(spar('status', '--run', run, '--json'))['generation']}"

    def score(model: str, baseline: str) -> float:
        flags = ["--sims", arguments.sims, "--pairs", arguments.pairs, "--no-solver", "--json"]
        return json.loads(on_a_core("match", model, baseline, *flags, settings=[]))["score"]["value"]

    seeds = range(1, arguments.seeds + 1)
    # The first, which changes nothing, is the baseline.
    variants = ["", *arguments.variants]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(ALL_CORES)) as pool:
        models = [
            [pool.submit(train, Path(folder, f"{index}-{seed}"), variant, seed) for seed in seeds]
            for index, variant in enumerate(variants)
        ]
        baselines, *others = [[model.result() for model in row] for row in models]
        print("| Variant | Elo against the baseline | Score with each seed |\n|---|---|---|")
        for variant, row in zip(arguments.variants, others, strict=True):
            scores = list(pool.map(score, row, baselines))
            mean = min(max(statistics.mean(scores), 0.001), 0.999)
            elo = 400 * math.log10(mean / (1 - mean))
            each = ", ".join(f"{one:.2f}" for one in scores)
            print(f"| `{variant}` | {elo:+.0f} | {each} |", flush=True)


if __name__ == "__main__":
    main()
