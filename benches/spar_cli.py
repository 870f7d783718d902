"""Runs the spar that `make build` made, or the one that $SPAR names."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

SPAR = os.environ.get("SPAR", str(Path(__file__).resolve().parent.parent / "target/release/spar"))
ALL_CORES = os.sched_getaffinity(0)


def command(*arguments: object, settings: Iterable[str] = ()) -> list[str]:
    """The command line, with a `--set` for each setting."""
    return [SPAR, *map(str, arguments), *(f"--set={setting}" for setting in settings)]


def spar(*arguments: object, settings: Iterable[str] = (), cores: set[int] = ALL_CORES) -> str:
    """Returns its standard output. A failure ends the script with its standard error."""
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores)), *command(*arguments, settings=settings)]
    done = subprocess.run(pinned, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"spar {arguments[0]} failed:\n{done.stderr}")
    return done.stdout
