"""Measures the dashboard on a large run: how soon each view is drawn, and what an open page costs training.

It pads a short Reversi run with copies of its own games, generations, matches, ratings and readings, and then
resumes training. The browser is Debian's chromium, on the same cores.

    python benches/dashboard.py --games 1000000 --generations 10000
"""

import argparse
import json
import os
import shutil
import socket
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from fleet import fill, status
from playwright.sync_api import Browser, sync_playwright
from spar_cli import command, spar

VIEWS = ["overview", "generations", "matches", "workers", "games", "watch", "play", "control"]
# A small replay window loads quickly, and neither the search nor the network grows, so the load is steady.
SETTINGS = ["replay.max_positions=20000", "selfplay.simulation_growth=0", "network.growth=0"]
PAD = """
CREATE TEMP TABLE n AS SELECT id AS i FROM games WHERE id <= {last};
CREATE TEMP TABLE head AS SELECT * FROM generations ORDER BY number DESC LIMIT 1;
CREATE TEMP TABLE real AS SELECT * FROM generations WHERE number > 0;
DELETE FROM generations WHERE number > 0;
INSERT INTO generations SELECT i, head.model, iif(i = {last}, head.checkpoint, NULL), head.epoch, head.config,
    head.step * i / {last}, head.samples, head.games, head.positions, real.report, head.created_ms, NULL, 60.0 * i
    FROM n, head, real WHERE real.number = 1 + (i - 1) * head.number / {last};
INSERT INTO matches SELECT 1000 + i, i, i - 2, 1000 + i, verdict, result, 0, 0
    FROM n, matches WHERE id = 1 AND i % 2 = 0;
UPDATE leases SET epoch = (SELECT max(epoch) FROM matches) WHERE job = 'gate';
INSERT INTO promotions (generation, created_ms) SELECT i, 0 FROM n WHERE i % 4 = 0;
INSERT INTO readings (figures, step, seconds, created_ms) SELECT figures, step, 60.0 * i, created_ms
    FROM n, (SELECT * FROM readings ORDER BY id DESC LIMIT 1);
INSERT INTO events (kind, text, step, seconds, created_ms) SELECT 'pause', 'Paused.', 0, 60.0 * i, 0
    FROM n WHERE i % 500 = 0;
DELETE FROM rounds;
"""


def pad(run: Path, generations: int) -> None:
    """Gives the run a generation and a reading for each minute of a long history, and 250 rated champions."""
    with closing(sqlite3.connect(run / "run.sqlite")) as db:
        db.executescript(PAD.format(last=generations))
        stride = generations // 250
        for number in range(stride, generations + 1, stride):
            others = ["random", "greedy", *(f"@{number - back * stride}" for back in [1, 4] if number > back * stride)]
            pairings = [{"players": [f"@{number}", other], "pairs": [3, 0, 8, 1, 4]} for other in others]
            played = {"generation": number, "encounters": pairings, "exam": {"positions": 200, "mistakes": 9}}
            db.execute("INSERT INTO rounds VALUES (?, 1, 32, ?, 0)", (number, json.dumps(played)))
        db.commit()


def seconds_until_drawn(browser: Browser, url: str) -> float:
    """Seconds from asking for a view, with an empty cache, until it has been drawn with its data."""
    with browser.new_context() as context:
        page = context.new_page()
        page.add_init_script("""new MutationObserver(() => requestAnimationFrame(() => setTimeout(() =>
            window.drawn = window.drawn || performance.now()))).observe(document,
            {subtree: true, attributeFilter: ["data-ready"]})""")
        page.goto(url)
        return float(page.wait_for_function("() => window.drawn", polling=200).json_value()) / 1000


def measure_usage(pid: int, port: int, seconds: float) -> tuple[float, float, float]:
    """Returns the cores used by the workers, the cores used by the server's threads, and the games a second."""

    def count() -> list[float]:
        def used(stat: Path) -> float:
            """User and system CPU seconds."""
            return sum(map(int, stat.read_text().rsplit(")")[1].split()[11:13])) / os.sysconf("SC_CLK_TCK")

        server = 0.0
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                if (task / "comm").read_text().startswith(("server", "sqlx")):
                    server += used(task / "stat")
        return [used(Path(f"/proc/{pid}/stat")) - server, server, status(port)[0]["games"], time.monotonic()]

    before = count()
    time.sleep(seconds)
    roles, server, games, elapsed = (after - first for first, after in zip(before, count(), strict=True))
    return roles / elapsed, server / elapsed, games / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--games", type=int, default=1_000_000, help="each takes about 2 KB of disk")
    parser.add_argument("--generations", type=int, default=10_000, help="a multiple of 1,000")
    parser.add_argument("--turns", type=int, default=3, help="how often to alternate between a closed and an open page")
    parser.add_argument("--seconds", type=float, default=60, help="of each turn; the curves are redrawn once a minute")
    arguments = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        flags = ["train", f"--run={folder}", f"--listen=127.0.0.1:{port}"]
        url = f"http://127.0.0.1:{port}"
        spar(*flags, "--time=20s", settings=SETTINGS)
        fill(Path(folder), arguments.games)
        pad(Path(folder), arguments.generations)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with subprocess.Popen(
            command(*flags), stdout=subprocess.DEVNULL, env=os.environ | {"SPAR_LOG": "error"}
        ) as run:
            try:
                time.sleep(15)
                for view in VIEWS:
                    times = [seconds_until_drawn(browser, f"{url}/#{view}") for _ in range(3)]
                    print(f"{view}: median {statistics.median(times):.2f} s, worst {max(times):.2f} s", flush=True)
                turns: dict[str, list[tuple[float, float, float]]] = {"about:blank": [], url: []}
                page = browser.new_page()
                for address in list(turns) * arguments.turns:
                    page.goto(address)
                    time.sleep(3)
                    turns[address].append(measure_usage(run.pid, port, arguments.seconds))
                for name, figures in zip(["closed", "open"], turns.values(), strict=True):
                    roles, server, games = (statistics.mean(column) for column in zip(*figures, strict=True))
                    each = ", ".join(f"{turn[0]:.3f}" for turn in figures)
                    print(f"{name}: roles {roles:.3f} cores ({each}), server {server:.3f}; {games:.1f} games/s")
            finally:
                run.terminate()


if __name__ == "__main__":
    main()
