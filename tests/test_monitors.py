"""TensorBoard's reader and Prometheus, against a real run."""

import csv
import json
import shutil
import sys
from contextlib import suppress
from urllib.parse import quote

from rig import BIN, DIRECT, ROOT, free_port, get, post, run, running, until, wait_for
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def scalars(folder):
    events = EventAccumulator(str(folder / "tensorboard"), size_guidance={"scalars": 0}).Reload()
    return {tag: [(event.step, event.value) for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


def test_tensorboard_has_each_point_once_after_a_torn_write_or_the_loss_of_its_folder(tmp_path):
    def train(steps):
        flags = ["--listen=127.0.0.1:0", "--game=tictactoe", f"--set=stop.steps={steps}"]
        run(BIN / "spar", "train", "--run", tmp_path, *flags)
        found = scalars(tmp_path)
        assert len(found) >= 8 and {"rating/elo", "training/policy", "validation/value"} <= found.keys()
        rows = list(csv.DictReader(run(BIN / "spar", "metrics", "--run", tmp_path).splitlines()))
        for tag in {row["metric"] for row in rows}:
            stored = [(int(row["step"]), float(row["value"])) for row in rows if row["metric"] == tag]
            assert [step for step, _ in found[tag]] == [step for step, _ in stored], tag
            # Ratings are refitted as the league grows.
            close = all(abs(a - b) <= 1e-6 * abs(b) for (_, a), (_, b) in zip(found[tag], stored, strict=True))
            assert close or tag.startswith(("rating/", "gain/")), tag
        assert found["training/policy"][-1][0] == steps

    train(100)
    (events,) = (tmp_path / "tensorboard").iterdir()
    events.write_bytes(events.read_bytes()[:-7])
    train(200)
    shutil.rmtree(tmp_path / "tensorboard")
    train(300)


def test_only_tensorboards_slower_loader_shows_every_reading_of_a_step(tmp_path):
    server = f"127.0.0.1:{free_port()}"
    # With no optimizer, every reading is of step 0.
    with (
        running(BIN / "spar-server", "--run", tmp_path, "--listen", server, "--game=tictactoe"),
        running(BIN / "spar-selfplay", "--server", server, "--threads=1"),
    ):
        wait_for("the event file", lambda: list(tmp_path.glob("tensorboard/*")))
        wait_for("two readings", lambda: len(scalars(tmp_path).get("progress/games", [])) >= 2)
    readings = scalars(tmp_path)["progress/games"]
    assert shown(tmp_path, "progress/games", "--load_fast=true") == readings[-1:]
    assert shown(tmp_path, "progress/games", "--load_fast=false") == readings


def shown(folder, tag, loader):
    port = free_port()
    url = f"http://127.0.0.1:{port}/data/plugin/scalars/scalars?run=tensorboard&tag={tag}"

    def points():
        with suppress(OSError), DIRECT.open(url) as reply:
            return [(step, value) for _, step, value in json.load(reply)]

    flags = ["--logdir", folder, loader, "--host=127.0.0.1", f"--port={port}"]
    with running(sys.executable, "-m", "tensorboard.main", *flags):
        return wait_for("TensorBoard", points)


def test_an_alarm_and_a_dead_server_each_fire_an_alert(tmp_path):
    series = {
        'up{job="spar", instance="dead"}': "1 0 0",
        'up{job="spar", instance="ill"}': "1 1 1",
        'spar_alarm{instance="ill", kind="disk_low"}': "0 1 1",
        'spar_alarm{instance="ill", kind="overfitting"}': "0 0 0",
    }
    firing = ['{alertname="SparServerDown", instance="dead"}', '{alertname="SparAlarm", instance="ill"}']
    expectation = {
        "expr": 'sum by (alertname, instance) (ALERTS{alertstate="firing"})',
        "eval_time": "2m",
        "exp_samples": [{"labels": labels, "value": 1} for labels in firing],
    }
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [expectation]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(ROOT / "docker/alerts.yml")], "tests": [test]}))
    run("promtool", "test", "rules", tmp_path / "test.yml")
    assert "2 rules found" in run("promtool", "check", "config", ROOT / "docker/prometheus.yml")


def test_promtool_passes_and_prometheus_has_data_for_every_grafana_panel(tmp_path):
    server, monitor = (f"127.0.0.1:{free_port()}" for _ in range(2))
    config = (ROOT / "docker/prometheus.yml").read_text().replace("server:7727", server).replace("15s", "1s")
    (tmp_path / "prometheus.yml").write_text(config)
    flags = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
    with (
        running(BIN / "spar-server", "--run", tmp_path / 'a "run"\\\n', "--listen", server, "--game=tictactoe"),
        running(BIN / "spar-selfplay", "--server", server, "--threads=1"),
        running(BIN / "spar-optimizer", "--server", server),
        running(BIN / "spar-evaluator", "--server", server),
        running("prometheus", *flags, f"--web.listen-address={monitor}"),
    ):
        url = f"http://{server}"
        until(url, "a rating", lambda status: status["strength"] and status["bottleneck"])
        post(url, "control", {"command": "pause"})
        run("promtool", "check", "metrics", input=DIRECT.open(f"{url}/metrics").read().decode())
        panels = json.loads((ROOT / "docker/grafana.json").read_text())["panels"]
        for target in (target for panel in panels for target in panel["targets"]):
            query = quote(target["expr"].replace("$__rate_interval", "1m").replace("$instance", server))
            wait_for(target["expr"], lambda query=query: answers(f"http://{monitor}", query), patience=60)


def answers(url, query):
    reply = get(url, f"query?query={query}")
    return reply and reply["data"]["result"]
