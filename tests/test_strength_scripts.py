"""The outside measures of strength in benches/, against published figures and with real engines."""

import os
import re
import shutil
import sys

import pytest
from rig import BIN, ROOT, run

needs_gnubg = pytest.mark.skipif(not shutil.which("gnubg", path=f"{os.defpath}:/usr/games"), reason="no gnubg")


def measure(script, *arguments):
    env = os.environ | {"SPAR": str(BIN / "spar")}
    return run(sys.executable, ROOT / "benches" / script, *arguments, "--jobs", 2, env=env)


def untrained_model(game, folder):
    settings = [
        "--set=stop.steps=1",
        "--set=replay.min_positions=200",
        "--set=ladder.pairs=0",
        "--set=gate.max_pairs=2",
    ]
    run(BIN / "spar", "train", "--game", game, "--run", folder, "--device=cpu", "--listen=127.0.0.1:0", *settings)
    return f"{folder}@0"


def test_pig_is_solved_as_neller_and_presser_found():
    report = measure("pig.py", "--hold-at", 20)
    assert "the first player wins 0.5306" in report
    assert "against optimal play: 0.46" in report


def test_search_alone_plays_a_short_game_of_pig_optimally(tmp_path):
    report = measure("pig.py", untrained_model("pig,goal=6", tmp_path), "--goal", 6)
    assert "of 4 reachable choices" in report
    assert "against optimal play: 0.5000" in report


@needs_gnubg
def test_gnubg_splits_each_pair_with_itself():
    assert "50.0% of 10 games" in measure("backgammon.py", "gnubg", "--games", 10)


@needs_gnubg
def test_gnubg_and_spar_accept_each_others_plays_and_an_untrained_model_loses(tmp_path):
    report = measure("backgammon.py", untrained_model("backgammon", tmp_path), "--games", 20, "--sims", 0)
    assert float(re.search(r"([\d.]+)% of 20 games", report)[1]) <= 10
