import os
import signal
import sqlite3
import sys

from rig import BIN, ROOT, free_port, run, running, until, wait_for


def test_killing_one_rank_restarts_both_and_the_chain_does_not_fork(tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    # The wheel that holds libtorch also holds torchrun.
    env = os.environ | {"SPAR_SERVER": url, "PYTHONPATH": str((ROOT / ".libtorch").resolve().parent)}
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--no-python", "--nproc-per-node=2", "--max-restarts=2"]
    master = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    settings = ["--game=tictactoe", "--set=server.lease_seconds=2"]
    with (
        running(BIN / "spar-server", "--run", tmp_path, "--listen", url[7:], *settings),
        running(BIN / "spar-selfplay", "--threads=1", env=env),
        running(*torchrun, *master, BIN / "spar-optimizer", "--device=cpu", env=env) as launcher,
    ):

        def ranks():
            listed = run("ps", "-eo", "ppid=,pid=,comm=").splitlines()
            children = [line.split() for line in listed if line.split()[0] == str(launcher.pid)]
            return sorted(int(child[1]) for child in children if child[2:] == ["spar-optimizer"])

        def train():
            step = until(url, "the server")["step"]
            until(url, "two ranks to train", lambda now: now["ranks"] == 2 and now["step"] > step + 100)

        for victim in [1, 0]:
            train()
            old = ranks()
            os.kill(old[victim], signal.SIGKILL)
            wait_for("two new ranks", lambda old=old: len(ranks()) == 2 and not set(ranks()) & set(old))
        train()

    assert run(BIN / "spar", "check", "--run", tmp_path).startswith("whole")
    chain = sqlite3.connect(tmp_path / "run.sqlite").execute("SELECT epoch, step FROM generations ORDER BY number")
    epochs, steps = zip(*chain, strict=True)
    assert len(set(epochs)) >= 4 and list(epochs) == sorted(epochs) and list(steps) == sorted(set(steps))
