"""Records what mctx's Gumbel search does on tic-tac-toe, for `tests/mctx.rs` to compare with.

Run `pip install mctx`, then `python record.py > cases.jsonl`.
"""

import functools
import json

import jax
import jax.numpy as jnp
import mctx

LINES = jnp.array([0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124])
ACTIONS = jnp.arange(9)
OPENINGS = [[], [4], [0, 4], [8, 1, 3], [0, 4, 8, 2], [1, 3, 5, 7], [0, 1, 4, 8, 3], [0, 1, 2, 4, 7, 6]]
BUDGETS = [(3, 8), (16, 8), (16, 4), (50, 3), (100, 16)]

Board = tuple[jax.Array, jax.Array]
"""The marks of the player to move, and those of the other. Each is `[batch]`."""


def taken(board: Board) -> jax.Array:
    return ((board[0] | board[1])[:, None] >> ACTIONS) & 1 == 1


def network(board: Board) -> tuple[jax.Array, jax.Array]:
    """Arbitrary logits and values. The Rust test has the same formulas."""
    own, other = board
    logits = ((own * 13 + other * 7)[:, None] + ACTIONS * 29) % 41 / 16 + ACTIONS / 512
    return jnp.where(taken(board), -1e9, logits), ((own * 37 + other * 101) % 201 - 100) / 128


def step(_params: None, _key: jax.Array, action: jax.Array, board: Board) -> tuple[mctx.RecurrentFnOutput, Board]:
    marks = board[0] | 1 << action
    won = (marks[:, None] & LINES == LINES).any(axis=1)
    after = (board[1], marks)
    logits, value = network(after)
    discount = jnp.where(won | taken(after).all(axis=1), 0.0, -1.0)
    return mctx.RecurrentFnOutput(reward=won * 1.0, discount=discount, prior_logits=logits, value=value), after


def main() -> None:
    def marks(last: int) -> jax.Array:
        return jnp.array([sum(1 << square for square in moves[::-1][last::2]) for moves in OPENINGS])

    board = (marks(1), marks(0))
    logits, value = network(board)
    sigma = functools.partial(
        mctx.qtransform_completed_by_mix_value, value_scale=0.05, maxvisit_init=50.0, rescale_values=False
    )
    for simulations, root_moves in BUDGETS:
        found = mctx.gumbel_muzero_policy(
            None,
            jax.random.key(0),
            mctx.RootFnOutput(prior_logits=logits, value=value, embedding=board),
            step,
            simulations,
            invalid_actions=taken(board),
            qtransform=sigma,
            max_num_considered_actions=root_moves,
            gumbel_scale=0.0,
        )
        for index, moves in enumerate(OPENINGS):
            case = {
                "moves": moves,
                "simulations": simulations,
                "root_moves": root_moves,
                "action": int(found.action[index]),
                "visits": found.search_tree.children_visits[index, 0].tolist(),
                "policy": [round(p, 5) for p in found.action_weights[index].tolist()],
            }
            print(json.dumps(case))


if __name__ == "__main__":
    main()
