"""What the system tests share."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(os.environ.get("SPAR_BIN") or ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release")
# Debian installs these among its games, which are not on every PATH.
GNU_GO = ["/usr/games/gnugo", "--mode", "gtp", "--chinese-rules", "--capture-all-dead", "--positional-superko"]
STOCKFISH = "/usr/games/stockfish"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def run(*command, code=0, timeout=300, **options):
    """Returns its standard output."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == code, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


@contextmanager
def running(*command, **options):
    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(60)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(what, poll, patience=180):
    deadline = time.monotonic() + patience
    while not (found := poll()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return found


def get(url, route="status"):
    """None if the server does not answer."""
    try:
        with DIRECT.open(f"{url}/api/v1/{route}", timeout=5) as reply:
            return json.load(reply)
    except OSError:
        return None


def until(url, what, holds=lambda status: True):
    """Waits for a status that satisfies `holds`."""
    return wait_for(what, lambda: (status := get(url)) and holds(status) and status)


def post(url, route, body, token=None):
    headers = {"content-type": "application/json"} | ({"authorization": f"Bearer {token}"} if token else {})
    with DIRECT.open(urllib.request.Request(f"{url}/api/v1/{route}", json.dumps(body).encode(), headers)) as reply:
        return json.load(reply)


def working(status, role):
    """The workers of a role that are evaluating positions."""
    return [worker for worker in status["workers"] if worker["role"] == role and worker["rates"]["evaluations"] > 0]
