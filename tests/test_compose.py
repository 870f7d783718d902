import json
import os
import shlex
import subprocess
import urllib.error

import pytest
from rig import DIRECT, ROOT, free_port, run, until, wait_for, working

HAS_PLUGIN = subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0
COMPOSE = ["docker", "compose"] if HAS_PLUGIN else ["docker-compose"]


def upgrade_steps(old_project):
    """The arguments of the manual's commands, for another project than `docker`."""
    section = (ROOT / "docs/docker.md").read_text().split("## Upgrading")[1]
    block = section.split("```sh\n")[1].split("```")[0]
    block = block.replace("-p docker", f"-p {old_project}").replace("docker_", f"{old_project}_")
    return [shlex.split(line.removeprefix("docker compose")) for line in block.splitlines()]


@pytest.mark.slow
def test_compose_trains_with_three_workers_and_resumes_after_an_upgrade(offline):
    address = f"127.0.0.1:{free_port()}"
    url = f"http://{address}"
    env = os.environ | offline | {"SPAR_PUBLISH": address, "SPAR_ARGS": "--game tictactoe"}

    old, new = (f"spartest{os.getpid()}{name}" for name in ["old", "new"])
    env["COMPOSE_PROJECT_NAME"] = old

    def compose(*arguments, code=0):
        return run(*COMPOSE, *arguments, env=env, cwd=ROOT / "docker", timeout=900, code=code)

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
        token = compose("exec", "-T", "server", "cat", "/secrets/token").strip()
        assert token not in compose("logs")

        names = [container["Id"] for container in containers()]
        compose("stop")
        assert run("docker", "wait", *names).split() == ["0"] * 6
        env["COMPOSE_PROJECT_NAME"] = new
        for step in upgrade_steps(old):
            compose(*step)
        # A second copy would overwrite the run.
        compose(*upgrade_steps(old)[-1], code=1)
        compose("up", "-d")
        resumed = until(url, "the server")
        assert resumed["run"] == before["run"] and resumed["games"] >= before["games"]
        until(url, "more training", lambda now: now["step"] > resumed["step"] and now["games"] > resumed["games"])
        assert compose("exec", "-T", "server", "spar", "check").startswith("whole")
        assert compose("exec", "-T", "server", "cat", "/secrets/token").strip() == token
    finally:
        for project in [new, old]:
            compose("-p", project, "down", "--volumes", "--rmi", "local")


def test_the_project_is_not_named_after_its_folder(tmp_path):
    # Compose 1 does not print the project's name, but both versions put it into a file that asks for it.
    (tmp_path / "name.yaml").write_text('services: {server: {labels: {project: "${COMPOSE_PROJECT_NAME}"}}}')
    files = ["-f", "docker/compose.yaml", "-f", tmp_path / "name.yaml"]
    assert "project: spar\n" in run(*COMPOSE, *files, "config", cwd=ROOT)


def test_the_gpu_override_reserves_a_gpu_for_two_roles():
    merged = run(*COMPOSE, "-f", "compose.yaml", "-f", "compose.gpu.yaml", "config", cwd=ROOT / "docker")
    assert (merged.count("driver: nvidia"), merged.count("FLAVOR: cuda")) == (2, 4)
