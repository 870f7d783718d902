"""Tests of spar among real outside programs: Docker, sshd, torchrun, nginx, chromium and the monitors.

Run them with `make test-system`, and the slow ones with `make test-slow`.
"""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright
from rig import ROOT, run


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes minutes, so only `make test-slow` runs it")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="session")
def offline():
    """The variables that make the Dockerfile build from debootstrap and this checkout's binaries."""
    env = os.environ | {"SPAR_IMAGE_PREFIX": "spar-test"}
    printed = run(ROOT / "docker/offline-bases", "openssh-server", "procps", env=env, timeout=900)
    variables = dict(word.split("=") for word in printed.split())
    yield variables
    run("docker", "image", "prune", "--force", "--filter", "label=spar.stage=build")
    run("docker", "rmi", "--force", variables["SPAR_BUILDER"])
