import os
import socket

import pytest
from rig import BIN, run, until, wait_for, working

# A shell that ever read these would make the file.
BIN_FOLDER = "/opt/it's a $(touch /tmp/injected); bin"
RUN = "~/a `touch /tmp/injected` run"
CLUSTER = """
name = "test"
run = "{run}"
game = "tictactoe"
bin = "{bin}"
ssh_config = "ssh_config"
{extra}

[[host]]
ssh = "root@first"
env = {{ LD_LIBRARY_PATH = "/opt/prebuilt/libtorch/lib" }}
roles = [{{ role = "server" }}, {{ role = "optimizer", devices = ["cpu", "cpu"] }}, {{ role = "evaluator" }}]

[[host]]
ssh = "root@second"
env = {{ LD_LIBRARY_PATH = "/opt/prebuilt/libtorch/lib" }}
roles = [{{ role = "inference" }}, {{ role = "selfplay", threads = 1 }}]
"""
UNREACHABLE = """
[[host]]
ssh = "root@second"
ssh_port = 23
roles = [{ role = "selfplay" }]
"""
# What a user may have for their own sessions. Port 22 is taken on every host.
PERSONAL = """
LocalForward 127.0.0.1:{taken} 127.0.0.1:22
RemoteForward 22 127.0.0.1:22
ExitOnForwardFailure yes
ForkAfterAuthentication yes
SessionType none
"""
SSHD = """mkdir -p "$(dirname "$1")" && ln -s /opt/prebuilt/bin "$1" && mkdir -p /run/sshd /root/.ssh &&
          echo "$2" > /root/.ssh/authorized_keys && ulimit -Sn 1024 && exec /usr/sbin/sshd -D"""


@pytest.fixture
def hosts(offline, tmp_path):
    """Two containers that run sshd, and an ssh_config that reaches them as `first` and `second`."""
    network = f"spartest{os.getpid()}"
    names = {host: f"{network}-{host}" for host in ["first", "second"]}
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key")
    config = f"IdentityFile {tmp_path}/key\nUserKnownHostsFile {tmp_path}/known\nStrictHostKeyChecking accept-new\n"
    taken = socket.create_server(("127.0.0.1", 0))
    config += PERSONAL.format(taken=taken.getsockname()[1])
    run("docker", "network", "create", network)
    try:
        for host, name in names.items():
            command = ["sh", "-c", SSHD, "sh", BIN_FOLDER, (tmp_path / "key.pub").read_text()]
            flags = ["--detach", "--init", "--network", network, "--name", name, "--hostname", host]
            run("docker", "run", *flags, offline["SPAR_BUILDER"], *command)
            address = run("docker", "inspect", "-f", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", name)
            config += f"Host {host}\n  HostName {address}"
        (tmp_path / "ssh_config").write_text(config)
        yield [lambda script, name=name: run("docker", "exec", name, "sh", "-c", script) for name in names.values()]
    finally:
        taken.close()
        run("docker", "rm", "--force", *names.values())
        run("docker", "network", "rm", network)


def test_a_cluster_trains_through_tunnels_and_leaves_no_process(hosts, tmp_path):
    first, second = hosts
    env = os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")}

    def cluster(*arguments, code=0):
        return run(BIN / "spar", "cluster", *arguments, cwd=tmp_path, env=env, code=code)

    def write(extra="", more_hosts=""):
        (tmp_path / "cluster.toml").write_text(CLUSTER.format(run=RUN, bin=BIN_FOLDER, extra=extra) + more_hosts)

    def processes():
        here = [line for line in run("ps", "-eww", "-o", "pid,args").splitlines() if str(tmp_path) in line]
        return here + [line for host in hosts for line in host("ps -eww -o pid,args").splitlines() if "spar-" in line]

    wait_for("sshd", lambda: all(":0016 " in host("cat /proc/net/tcp") for host in hosts))
    write(more_hosts=UNREACHABLE)
    try:
        started = cluster("up", code=1)
        assert "root@second:23  unreachable" in started and "Connection refused" in started
        url = started.split("dashboard: ")[1].strip()
        until(url, "training", lambda now: now["champion"] > 0 and now["ranks"] == 2 and working(now, "inference"))
        (player,) = working(until(url, "self-play", lambda now: working(now, "selfplay")), "selfplay")
        assert player["host"] == "second"
        limits = first("grep 'open files' /proc/$(pgrep -f '^sshd: root@notty')/limits").split()
        assert int(limits[3]) == min(int(limits[4]), 65536)

        for host in hosts:
            sockets = [line.split() for line in host("cat /proc/net/tcp*").splitlines()]
            listening = {fields[1].split(":")[1] for fields in sockets if fields[3] == "0A" and fields[1][6:9] != "7F:"}
            assert listening == {"0016"}
            host("test ! -e /tmp/injected")
        token = (tmp_path / "state/spar/clusters/test/token").read_text().strip()
        logs = cluster("logs", "-n", "1000", code=1)
        assert "root@first evaluator | " in logs and token not in logs + "".join(processes())

        roles = [host("pgrep -x 'spar-(server|selfplay|optimizer)'") for host in hosts]
        cluster("up", code=1)
        assert [host("pgrep -x 'spar-(server|selfplay|optimizer)'") for host in hosts] == roles
        first("pkill -9 -x spar-server")
        second("pkill -9 -x spar-selfplay; pkill -9 -f '^sshd: root'")
        back = until(url, "a new worker", lambda now: any(one["id"] > player["id"] for one in working(now, "selfplay")))
        until(url, "training to go on", lambda now: now["step"] > back["step"] and now["games"] > back["games"] + 200)

        cluster("down", code=1)
        wait_for("no process", lambda: not processes(), patience=3)
        assert token not in first("cat $(find /root/.local -type f)")
        check = "LD_LIBRARY_PATH=/opt/prebuilt/libtorch/lib /opt/prebuilt/bin/spar check --run /root/a*/tmp/*run"
        assert first(check).startswith("whole")

        write(extra='time = "15s"')
        cluster("up", "--forget")
        wait_for("every role to end by itself", lambda: not processes())
        assert cluster("status").count(" finished") == 8
    finally:
        run("sh", "-c", '"$0" cluster down || true', BIN / "spar", cwd=tmp_path, env=env)
