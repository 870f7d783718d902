import json
import os
import subprocess
import urllib.error

import pytest
from rig import DIRECT, ROOT, free_port, run, until, wait_for, working

HAS_PLUGIN = subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0
COMPOSE = ["docker", "compose"] if HAS_PLUGIN else ["docker-compose"]


def test_compose_trains_with_three_workers_and_resumes(offline):
    address = f"127.0.0.1:{free_port()}"
    url, env = f"http://{address}", os.environ | offline | {"SPAR_PUBLISH": address, "SPAR_ARGS": "--game tictactoe"}

    def compose(*arguments):
        return run(*COMPOSE, "-p", f"spartest{os.getpid()}", *arguments, env=env, cwd=ROOT / "docker", timeout=900)

    def containers(*services):
        return json.loads(run("docker", "inspect", *compose("ps", "-q", *services).split()))

    try:
        compose("up", "--build", "-d", "--scale", "selfplay=3")
        before = until(url, "training", lambda now: len(working(now, "selfplay")) == 3 and now["champion"] > 0)
        wait_for("health", lambda: [one["State"]["Health"]["Status"] for one in containers()] == ["healthy"] * 6)
        for container in containers():
            assert run("docker", "exec", container["Id"], "id", "-u") == "10727\n"
        for container in containers("selfplay", "evaluator"):
            run("docker", "exec", container["Id"], "test", "!", "-e", "/opt/libtorch")
        with pytest.raises(urllib.error.HTTPError, match="401"):
            DIRECT.open(f"{url}/api/v1/finish", b"{}")
        assert b"<html" in DIRECT.open(url).read()
        assert compose("exec", "-T", "server", "cat", "/secrets/token").strip() not in compose("logs")

        names = [container["Id"] for container in containers()]
        compose("stop")
        assert run("docker", "wait", *names).split() == ["0"] * 6
        compose("down")
        compose("up", "-d")
        resumed = until(url, "the server")
        assert resumed["run"] == before["run"] and resumed["games"] >= before["games"]
        until(url, "more training", lambda now: now["step"] > resumed["step"] and now["games"] > resumed["games"])
        assert compose("exec", "-T", "server", "spar", "check").startswith("whole")
    finally:
        compose("down", "--volumes", "--rmi", "local")


def test_the_gpu_override_reserves_a_gpu_for_two_roles():
    merged = run(*COMPOSE, "-f", "compose.yaml", "-f", "compose.gpu.yaml", "config", cwd=ROOT / "docker")
    assert (merged.count("driver: nvidia"), merged.count("FLAVOR: cuda")) == (2, 4)
