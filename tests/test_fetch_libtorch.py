"""The script that fetches libtorch, with the real pip and a folder of tiny wheels as its only index."""

import os
import signal
import subprocess
import sys
import zipfile

import pytest
from rig import ROOT, wait_for

SCRIPT = ROOT / "scripts/fetch-libtorch"
PYTHON = f'exec "{sys.executable}" "$@"'


class Host:
    """A machine with no GPU, an empty cache, and an index that has the CUDA build."""

    def __init__(self, home):
        self.home = home
        self.cache = home / ".cache/spar"
        self.env = {"PATH": f"{home}:{os.environ['PATH']}", "HOME": home, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": home}
        self.program("python3", PYTHON)
        self.program("nvidia-smi", "exit 1")
        self.set_free_kilobytes(10**7)
        self.wheel("nvidia_cublas", "13", ["nvidia/lib/libcublas.so"])
        self.wheel("torch", "2.11.0", ["torch/lib/libtorch.so", "torch/lib/libtorch_cuda.so"], needs="nvidia_cublas")

    def program(self, name, script):
        (self.home / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.home / name).chmod(0o755)

    def set_free_kilobytes(self, free):
        self.program("df", f"echo; echo disk 0 0 {free} 0% /")

    def wheel(self, name, version, files, needs=None, tag="py3-none-any"):
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        with zipfile.ZipFile(self.home / f"{name}-{version}-{tag}.whl", "w") as wheel:
            wheel.writestr(
                f"{name}-{version}.dist-info/METADATA", metadata + (f"Requires-Dist: {needs}\n" * bool(needs))
            )
            wheel.writestr(f"{name}-{version}.dist-info/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")
            for file in files:
                wheel.writestr(file, tag)

    def offer_cpu_build(self, tag="py3-none-any"):
        self.wheel("torch", "2.11.0+cpu", ["torch/lib/libtorch.so"], tag=tag)

    def fetch(self, *arguments, code=0, **variables):
        """Returns its standard error."""
        done = subprocess.run([SCRIPT, *arguments], env=self.env | variables, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stderr

    def cached(self):
        return sorted(str(path.relative_to(self.cache)) for path in self.cache.rglob("*.so"))


CPU_BUILD = ["torch-2.11.0-cpu/torch/lib/libtorch.so"]
CUDA_BUILD = [
    "torch-2.11.0/nvidia/lib/libcublas.so",
    "torch-2.11.0/torch/lib/libtorch.so",
    "torch-2.11.0/torch/lib/libtorch_cuda.so",
]


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


@pytest.mark.parametrize(("python", "taken"), [("3.11.2", "cp311"), ("3.15.0", "cp312")])
def test_a_python_gets_its_own_wheel_or_else_that_of_3_12(host, python, taken):
    host.program("python3", f'[ "$1" != -V ] || exec echo Python {python}\n{PYTHON}')
    host.offer_cpu_build("cp311-none-any")
    host.offer_cpu_build("cp312-none-any")
    host.fetch()
    assert (host.cache / CPU_BUILD[0]).read_text() == f"{taken}-none-any"


def test_the_cuda_wheel_is_never_taken_for_the_cpu_build_and_the_fallback_says_why(host):
    said = host.fetch()
    assert host.cached() == CUDA_BUILD
    assert "No matching distribution found for torch==2.11.0+cpu" in said and "CUDA build instead" in said


def test_a_cuda_wheel_that_was_cached_as_the_cpu_build_is_replaced(host):
    damaged = host.cache / "torch-2.11.0-cpu/torch"
    (damaged / "lib").mkdir(parents=True)
    (damaged / "lib/libtorch.so").touch()
    (damaged / "lib/libtorch_cuda.so").touch()
    (host.home / "link").symlink_to(damaged)
    host.offer_cpu_build()
    host.fetch("--link", host.home / "link")
    assert host.cached() == CPU_BUILD


def test_one_stall_does_not_switch_to_the_cuda_build(host):
    host.program("python3", f'if [ "$3" = download ] && mkdir ~/stalled; then exit 2; fi\n{PYTHON}')
    host.offer_cpu_build()
    host.fetch()
    assert host.cached() == CPU_BUILD


def test_pips_settings_for_installing_change_nothing(host):
    (host.home / "pins").write_text("torch==2.9.1\n")
    (host.home / "pip.conf").write_text("[global]\nuser = true\nno-deps = true\nrequire-hashes = true\n")
    settings = {"PIP_USER": "1", "PIP_REQUIRE_VIRTUALENV": "1", "PIP_PREFIX": host.home / "prefix"}
    files = {"PIP_CONSTRAINT": host.home / "pins", "PIP_CONFIG_FILE": host.home / "pip.conf"}
    # Outside any virtual environment.
    host.program("python3", f'exec "{os.path.realpath(sys.executable)}" "$@"')
    host.fetch(SPAR_LIBTORCH="cuda", **settings, **files)
    assert host.cached() == CUDA_BUILD


def test_too_little_room_is_refused_before_any_download(host):
    host.set_free_kilobytes(2_000_000)
    said = host.fetch(code=2, SPAR_LIBTORCH="cuda")
    assert "takes 6000 MB" in said and "has 2048 MB free" in said and "XDG_CACHE_HOME" in said
    assert not list(host.cache.iterdir())


@pytest.mark.parametrize("interruption", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_fetch_leaves_nothing(host, interruption):
    host.program("python3", '[ "$3" != download ] || { touch ~/downloading; exec sleep 600; }')
    abandoned = host.cache / "partial-killed"
    abandoned.mkdir(parents=True)
    os.utime(abandoned, (0, 0))
    # A shell cannot trap a signal that it inherits as ignored, as it does under nohup or in the background.
    fetch = subprocess.Popen(["env", "--default-signal", SCRIPT], env=host.env)
    wait_for("the download", (host.home / "downloading").exists)
    fetch.send_signal(interruption)
    assert fetch.wait(60) == 1
    assert not list(host.cache.iterdir())
