"""Trains OpenSpiel's games with the installed `sparzero`, and prints a table in Markdown.

    python benches/open_spiel_games.py every --time 20s --jobs 2     # does each one train?
    python benches/open_spiel_games.py strength --time 3m            # do ten drawn games beat mcts:100?
    python benches/open_spiel_games.py strength hex "pig(players=3)" # or these

A game qualifies if its players take turns and nothing is hidden.
"""

import argparse
import functools
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyspiel
import sparzero

# No game that qualifies has three players by default.
THREE_PLAYERS = ["chinese_checkers(players=3)", "maedn(players=3)", "pig(players=3)", "quoridor(players=3)"]
# OpenSpiel 2.0.2 lists moves in this game that it then refuses to play, so another is drawn in its place.
FAULTY = "quoridor(players=3)"
SIMULATIONS = 100
BASELINE = "mcts:100"


def qualifying() -> list[Any]:
    kinds = pyspiel.GameType
    return [
        game_type
        for game_type in sorted(pyspiel.registered_games(), key=lambda game_type: game_type.short_name)
        if game_type.default_loadable
        and game_type.dynamics == kinds.Dynamics.SEQUENTIAL
        and game_type.information == kinds.Information.PERFECT_INFORMATION
    ]


def draw(seed: int) -> list[str]:
    """Ten of the games that spar takes: one for three players, one with chance, and any eight others."""
    modes = pyspiel.GameType.ChanceMode
    taken = [
        game_type
        for game_type in qualifying()
        if game_type.provides_observation_tensor and game_type.chance_mode != modes.SAMPLED_STOCHASTIC
    ]
    rng = random.Random(seed)
    for_three = rng.choice(THREE_PLAYERS)
    with_chance = rng.choice([game.short_name for game in taken if game.chance_mode != modes.DETERMINISTIC])
    others = rng.sample([game.short_name for game in taken if game.short_name != with_chance], 8)
    while for_three == FAULTY:
        for_three = rng.choice(THREE_PLAYERS)
    return [for_three, with_chance, *others]


def try_to_train(name: str, time: str, folder: Path) -> str:
    try:
        status = sparzero.train(f"openspiel:{name}", run=folder / name, time=time, progress=False).status()
    except sparzero.TrainingError as error:
        return f"| {name} | | | {error} |"
    return f"| {name} | {status.games:,} | {status.steps:,} | |"


def play_the_baseline(name: str, pairs: int, folder: Path) -> str:
    run = sparzero.Run(folder / name)
    # A player who is alone is compared with the baseline on the same dice.
    opponents = max(1, pyspiel.load_game(name).num_players() - 1)
    result = sparzero.match(run.agent(SIMULATIONS), *[BASELINE] * opponents, pairs=pairs)
    low, high = result.interval
    record = f"+{result.wins} ={result.draws} -{result.losses}"
    verdict = "yes" if low > 0.5 else "no"
    return f"| {name} | {run.status().games:,} | {record} | {result.score:.2f} ({low:.2f} to {high:.2f}) | {verdict} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["every", "strength"])
    parser.add_argument("games", nargs="*", help="by default, all that qualify, or the ten that the seed draws")
    parser.add_argument("--time", default="20s")
    parser.add_argument(
        "--jobs", type=int, default=1, help="how many games `every` trains, or `strength` plays, at once"
    )
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the runs; `strength` does not train those in it again")
    args = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        if args.measure == "every":
            print("| Game | Games | Steps | Error |\n|---|---|---|---|")
            names = args.games or [game_type.short_name for game_type in qualifying()]
            for row in ThreadPoolExecutor(args.jobs).map(lambda name: try_to_train(name, args.time, folder), names):
                print(row, flush=True)
        else:
            names = args.games or draw(args.seed)
            for name in names:
                if not (folder / name).exists():
                    sparzero.train(f"openspiel:{name}", run=folder / name, time=args.time, progress=False)
            print(
                f"| Game | Games trained on | Against {BASELINE} | Score | Beats it |\n|---|---|---|---|---|",
                flush=True,
            )
            play = functools.partial(play_the_baseline, pairs=args.pairs, folder=folder)
            for row in ProcessPoolExecutor(args.jobs).map(play, names):
                print(row, flush=True)


if __name__ == "__main__":
    main()
