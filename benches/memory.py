"""Compares `spar train`'s estimate of its memory with its measured peak.

python benches/memory.py --time 60s [CASE ...]
"""

import argparse
import os
import re
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from spar_cli import command

# High enough to refuse no case, and lower than the host's memory, so that the estimate for it is the one printed.
LIMIT_BYTES = 8_000_000_000
# Nothing grows, and generations come quickly, so that every cache of models fills.
STEADY = ["network.growth=0", "selfplay.simulation_growth=0", "checkpoint.min_steps=2", "gate.max_pairs=1"]
QUICK_GAMES = ["game=tictactoe", "selfplay.simulations=2", "training.batch_size=32", "ladder.pairs=1"]
CASES = {
    "default": [],
    "connect4": ["game=connect4"],
    "gomoku": ["game=gomoku", "selfplay.simulations=400", "selfplay.games_per_thread=64"],
    "games": ["selfplay.games_per_thread=4096"],
    "cache": ["game=connect4", "selfplay.cache=2000000"],
    "8x96": ["network={blocks=8,channels=96}", *QUICK_GAMES],
    "15x128": ["network={blocks=15,channels=128}", *QUICK_GAMES],
    "batch": ["training.batch_size=65536", "replay.reuse=1000"],
    "libtorch": ["training.precision=fp32", "training.batch_size=2048", "replay.reuse=100"],
}
# Each counter of /proc/PID/status, and the rlimit that bounds it. The host's RAM and a cgroup bound the first.
COUNTERS = {"RssAnon": None, "VmData": resource.RLIMIT_DATA, "VmSize": resource.RLIMIT_AS}


def estimate(line: list[str], rlimit: int | None) -> float:
    """The estimate that --dry-run prints under this kind of limit, in megabytes."""

    def restrict() -> None:
        if rlimit is not None:
            resource.setrlimit(rlimit, (LIMIT_BYTES, LIMIT_BYTES))

    stated = {"SPAR_MEMORY_MB": str(LIMIT_BYTES // 10**6)} if rlimit is None else {}
    text = subprocess.check_output([*line, "--dry-run"], text=True, env=os.environ | stated, preexec_fn=restrict)
    number, unit = re.findall(r"needs about ([\d.]+) ([MG])B", text)[0]
    return float(number) * (1000 if unit == "G" else 1)


def measure(line: list[str], megabytes: float) -> dict[str, float]:
    """Each counter's peak in megabytes, in a process whose SPAR_MEMORY_MB is `megabytes`."""

    def restrict() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (LIMIT_BYTES, LIMIT_BYTES))

    peaks = dict.fromkeys(COUNTERS, 0.0)
    env = os.environ | {"SPAR_LOG": "error", "SPAR_MEMORY_MB": f"{megabytes:.0f}"}
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, env=env, preexec_fn=restrict) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            for counter, kibibytes in re.findall(rf"({'|'.join(COUNTERS)}):\s+(\d+)", status):
                peaks[counter] = max(peaks[counter], int(kibibytes) * 1024 / 1e6)
            time.sleep(0.01)
    if process.returncode != 0:
        raise SystemExit(f"spar train ended with status {process.returncode}")
    return peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} [default: all]")
    parser.add_argument("--time", default="60s", help="how long each case trains")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    print("| Case, as measured / estimated MB | Resident | `ulimit -d` | `ulimit -v` |\n|---|---|---|---|")
    for name in args.cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            flags = ["--device=cpu", "--listen=127.0.0.1:0", f"--threads={args.threads}", f"--time={args.time}"]
            line = command("train", f"--run={folder}/run", *flags, settings=STEADY + CASES[name])
            estimates = {counter: estimate(line, rlimit) for counter, rlimit in COUNTERS.items()}
            peaks = measure(line, 1.05 * estimates["RssAnon"])
        cells = [f"{peaks[counter]:.0f} / {estimates[counter]:.0f}" for counter in COUNTERS]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
