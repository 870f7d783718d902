"""Trains under a seeded storm of faults, and then checks that nothing was lost.

Roles are killed, paused and cut off, their replies are dropped, and the disk is filled. Like any supervisor, this
script restarts what it has killed, and does nothing else to help. The second half has no kills, so that a leak would
show. It needs Linux, a build with several ranks, and leave to make a mount namespace.

    python tests/soak.py --minutes 30 --seed 1
"""

import argparse
import collections
import itertools
import os
import random
import re
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from faulty_link import FaultyLink
from rig import BIN, free_port, get, run, working

SETTINGS = [
    "network={blocks=1, channels=16, growth=0}",
    "replay={max_positions=50000, reuse=1}",
    "checkpoint={min_steps=20, growth=0}",
    "retention={games=5000, generations=5}",
    "server.lease_seconds=3",
    # An evaluator that rests for minutes cannot be told from one that is stuck.
    "gate={time_share=0.8, max_pairs=20}",
]
# Faults between two checks that training goes on.
ROUND = 20
# A server cannot start on a full disk, and a rank leaves when the other is lost.
EXCUSES = {"server": "error: .*(disk is full|No space left|disk I/O)"} | dict.fromkeys(
    ["rank0", "rank1"], "error: .*group of ranks has failed"
)


class Soak:
    def __init__(self, folder, seed):
        self.folder = folder
        self.rng = random.Random(seed)
        self.run_dir = folder / "disk/run"
        self.filler = folder / "disk/filler"
        port = free_port()
        inference_port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.links = {name: FaultyLink(port) for name in ["inference", "remote", "local", "rank0", "evaluator"]}
        self.links["to-inference"] = FaultyLink(inference_port)
        at = {name: link.url for name, link in self.links.items()}
        settings = [f"--set={setting}" for setting in SETTINGS]
        listen = f"--listen=127.0.0.1:{inference_port}"
        self.commands = {
            "server": ["spar-server", "--run", self.run_dir, "--listen", self.url[7:], "--game=reversi6", *settings],
            "inference": ["spar-server", "--join", at["inference"], listen, "--advertise", at["to-inference"]],
            "remote": ["spar-selfplay", "--server", at["remote"], "--threads=1"],
            "local": ["spar-selfplay", "--server", at["local"], "--threads=1", "--inference=local"],
            "rank0": ["spar-optimizer", "--server", at["rank0"]],
            "rank1": ["spar-optimizer", "--server", at["rank0"]],
            "evaluator": ["spar-evaluator", "--server", at["evaluator"]],
        }
        self.env = os.environ | {"SPAR_LOG": "info,spar_selfplay=debug,sqlx=error", "SPAR_TOKEN": "soak"}
        self.env |= {
            "SPAR_DEVICE": "cpu",
            "WORLD_SIZE": "2",
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(free_port()),
        }
        self.processes = {}
        self.killed = set()
        self.paused_until = {}
        self.full_until = 0.0
        self.reserves = itertools.cycle([20, 20, 0, 0])
        self.applied = collections.Counter()
        self.memory = collections.defaultdict(list)

    def start(self, name):
        program, *arguments = self.commands[name]
        # Half of the servers have no reserve, so that SQLite itself meets the full disk.
        arguments += [f"--set=retention.min_free_mb={next(self.reserves)}"] if name == "server" else []
        with open(self.folder / f"{name}.log", "a") as log:
            env = self.env | {"RANK": str(int(name == "rank1"))}
            self.processes[name] = subprocess.Popen([BIN / program, *arguments], env=env, stderr=log)

    def tend(self, seconds):
        """Lets time pass: ends the faults that are over, and restarts what has a reason to be dead."""
        end = time.monotonic() + seconds
        while (now := time.monotonic()) < end:
            if now > self.full_until:
                self.filler.unlink(missing_ok=True)
            for name, process in self.processes.items():
                if now > self.paused_until.get(name, now):
                    del self.paused_until[name]
                    process.send_signal(signal.SIGCONT)
                if process.poll() is not None:
                    last = (self.folder / f"{name}.log").read_text().splitlines()[-1:]
                    excused = process.returncode == 1 and name in EXCUSES and re.match(EXCUSES[name], "".join(last))
                    assert process.pid in self.killed or excused, f"{name} exited {process.returncode}: {last}"
                    self.start(name)
            time.sleep(0.1)

    def deck(self, with_kills):
        """Every fault on every target once, shuffled."""
        faults = [("pause", name) for name in self.commands] + [("full disk", "server")] * 2
        faults += [(kind, name) for kind in ["partition", "dropped replies"] for name in self.links]
        faults += [("kill -9", name) for name in [*self.commands, "server"]] * with_kills
        return self.rng.sample(faults, len(faults))

    def apply(self, kind, name, pace):
        # Now and then it outlasts the clients' timeout and the server's wait for a heartbeat.
        until = time.monotonic() + (13 if self.rng.random() < 0.12 else self.rng.uniform(0.2, pace))
        self.applied[kind] += 1
        if kind == "kill -9":
            self.killed.add(self.processes[name].pid)
            self.processes[name].kill()
        elif kind == "pause":
            self.processes[name].send_signal(signal.SIGSTOP)
            self.paused_until[name] = until
        elif kind == "partition":
            self.links[name].cut_until = until
        elif kind == "dropped replies":
            self.links[name].dropping_until = until
        else:
            self.full_until = until
            with suppress(OSError), open(self.filler, "ab", buffering=0) as filler:
                while filler.write(bytes(1 << 20)):
                    pass

    def expect_progress(self):
        """Returns how long it took until there were new games and new steps."""
        start = time.monotonic()
        before = None
        while True:
            self.tend(0.3)
            now = get(self.url)
            before = before or now
            if now and now["games"] > before["games"] and now["step"] > before["step"] and now["ranks"] == 2:
                return time.monotonic() - start
            assert time.monotonic() < start + 120, f"training has stopped: {now}"

    def storm(self, seconds, pace, with_kills):
        end = time.monotonic() + seconds
        deck = []
        waits = []
        # The deck with kills is always played through, so that even a short soak has every fault.
        while time.monotonic() < end or (with_kills and deck):
            deck = deck or self.deck(with_kills)
            self.apply(*deck.pop(), pace)
            self.tend(self.rng.uniform(0, 2 * pace))
            if self.applied.total() % ROUND == 0:
                waits.append(self.expect_progress())
            for name, process in self.processes.items() if not with_kills else []:
                if found := re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                    self.memory[name].append(int(found[1]) / 1000)
        return [*waits, self.expect_progress()]

    def finish(self):
        self.tend(
            max(0, self.full_until - time.monotonic(), *(t - time.monotonic() for t in self.paused_until.values()))
            + 0.3
        )
        for link in self.links.values():
            link.cut_until = link.dropping_until = 0
        self.expect_progress()
        deadline = time.monotonic() + 120
        last_match = get(self.url, "matches?limit=1")
        while not (
            (now := get(self.url))
            and (len(working(now, "selfplay")), len(working(now, "inference"))) == (2, 1)
            and get(self.url, "matches?limit=1") != last_match
        ):
            assert time.monotonic() < deadline, f"a role is stuck: {now}"
            self.tend(0.5)
        for names in [self.commands.keys() - {"server"}, ["server"]]:
            for name in names:
                self.processes[name].terminate()
            assert {name: self.processes[name].wait(60) for name in names} == dict.fromkeys(names, 0)

    def audit(self):
        acknowledged = set()
        for name in ["remote", "local"]:
            log = (self.folder / f"{name}.log").read_text()
            for worker, numbers in re.findall(r"acknowledged: worker (\d+) games \[([\d, ]+)\]", log):
                acknowledged |= {(int(worker), int(number)) for number in numbers.split(", ")}
        db = sqlite3.connect(self.run_dir / "run.sqlite")
        stored = db.execute("SELECT worker, number FROM games").fetchall()
        for worker, first, last in db.execute("SELECT * FROM pruned_numbers"):
            stored += [(worker, number) for number in range(first, last + 1)]
        ((counted, steps, champions),) = db.execute(
            "SELECT games, (SELECT max(step) FROM generations), (SELECT count(*) - 1 FROM promotions) FROM run"
        )
        print(f"{len(acknowledged)} games acknowledged, {len(stored)} stored; {steps} steps, {champions} promotions")
        assert acknowledged and acknowledged <= set(stored), "an acknowledged game is missing"
        assert len(stored) == len(set(stored)) == counted, "a game was stored twice"
        print(run(BIN / "spar", "check", "--run", self.run_dir), end="")

    def check_memory(self, strictly):
        grown = []
        for name, sizes in self.memory.items():
            quarter = max(1, len(sizes) // 4)
            early = statistics.median(sizes[-3 * quarter :][:quarter])
            late = statistics.median(sizes[-quarter:])
            print(f"{name}: {early:.0f} MB, then {late:.0f} MB")
            grown += [name] * (late >= 1.1 * early + 5)
        assert not (strictly and grown), f"the memory of {grown} grows"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pace", type=float, default=5, help="the mean seconds between faults")
    arguments = parser.parse_args()
    if "SPAR_SOAK_MOUNTS" not in os.environ:
        command = ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv]
        os.execvpe(command[0], command, os.environ | {"SPAR_SOAK_MOUNTS": "own"})

    folder = Path(tempfile.mkdtemp(prefix="spar-soak-"))
    print(f"logs are in {folder}", flush=True)
    (folder / "disk").mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", folder / "disk")
    soak = Soak(folder, arguments.seed)
    try:
        for name in soak.commands:
            soak.start(name)
        soak.expect_progress()
        waits = [wait for kills in [True, False] for wait in soak.storm(30 * arguments.minutes, arguments.pace, kills)]
        soak.finish()
    finally:
        for process in soak.processes.values():
            process.kill()
    dropped = sum(link.dropped_replies for link in soak.links.values())
    print(f"{soak.applied.total()} faults: {dict(soak.applied)}; {dropped} replies were lost")
    print(f"training went on at each of {len(waits)} checks, within {max(waits):.0f} s")
    assert dropped > 0 and (soak.applied.total() >= 200 or arguments.minutes < 30), "there were too few faults"
    soak.audit()
    soak.check_memory(strictly=arguments.minutes >= 10)
    print("passed")


if __name__ == "__main__":
    main()
