"""The wheel of `make wheel`, in containers that have only Python."""

import os
import re
import shutil
import sys
import time
import zipfile
from contextlib import contextmanager

import pytest
from package_rig import EXAMPLES, SCRIPTS, spar
from rig import ROOT, free_port, run, running, until, working

pytestmark = pytest.mark.slow

IMAGE = "spar-test-python"


@pytest.fixture(scope="module")
def wheel():
    return max(
        (ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "wheels").glob("sparzero-*.whl"), key=os.path.getmtime
    )


@pytest.fixture(scope="module")
def files(tmp_path_factory, wheel):
    """A folder with the wheel, NumPy's and the tutorial's game, for an image of Debian with Python."""
    if not run("docker", "images", "--quiet", IMAGE):
        root = tmp_path_factory.mktemp("debian")
        release = re.search(r"VERSION_CODENAME=(\w+)", open("/etc/os-release").read())[1]
        mirror = os.environ.get("DEBIAN_MIRROR", "").split()
        run("debootstrap", "--variant=minbase", "--include=python3-venv", release, root, *mirror, timeout=900)
        run("bash", "-o", "pipefail", "-c", 'tar -C "$0" -c . | docker import - "$1"', root, IMAGE)
    folder = tmp_path_factory.mktemp("files")
    version = run("docker", "run", "--rm", "--network=none", IMAGE, "python3", "--version").split()[1]
    run(
        sys.executable, "-m", "pip", "download", "--only-binary=:all:", "--python-version", version, "-d", folder, wheel
    )
    shutil.copy(EXAMPLES / "pig.py", folder)
    return folder


@contextmanager
def container(files, network):
    """The words that run a command in a new container, in which the wheel has been installed."""
    name = run("docker", "create", "--init", f"--network={network}", "--workdir=/files", IMAGE, "sleep", "900").strip()
    try:
        run("docker", "cp", f"{files}/.", f"{name}:/files")
        run("docker", "start", name)
        inside = ["docker", "exec", "--env=SPAR_TOKEN", name]
        run(*inside, "python3", "-m", "venv", "/venv")
        run(*inside, "/venv/bin/pip", "install", "--no-index", "--find-links=/files", "sparzero")
        yield inside
    finally:
        run("docker", "rm", "--force", name)


def test_the_wheel_is_small_and_typed_and_needs_only_numpy(wheel):
    assert wheel.stat().st_size < 30_000_000 and "abi3" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        assert {"sparzero/py.typed", "sparzero/_native.pyi"} <= set(archive.namelist())
        metadata = archive.read(next(name for name in archive.namelist() if name.endswith("METADATA"))).decode()
    assert [line for line in re.findall(r"Requires-Dist: (.*)", metadata) if "extra" not in line] == ["numpy>=1.24"]


LEARN = """
import sparzero, urllib.request
from pig import Pig

def stop_once_it_is_learning(run, status):
    if run.url and status.champion > 0 and (status.elo or 0) > 150:
        assert b"<html" in urllib.request.urlopen(run.url).read()
        run.stop()

run = sparzero.train(Pig, time="2m", callbacks=[stop_once_it_is_learning])
assert sparzero.match(run.agent(), "random").interval[0] > 0.5
"""


def test_in_a_clean_container_the_tutorials_game_learns(files):
    start = time.monotonic()
    with container(files, "none") as inside:
        run(*inside, "/venv/bin/python", "-c", LEARN)
        print(f"installed and learning after {time.monotonic() - start:.0f} s", file=sys.stderr)
        assert run(*inside, "/venv/bin/spar", "check", "--run=runs/python-Pig").startswith("whole")


def test_a_game_trains_across_role_processes_with_self_play_in_a_container(files, tmp_path):
    network = f"spar-test-{os.getpid()}"
    run("docker", "network", "create", "--internal", network)
    try:
        gateway = run("docker", "network", "inspect", "--format={{(index .IPAM.Config 0).Gateway}}", network).strip()
        address = f"{gateway}:{free_port()}"
        flags = ["--server", address, "--game=pig.py:Pig"]
        options = {"cwd": files, "env": os.environ | {"SPAR_TOKEN": os.urandom(16).hex()}}
        with (
            container(files, network) as inside,
            running(SCRIPTS / "spar-server", "--run", tmp_path, "--game=pig.py:Pig", "--listen", address, **options),
            running(SCRIPTS / "spar-optimizer", *flags, **options),
            running(SCRIPTS / "spar-evaluator", *flags, **options),
            running(*inside, "/venv/bin/spar-selfplay", *flags, **options),
        ):
            status = until(
                f"http://{address}", "a promotion", lambda now: now["champion"] > 0 and working(now, "selfplay")
            )
            assert {worker["host"] for worker in working(status, "selfplay")} == {run(*inside, "hostname").strip()}
    finally:
        run("docker", "network", "rm", network)
    assert spar("check", "--run", tmp_path).stdout.startswith("whole")


def test_pip_installs_it_from_a_git_url(tmp_path):
    run(sys.executable, "-m", "venv", tmp_path)
    # The dependencies that this checkout has compiled are reused.
    environment = {"CARGO_TARGET_DIR": str(ROOT / "target")} | os.environ | {"PYTHONPATH": ""}
    run(tmp_path / "bin/pip", "install", f"git+file://{ROOT}", env=environment, timeout=1800)
    assert "conforms" in run(tmp_path / "bin/spar", "doctor", "--game", f"{EXAMPLES}/pig.py:Pig", env=environment)
