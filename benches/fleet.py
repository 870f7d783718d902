"""Measures the load that one server can carry, with a backend that computes nothing.

It fills a Reversi run with copies of real games, times the server's start, and loads it with simulated workers. Each
has its own connection, sends heartbeats as it is told to, asks for a batch of positions every two seconds, and
uploads its games one at a time. A real self-play worker then plays through a proxy that adds latency.

    python benches/fleet.py --stored 5000000 --workers 1000
"""

import argparse
import asyncio
import itertools
import json
import multiprocessing
import os
import random
import resource
import socket
import sqlite3
import statistics
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from delay import delayed
from spar_cli import SPAR, spar

# A request of 32 Reversi positions, each with eight empty planes and one legal move.
POSITIONS = struct.pack("<9Q", *[0] * 8, 1) * 32


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def fill(run: Path, total: int) -> list[bytes]:
    """Adds copies of the run's games until it has `total`, and returns the records of the real ones."""
    with closing(sqlite3.connect(run / "run.sqlite")) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        # The copies are stored in format 1, which lacks the checksum at a record's end.
        games = db.execute(
            "SELECT worker, moves, result, position_end - lag(position_end, 1, 0) OVER (ORDER BY id),"
            " substr(record, 1, length(record) - 4) FROM games"
        ).fetchall()
        (end,) = db.execute("SELECT positions FROM run").fetchone()

        def copies(end: int) -> Iterator[tuple[object, ...]]:
            for index, game in zip(range(len(games) + 1, total + 1), itertools.cycle(games)):
                worker, moves, result, positions, record = game
                end += positions
                yield index, worker, 10**6 + index, moves, result, end, record

        db.executemany("INSERT INTO games VALUES (?, ?, ?, 0, NULL, ?, ?, ?, 0, 1, ?)", copies(end))
        db.execute("UPDATE run SET (games, positions) = (SELECT id, position_end FROM games ORDER BY id DESC LIMIT 1)")
        db.commit()
        db.execute("PRAGMA journal_mode = WAL")
    with open(run / "run.sqlite") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return [game[-1] for game in games]


def status(port: int) -> tuple[dict[str, Any], float]:
    """The status, and the seconds that it took on a new connection."""
    start = time.monotonic()
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/api/v1/status")
        body = connection.getresponse().read()
    took = time.monotonic() - start
    return json.loads(body), took


@contextmanager
def role(name: str, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    command = [str(Path(SPAR).with_name(f"spar-{name}")), *arguments]
    with subprocess.Popen(command, env=os.environ | {"SPAR_LOG": "error"}) as process:
        try:
            yield process
        finally:
            process.terminate()


async def simulate(port: int, records: list[bytes], pause: float, end: float) -> None:
    """Acts as one self-play worker, which uploads a game every `pause` seconds until the time `end`."""
    await asyncio.sleep(2 * random.random())
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def post(path: str, body: bytes, method: str = "POST") -> bytes:
        head = (
            f"{method} /api/v1/{path} HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
        )
        writer.write(head.encode() + body)
        reply = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(reply.split(b"content-length: ")[1].split(b"\r")[0]))
        if not reply.startswith(b"HTTP/1.1 200"):
            raise SystemExit(f"{path}: {body!r}")
        return body

    welcome = json.loads(await post("workers", b'{"role":"selfplay","host":"simulated","device":"none"}'))
    worker = f"workers/{welcome['worker']}"
    model = f"models/{welcome['directive']['selfplay']['hash']}"
    next_game = next_beat = next_batch = time.monotonic()
    for number in itertools.count():
        await asyncio.sleep(next_game - time.monotonic())
        if (now := time.monotonic()) > end:
            break
        if now >= next_beat:
            next_beat += json.loads(await post(f"{worker}/heartbeat", b"{}"))["next_heartbeat_ms"] / 1000
        if now >= next_batch:
            next_batch += 2
            await post(f"{model}/evaluate", POSITIONS)
        await post(f"{worker}/games", varint(1) + varint(number) + varint(0) + random.choice(records))
        next_game = max(next_game + pause, now)
    await post(worker, b"", "DELETE")
    writer.close()


def simulate_all(port: int, records: list[bytes], workers: int, pause: float, end: float) -> None:
    async def together() -> None:
        await asyncio.gather(*(simulate(port, records, pause, end) for _ in range(workers)))

    asyncio.run(together())


def load(port: int, pid: int, records: list[bytes], workers: int, offered: float, seconds: float) -> str:
    """Offers `offered` games a second. The workers have their own process, so they do not delay the timed requests."""
    arguments = (port, records, workers, workers / offered, time.monotonic() + seconds + 7)
    clients = multiprocessing.Process(target=simulate_all, args=arguments)
    clients.start()
    time.sleep(6)

    def cpu_seconds(pid: int | None) -> float:
        return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

    first, _ = status(port)
    start = time.monotonic()
    server_cpu_before = cpu_seconds(pid)
    clients_cpu_before = cpu_seconds(clients.pid)
    waits = []
    while time.monotonic() < start + seconds:
        time.sleep(0.1)
        last, took = status(port)
        waits.append(1000 * took)
    elapsed = time.monotonic() - start
    server_cores = (cpu_seconds(pid) - server_cpu_before) / elapsed
    client_cores = (cpu_seconds(clients.pid) - clients_cpu_before) / elapsed
    memory = int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) / 1000
    clients.join()
    if clients.exitcode != 0:
        raise SystemExit("a simulated worker failed")
    return (
        f"{len(last['workers'])} workers offer {offered:.0f} games/s: {(last['games'] - first['games']) / elapsed:.0f} "
        f"stored; status median {statistics.median(waits):.1f} ms, worst {max(waits):.1f} ms of {len(waits)}; "
        f"the server takes {server_cores:.2f} cores and {memory:.0f} MB, the workers {client_cores:.2f} cores"
    )


def ping(port: int) -> float:
    """The median round trip on a keep-alive connection, in seconds."""
    times = []
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        for _ in range(15):
            start = time.monotonic()
            connection.request("GET", "/healthz")
            connection.getresponse().read()
            times.append(time.monotonic() - start)
    return statistics.median(times)


def play(port: int, round_trip: float, games: int) -> str:
    with delayed(port, round_trip) as via:
        measured = ping(via)
        with role("selfplay", f"--server=127.0.0.1:{via}", "--threads=1", f"--games-per-thread={games}"):
            time.sleep(7)
            rate = status(port)[0]["rates"]["evaluations"]
    return (
        f"{1000 * round_trip:.0f} ms ({1000 * measured:.1f} measured), {games} games at once: {rate:.0f} evaluations/s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stored", type=int, default=5_000_000, help="games; each takes about 2 KB of disk")
    parser.add_argument("--workers", type=int, default=1000)
    parser.add_argument("--rates", type=float, nargs="+", default=[2200, 20_000], help="games a second to offer")
    parser.add_argument("--seconds", type=float, default=20)
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--run={folder}", f"--listen=127.0.0.1:{port}", "--device=cpu"]
        spar("train", *flags, "--time=15s")
        records = fill(Path(folder), arguments.stored)
        print(f"{arguments.stored} games take {Path(folder, 'run.sqlite').stat().st_size / 1e9:.1f} GB", flush=True)
        start = time.monotonic()
        bare = ["--set=selfplay={cache=0, solver_nodes=0, simulation_growth=0}", "--null-backend"]
        with role("server", *flags, *bare) as server:
            while server.poll() is None:
                try:
                    status(port)
                    break
                except ConnectionError:
                    time.sleep(0.01)
            else:
                raise SystemExit("the server did not start")
            print(f"the server answers {time.monotonic() - start:.2f} s after its start", flush=True)
            for offered in arguments.rates:
                print(load(port, server.pid, records, arguments.workers, offered, arguments.seconds), flush=True)
            for round_trip, games in itertools.product([0.001, 0.05], [64, 512, 4096]):
                print(play(port, round_trip, games), flush=True)


if __name__ == "__main__":
    main()
