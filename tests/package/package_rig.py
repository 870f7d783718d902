"""What the tests of the Python package share. `make test-python` builds the package and runs them."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import sparzero
from rig import ROOT

EXAMPLES = ROOT / "examples/python"
# `pip install --target` puts the commands beside the package.
BESIDE_PACKAGE = Path(sparzero.__file__).parent.parent / "bin"
SCRIPTS = BESIDE_PACKAGE if BESIDE_PACKAGE.is_dir() else Path(sys.executable).parent
# Enough to play, train and publish, in a second or two.
BRIEF = {"stop.steps": 30, "ladder.pairs": 0, "gate.max_pairs": 8, "training.warmup_steps": 5}
BRIEF_FLAGS = ["--listen=127.0.0.1:0", *(f"--set={key}={value}" for key, value in BRIEF.items())]
# Games in Python are the slow part, so the tests that learn train on each position many times.
LEARNING = {"replay.reuse": 32, "gate.max_pairs": 16}

NIM = """
import sparzero

class Nim(sparzero.Game):
    num_players, num_actions, max_moves = 2, 3, 21
    def __init__(self): self.left, self.turn = 21, 0
    def current_player(self): return self.turn
    def legal_actions(self): return list(range(min(3, self.left)))
    def apply_action(self, action): self.left -= action + 1; self.turn ^= 1
    def is_terminal(self): return self.left == 0
    def returns(self): return [1.0, -1.0] if self.turn else [-1.0, 1.0]
    def observation(self): return [float(self.left == n) for n in range(22)]
"""


def define(source, name):
    """The class of this name, as a script would define it."""
    namespace = {"__name__": "__main__"}
    exec(compile(source, "<cell>", "exec"), namespace)
    return namespace[name]


def nim_with(body, name="Variant"):
    """The source of Nim, and of a subclass with this body."""
    return f"{NIM}\nclass {name}(Nim):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"


def spar(*arguments, code=0, program="spar", **options):
    """Runs one of the package's commands to its end."""
    command = [SCRIPTS / program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == code, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done


def status_of(run):
    return json.loads(spar("status", "--run", run, "--json").stdout)


def marked_environment(mark):
    return os.environ | {"SPAR_TEST_MARK": str(mark)}


def processes_marked(mark):
    """The processes that have inherited `marked_environment`."""
    found = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        try:
            if f"SPAR_TEST_MARK={mark}".encode() in environ.read_bytes().split(b"\0"):
                found.append(int(environ.parent.name))
        except OSError:
            pass
    return found
