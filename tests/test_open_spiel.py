"""The rules of the built-in games against OpenSpiel's, at every position of seeded random games."""

import random

import pyspiel
import pytest
from rig import BIN, free_port, get, running, until


def placement(size):
    return lambda state, action: f"{chr(ord('a') + action % size)}{action // size + 1}"


def step(state, action):
    """OpenSpiel numbers the rows from the bottom, and marks a capture."""
    name = state.action_to_string(action)
    return f"{name[0]}{9 - int(name[1])}{name[2]}{9 - int(name[3])}"


GAMES = {
    "gomoku": ("mnk(m=15,n=15,k=5)", placement(15), 8),
    "gomoku9": ("mnk(m=9,n=9,k=5)", placement(9), 30),
    "breakthrough": ("breakthrough", step, 30),
}


@pytest.mark.parametrize("game", GAMES)
def test_the_legal_moves_and_the_result_are_the_same(game, tmp_path):
    (theirs, name_of, count) = GAMES[game]
    rng = random.Random(0)
    url = f"http://127.0.0.1:{free_port()}"
    with running(BIN / "spar-server", "--run", tmp_path, "--listen", url[7:], "--game", game):
        until(url, "the server")
        for _ in range(count):
            state = pyspiel.load_game(theirs).new_initial_state()
            moves = []
            while True:
                line = get(url, f"line?moves={','.join(moves)}")
                ours = {move["name"]: move["action"] for move in line["legal"]}
                assert ours.keys() == {name_of(state, action) for action in state.legal_actions()}, state
                if state.is_terminal():
                    break
                assert (line["end"]["to_move"], line["end"]["result"]) == (state.current_player(), None)
                action = rng.choice(state.legal_actions())
                moves.append(str(ours[name_of(state, action)]))
                state.apply_action(action)
            assert line["end"]["result"] == state.returns()[0]
