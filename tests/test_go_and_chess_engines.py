"""GNU Go and Stockfish as opponents."""

import json
import shlex

import pytest
from rig import BIN, GNU_GO, STOCKFISH, run

BRIEFLY = [
    "stop.steps=2",
    "replay.min_positions=500",
    "selfplay.games_per_thread=4",
    "selfplay.simulations=4",
    "gate.simulations=2",
    "gate.max_pairs=1",
    "ladder.simulations=2",
    "ladder.pairs=2",
    'ladder.baselines=["random"]',
]
OPPONENTS = {
    "go7": f"gtp:{shlex.join(GNU_GO)} --level 0",
    "chess": f"uci:{STOCKFISH},option.UCI_Elo=1350,nodes=2000",
}


@pytest.mark.parametrize("game", OPPONENTS)
def test_it_joins_the_ladder_and_beats_a_barely_trained_model(game, tmp_path):
    flags = [f"--set={setting}" for setting in BRIEFLY]
    opponent = f"--opponent=guest={OPPONENTS[game]}"
    said = run(BIN / "spar", "train", "--run", tmp_path, "--listen=127.0.0.1:0", f"--game={game}", opponent, *flags)
    assert "forfeit" not in said
    strength = json.loads(run(BIN / "spar", "status", "--run", tmp_path, "--json"))["strength"]
    (versus,) = (versus for versus in strength["against"] if versus["name"] == "guest")
    assert versus["score"]["value"] < 0.5


def test_gnu_go_is_told_the_size_the_komi_and_the_handicap(tmp_path):
    log = tmp_path / "commands"
    engine = f"tee -a {shlex.quote(str(log))} | {shlex.join(GNU_GO)} --level 0"
    game = "--game=go7,komi=0.5,handicap=2"
    said = run(BIN / "spar", "match", f"gtp:sh -c {shlex.quote(engine)}", "random", game, "--pairs=1", "--threads=1")
    assert "forfeit" not in said
    assert {"boardsize 7", "komi 0.5", "play black c3", "play black e5"} <= set(log.read_text().splitlines()[:7])
