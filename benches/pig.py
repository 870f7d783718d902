"""The exact probability that a model of Pig beats optimal play, averaged over both seats. The best possible is 0.5.

    python benches/pig.py runs/pig --sims 200 --jobs 2
    python benches/pig.py --hold-at 20

Value iteration solves the game. The model is asked for its move in every position that it can reach against the
solution, and the same iteration evaluates those moves. No game is played, so there is no sampling error.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from json_engine import JsonEngine, accepted
from numpy.typing import NDArray
from spar_cli import ALL_CORES

# Whether the mover holds, `[turn total, own score, other score]`.
Policy = NDArray[np.bool_]
# The mover's probability of winning at the start of a turn, `[own score, other score]`.
Values = NDArray[np.float64]
# A turn total, the mover's score and the other's.
Position = tuple[int, int, int]

SCORING_FACES = range(2, 7)
PRECISION = 1e-12


def back_up(opponent: Values, policy: Policy | None) -> tuple[Values, Policy]:
    """The values of a turn that is followed by the opponent's, and its moves: those of the policy, or else the best."""
    goal = len(opponent)
    after_turn = 1 - opponent.T
    # Whatever is not overwritten has reached the goal.
    wins = np.ones((goal + max(SCORING_FACES), goal, goal))
    holds = np.zeros((goal, goal, goal), dtype=bool)
    for total in reversed(range(goal)):
        short = goal - total
        rolling = (after_turn[:short] + sum(wins[total + face, :short] for face in SCORING_FACES)) / 6
        holding = after_turn[total:]
        if total > 0:
            holds[total, :short] = holding > rolling if policy is None else policy[total, :short]
        wins[total, :short] = np.where(holds[total, :short], holding, rolling)
    return wins[0], holds


def solve(goal: int) -> tuple[float, Policy]:
    """The first player's probability of winning under optimal play, and that play."""
    values = np.full((goal, goal), 0.5)
    while True:
        previous = values
        values, policy = back_up(previous, None)
        if np.abs(values - previous).max() < PRECISION:
            return values[0, 0], policy


def evaluate(policy: Policy, opponent: Policy) -> tuple[float, float]:
    """The policy's probability of winning as the first player, and as the second."""
    own = np.full(policy.shape[1:], 0.5)
    while True:
        previous = own
        other, _ = back_up(previous, opponent)
        own, _ = back_up(other, policy)
        if np.abs(own - previous).max() < PRECISION:
            return own[0, 0], 1 - other[0, 0]


def successors(position: Position, holds: bool, goal: int) -> list[tuple[bool, Position]]:
    """The unfinished positions that can follow a move, each with whether the turn has passed."""
    total, own, other = position
    if holds:
        return [(True, (0, other, own + total))]
    scoring = [(False, (total + face, own, other)) for face in SCORING_FACES if own + total + face < goal]
    return [(True, (0, other, own)), *scoring]


def ask_holds(engines: list[JsonEngine], positions: list[Position]) -> dict[Position, bool]:
    def ask_share(job: int) -> dict[Position, bool]:
        share = positions[job :: len(engines)]
        texts = [f"{own} {other} 1 {total}" for total, own, other in share]
        answers = map(accepted, engines[job].ask_all(texts), texts)
        return {position: answer["move"] == "hold" for position, answer in zip(share, answers, strict=True)}

    with ThreadPoolExecutor(len(engines)) as pool:
        return {
            position: holds for share in pool.map(ask_share, range(len(engines))) for position, holds in share.items()
        }


def model_policy(engines: list[JsonEngine], optimal: Policy) -> tuple[Policy, list[Position]]:
    """The model's moves, and the positions in which it was asked. It never reaches the others against optimal play."""
    policy = np.zeros_like(optimal)
    asked: list[Position] = []
    # Each position comes with whether the model is to move in it.
    frontier = {(True, (0, 0, 0)), (False, (0, 0, 0))}
    seen = set(frontier)
    while frontier:
        # A turn begins with a roll, so there is nothing to ask.
        choices = sorted(position for is_model, position in frontier if is_model and position[0] > 0)
        for position, holds in ask_holds(engines, choices).items():
            policy[position] = holds
        asked += choices
        reached = set()
        for is_model, position in frontier:
            holds = (policy if is_model else optimal)[position]
            reached |= {(is_model != passed, after) for passed, after in successors(position, holds, len(optimal))}
        frontier = reached - seen
        seen |= frontier
    return policy, asked


def expect_goal(engine: JsonEngine, goal: int) -> None:
    if "error" in engine.ask(f"{goal - 1} 0 1 0") or "error" not in engine.ask(f"{goal} 0 1 0"):
        raise SystemExit(f"the model does not play two-player Pig with a goal of {goal}; check --goal")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    player = parser.add_mutually_exclusive_group(required=True)
    player.add_argument("model", nargs="?", type=Path, help="a run directory, DIR@N or a model file")
    player.add_argument("--hold-at", type=int, metavar="N", help="measure the player who holds at this turn total")
    parser.add_argument("--sims", type=int, default=200, help="simulations for each move [default: 200]")
    parser.add_argument("--jobs", type=int, default=len(ALL_CORES), help="engines at once [default: one for each core]")
    parser.add_argument("--goal", type=int, default=100, help="the model's option `goal` [default: 100]")
    arguments = parser.parse_args()
    if arguments.jobs < 1 or arguments.goal < 2:
        parser.error("--jobs is at least 1, and --goal at least 2")

    first_wins, optimal = solve(arguments.goal)
    print(f"under optimal play the first player wins {first_wins:.4f}", flush=True)
    if arguments.model:
        with ExitStack() as stack:
            engines = [
                stack.enter_context(closing(JsonEngine(arguments.model, arguments.sims))) for _ in range(arguments.jobs)
            ]
            expect_goal(engines[0], arguments.goal)
            policy, asked = model_policy(engines, optimal)
        early = sum(policy[position] and not optimal[position] for position in asked)
        late = sum(optimal[position] and not policy[position] for position in asked)
        print(f"of {len(asked):,} reachable choices, it wrongly holds in {early:,} and wrongly rolls in {late:,}")
    else:
        policy = np.zeros_like(optimal)
        policy[max(arguments.hold_at, 1) :] = True
    first, second = evaluate(policy, optimal)
    print(f"against optimal play: {(first + second) / 2:.4f} ({first:.4f} moving first, {second:.4f} moving second)")


if __name__ == "__main__":
    main()
