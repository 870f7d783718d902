"""The archive in a container that has neither Rust nor Python, and the script that finds libtorch."""

import os
import subprocess
from pathlib import Path

import pytest
from rig import ROOT, run


@pytest.fixture(scope="module")
def host(offline):
    """Runs a line of shell as an ordinary user, where the archive is unpacked in a folder with a space."""
    archive = ROOT / run(ROOT / "scripts/dist").strip()
    container = run("docker", "run", "-d", "--network=none", offline["SPAR_BUILDER"], "sleep", "900").strip()

    def shell(line, code=0):
        user = ["--user=1234", "--workdir=/tmp", "--env=HOME=/tmp"]
        return run("docker", "exec", *user, container, "sh", "-c", f"exec 2>&1; {line}", code=code)

    try:
        run("docker", "cp", archive, f"{container}:/tmp/spar.tar.gz")
        shell("mkdir 'my spar' && tar -xzf spar.tar.gz -C 'my spar' --strip-components=1 && ln -s my*/bin/* .")
        yield shell
    finally:
        run("docker", "rm", "--force", container)


def test_without_libtorch_it_says_how_to_get_it_and_workers_still_run(host):
    for program in ["spar", "spar-server", "spar-optimizer"]:
        said = host(f"./{program} --version", code=2)
        assert f"{program} needs libtorch 2.11.0" in said and "/tmp/my spar/bin/spar-fetch-libtorch" in said
    assert "needs Python" in host("./spar-fetch-libtorch", code=2)
    for program in ["spar-selfplay", "spar-evaluator", "spar-agent"]:
        assert host(f"./{program} --version").startswith(program)
    shared = host("find my*/share -type f")
    for name in ["man1/spar-train.1", "completions/spar-server", "docs/tutorial.md", "licenses/ring-", "uPlot.LICENSE"]:
        assert name in shared


def test_with_libtorch_it_trains_connect_four_and_plays_it(host, offline):
    libtorch = offline["SPAR_PREBUILT_LIBTORCH"]
    limits = "--set stop.steps=20 --set ladder.pairs=0 --set gate.max_pairs=2 --gpu-memory 0.5"
    assert "connect4, finished" in host(f"LIBTORCH={libtorch} ./spar train --game connect4 {limits}")
    assert "spar plays" in host(f"echo 4 | LD_LIBRARY_PATH={libtorch}/lib ./spar play runs/connect4 --sims 10")


def fake_libtorch(folder, version):
    (folder / "lib").mkdir(parents=True)
    (folder / "lib/libtorch.so").touch()
    (folder / "version.py").write_text(f"__version__ = '{version}+cpu'\n")
    return folder.resolve()


def test_only_the_right_version_of_libtorch_is_taken(tmp_path):
    def find(**variables):
        env = {"PATH": os.environ["PATH"], "HOME": tmp_path} | variables
        return subprocess.run([ROOT / "scripts/fetch-libtorch", "--find"], env=env, capture_output=True, text=True)

    old = fake_libtorch(tmp_path / "old", "2.9.1")
    right = fake_libtorch(tmp_path / "it's [right]", "2.11.0")
    assert (find().returncode, find().stdout) == (0, "")
    assert "is libtorch 2.9.1; spar needs 2.11.0" in find(LIBTORCH=old).stderr
    assert "has no lib/libtorch.so" in find(LIBTORCH=tmp_path).stderr
    assert Path(find(LD_LIBRARY_PATH=f"{old}/lib:{right}/lib").stdout.strip()) == right
    cached = fake_libtorch(tmp_path / ".cache/spar/torch-2.11.0-cpu/torch", "2.11.0")
    assert Path(find(LD_LIBRARY_PATH=f"{old}/lib").stdout.strip()) == cached
