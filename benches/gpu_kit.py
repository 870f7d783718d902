#!/usr/bin/env python3
"""Checks and measures spar on this host's GPU, and writes one report to attach to a bug.

It needs PyTorch 2.11 for CUDA 13, and no network. `make gpu-kit` packs it as `run`, beside the binary.
It exits 1 if any step has failed. A network that does not fit in the GPU's memory or in the time is skipped.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import importlib.util
import json
import os
import platform
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROLES = ["spar-server", "spar-selfplay", "spar-optimizer", "spar-evaluator"]
# What a run needs beyond its --time, to start and to exit.
RUN_OVERHEAD_SECONDS = 12
LOG_LINES = 40
# The time allowed for `spar status` and `spar check` on a run that has ended.
READING_SECONDS = 10
# A model that scores less against the random player has learned nothing.
LEAST_SCORE = 0.6
# With fewer games than this, a run may rightly have taken no step.
ENOUGH_GAMES = 100


class Skipped(Exception):
    """The step cannot be taken on this host."""


class Failed(Exception):
    """The step has found a fault."""


class TimedOut(Failed):
    """A command has used up the step's time."""


@dataclass
class Step:
    title: str
    # Its relative share of the time. Time that a step leaves unused goes to the later steps.
    weight: float
    # Runs the step, and returns its findings in Markdown.
    take: Callable[[], str]


@dataclass
class Result:
    title: str
    verdict: str
    seconds: float
    text: str


def code_block(text: str) -> str:
    return "````\n" + text.strip() + "\n````"


def library_path() -> str:
    """LD_LIBRARY_PATH, with PyTorch's libraries in front unless it already leads to a libtorch."""
    folders = [folder for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    if any((Path(folder) / "libtorch.so").exists() for folder in folders):
        return ":".join(folders)
    spec = importlib.util.find_spec("torch")
    if os.environ.get("LIBTORCH"):
        folders.insert(0, str(Path(os.environ["LIBTORCH"]) / "lib"))
    elif spec and spec.origin:
        folders.insert(0, str(Path(spec.origin).parent / "lib"))
    return ":".join(folders)


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


class Commands:
    """Runs spar in a scratch folder, within the time of the current step, and keeps that step's log."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.deadline = 0.0
        self.log = folder / "log"
        binary = Path(__file__).resolve().with_name("spar")
        for name in ["spar", *ROLES]:
            (folder / name).symlink_to(binary)
        # Any other of spar's variables could point a command at a real run.
        kept = {"SPAR_FAST_PATHS", "SPAR_GPU_MEMORY", "SPAR_LOG"}
        inherited = {name: value for name, value in os.environ.items() if name in kept or not name.startswith("SPAR_")}
        address = free_address()
        self.env = {**inherited, "LD_LIBRARY_PATH": library_path(), "SPAR_LISTEN": address, "SPAR_SERVER": address}

    def begin_step(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds
        self.log.write_text("")

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)

    @contextlib.contextmanager
    def started(self, *words: str) -> Iterator[subprocess.Popen[str]]:
        """Starts a command. Leaving the context kills the process, if it is still running."""
        with self.log.open("a") as log:
            print("$", shlex.join(words), file=log, flush=True)
            command = [str(self.folder / words[0]), *words[1:]]
            with subprocess.Popen(
                command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, stderr=log, text=True
            ) as process:
                try:
                    yield process
                finally:
                    process.kill()

    def finish(self, process: subprocess.Popen[str]) -> str:
        """Waits for the process until the step's deadline, and returns its standard output."""
        try:
            output, _ = process.communicate(timeout=self.seconds_left())
        except subprocess.TimeoutExpired:
            raise TimedOut("It did not end in its time.") from None
        if process.returncode == 0:
            return output
        if "does not fit in the memory" in self.log.read_text() + output:
            raise Skipped("It does not fit in the GPU's memory.")
        raise Failed(f"It exited with status {process.returncode}.\n\n{code_block(output) if output else ''}")

    def run(self, *words: str) -> str:
        with self.started(*words) as process:
            return self.finish(process)

    def watch(self, processes: list[subprocess.Popen[str]]) -> str:
        """Waits until any of a run's processes ends, and returns the last status that named a bottleneck."""
        seen = "No status named a bottleneck."
        while all(process.poll() is None for process in processes) and self.seconds_left() > 0:
            time.sleep(3)
            command = [str(self.folder / "spar"), "status", "--server", self.env["SPAR_SERVER"]]
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=3, check=False)
                if "bottleneck" in status.stdout:
                    seen = status.stdout
        return seen

    def log_excerpt(self) -> str:
        routine = ("is the new champion", "is not promoted")
        lines = [line for line in self.log.read_text().splitlines() if not any(words in line for words in routine)]
        if len(lines) > LOG_LINES:
            lines = [*lines[: LOG_LINES // 2], "...", *lines[-LOG_LINES // 2 :]]
        return "\n".join(line[:400] for line in lines)


def table(rows: dict[str, dict[str, Any]], unit: str) -> str:
    """A Markdown table with one row for each set of fast paths."""
    columns = list(rows["all"])
    lines = [f"| {unit} | " + " | ".join(columns) + " |", "|---" * (1 + len(columns)) + "|"]
    for name, figures in rows.items():
        lines.append(f"| {name} | " + " | ".join(str(figures[column]) for column in columns) + " |")
    return "\n".join(lines)


class Kit:
    """The kit's steps, each a method that returns its findings in Markdown."""

    def __init__(self, args: argparse.Namespace, commands: Commands) -> None:
        self.args = args
        self.commands = commands
        self.trained_run: str | None = None
        self.device = ["--device", args.device]
        self.settings = [word for setting in args.set for word in ("--set", setting)]

    def steps(self) -> list[Step]:
        benches = [Step(f"Time {size}", 65, functools.partial(self.bench, size)) for size in self.args.sizes.split(",")]
        return [
            Step("Describe the host", 15, self.describe_host),
            Step("Check correctness", 90, self.doctor),
            *benches,
            Step("Train Reversi as separate roles", 50, self.train_as_roles),
            Step("Train Reversi in one process", 130, self.train_in_one_process),
            Step("Measure the result", 30, self.measure),
        ]

    def describe_host(self) -> str:
        lines = [platform.platform(), f"{len(os.sched_getaffinity(0))} cores"]
        cpus = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
        lines += [line.split(":")[1].strip() for line in cpus[:1]]
        lines.append(f"LD_LIBRARY_PATH={self.commands.env['LD_LIBRARY_PATH']}")
        query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version,memory.total,memory.used", "--format=csv"]
        try:
            lines.append(subprocess.run(query, capture_output=True, text=True, timeout=5, check=False).stdout.strip())
        except (OSError, subprocess.TimeoutExpired) as error:
            lines.append(f"nvidia-smi: {error}")
        try:
            lines.append(self.commands.run("spar", "--version"))
        except Failed as failure:
            advice = (
                "spar needs PyTorch 2.11: run this with the Python that has it, or set LIBTORCH to its torch folder."
            )
            raise Failed(f"{failure}{advice}\n\n" + code_block("\n".join(lines))) from None
        return code_block("\n".join(lines))

    def doctor(self) -> str:
        return code_block(self.commands.run("spar", "doctor", *self.device))

    def bench(self, size: str) -> str:
        blocks, channels = size.split("x")
        network = ["--set", f"network.blocks={blocks}", "--set", f"network.channels={channels}"]
        try:
            output = self.commands.run(
                "spar", "bench", "--json", "--period", "400ms", *self.device, *self.settings, *network
            )
        except TimedOut:
            # Even a slow device reaches the first figure of the smallest network. If it has not, spar has hung.
            has_first_figure = "evaluations a second" in self.commands.log.read_text()
            if size == self.args.sizes.split(",")[0] and not has_first_figure:
                raise
            raise Skipped("It does not fit in its time. Raise --minutes, or run spar bench alone.") from None
        report = json.loads(output)
        inference = table(report.pop("inference"), "Evaluations a second")
        training = table(report.pop("training"), "Samples a second")
        figures = "\n".join(f"{name:<32}{value}" for name, value in report.items())
        return "\n\n".join([code_block(figures), inference, training])

    def run_flags(self, run: str) -> list[str]:
        seconds = int(self.commands.seconds_left()) - RUN_OVERHEAD_SECONDS
        if seconds < 5:
            raise Skipped("There is no time left for it.")
        return ["--run", run, "--game", "reversi", "--time", f"{seconds}s", *self.device, *self.settings]

    def describe_run(self, run: str, live_status: str) -> str:
        self.commands.deadline = time.monotonic() + READING_SECONDS
        status = json.loads(self.commands.run("spar", "status", "--run", run, "--json"))
        # A fast GPU stores more games than can be audited in the time.
        with contextlib.suppress(TimedOut):
            self.commands.run("spar", "check", "--run", run)
        is_playing = re.search(r"selfplay on .* [1-9]\d* evals/s", live_status)
        if is_playing and not status["reuse"] and status["games"] < ENOUGH_GAMES:
            raise Skipped(f"The device is too slow to finish enough games in the time.\n\n{code_block(live_status)}")
        if not status["reuse"]:
            raise Failed(f"It took no step, with {status['games']} games.\n\n{code_block(live_status)}")
        self.trained_run = run
        reuse = status["reuse"]
        shortfall = "**That is below 90%.** " if reuse["achieved"] < 0.9 * reuse["target"] else ""
        return (
            f"It trained {reuse['achieved']:.2f} samples for each position, where replay.reuse is {reuse['target']:g}. "
            f"{shortfall}It had {status['games']} games and {status['step']} steps. "
            f"Shortly before its end:\n\n{code_block(live_status)}"
        )

    def train_in_one_process(self) -> str:
        with self.commands.started("spar", "train", *self.run_flags("one-process")) as process:
            live_status = self.commands.watch([process])
            self.commands.finish(process)
        return self.describe_run("one-process", live_status)

    def train_as_roles(self) -> str:
        flags = {"spar-server": self.run_flags("roles"), "spar-optimizer": self.device}
        with contextlib.ExitStack() as stack:
            processes = [stack.enter_context(self.commands.started(role, *flags.get(role, []))) for role in ROLES]
            live_status = self.commands.watch(processes)
            # Check a failed process first, since the others would wait for it until the deadline.
            for process in sorted(processes, key=lambda process: not process.poll()):
                self.commands.finish(process)
        return self.describe_run("roles", live_status)

    def measure(self) -> str:
        if not self.trained_run:
            raise Skipped("No run was trained.")
        opponents = ["random", "alphabeta:4", *self.args.opponent]
        conditions = ["--gauntlet", "--sims", "32", "--no-solver", "--pairs", str(self.args.pairs), *self.device]
        report = json.loads(
            self.commands.run("spar", "tournament", self.trained_run, *opponents, *conditions, "--json")
        )
        lines = ["At 32 simulations a move:", "", "| Against | Score | 95% interval |", "|---|---|---|"]
        for pairing in report["pairings"]:
            score = pairing["score"]
            lines.append(
                f"| {pairing['players'][1]} | {score['value']:.2f} | {score['low']:.2f} to {score['high']:.2f} |"
            )
        if report["pairings"][0]["score"]["value"] < LEAST_SCORE:
            raise Failed("It does not beat the random player.\n\n" + "\n".join(lines))
        return "\n".join(lines)


def take(step: Step, commands: Commands, seconds: float) -> Result:
    start = time.monotonic()
    commands.begin_step(seconds)
    try:
        text = step.take()
        verdict = "passed"
    except Skipped as reason:
        text = str(reason)
        verdict = "skipped"
    except Failed as failure:
        text = str(failure)
        verdict = "failed"
    except Exception:
        text = code_block(traceback.format_exc())
        verdict = "failed"
    return Result(step.title, verdict, time.monotonic() - start, f"{text}\n\n{code_block(commands.log_excerpt())}")


def report_of(results: list[Result]) -> str:
    lines = ["# spar on a GPU", "", "| Step | Result | Seconds |", "|---|---|---|"]
    lines += [f"| {result.title} | {result.verdict} | {result.seconds:.0f} |" for result in results]
    for result in results:
        lines += ["", f"## {result.title}: {result.verdict}", "", result.text]
    return "\n".join(lines) + "\n"


def absolute_if_present(player: str) -> str:
    return str(Path(player).resolve()) if Path(player).exists() else player


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda or cuda:N")
    parser.add_argument("--minutes", type=float, default=8.5, help="the time for all steps together (default: 8.5)")
    parser.add_argument("--sizes", default="6x64,10x128,20x256", help="the networks to time")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for every run")
    parser.add_argument("--opponent", action="append", default=[], type=absolute_if_present, help="a model to play too")
    parser.add_argument("--pairs", type=int, default=50, help="pairs of games against each opponent (default: 50)")
    parser.add_argument("-o", "--output", type=Path, default=Path("spar-gpu-report.md"), help="the report")
    args = parser.parse_args()

    deadline = time.monotonic() + 60 * args.minutes
    results: list[Result] = []
    args.output.write_text(report_of(results))
    with tempfile.TemporaryDirectory(prefix="spar-gpu-kit-") as folder:
        commands = Commands(Path(folder))
        steps = Kit(args, commands).steps()
        for index, step in enumerate(steps):
            share = step.weight / sum(later.weight for later in steps[index:])
            result = take(step, commands, share * (deadline - time.monotonic()))
            print(f"{result.verdict:<8}{result.title} ({result.seconds:.0f} s)", flush=True)
            results.append(result)
            # After each step, so that an interrupted run leaves a report too.
            args.output.write_text(report_of(results))
    print(f"The report is in {args.output}")
    return int(any(result.verdict == "failed" for result in results))


if __name__ == "__main__":
    sys.exit(main())
