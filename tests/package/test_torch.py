"""Networks on the user's torch. SPAR_TORCH_DEVICE=cpu stands in for a GPU."""

import os
import signal
import sys

import numpy as np
import onnxruntime
import pytest
import sparzero
from package_rig import BRIEF, BRIEF_FLAGS, EXAMPLES, LEARNING, NIM, SCRIPTS, define, spar, status_of
from rig import free_port, post, run, running, until, working
from safetensors.numpy import load_file

torch = pytest.importorskip("torch")

NETWORK = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(spec.observation_shape[0], 32), nn.BatchNorm1d(32), nn.ReLU())
        self.policy = nn.Linear(32, spec.num_actions)
        self.value = nn.Linear(32, 1)
        self.fixed = nn.Parameter(torch.full((1,), 1.5), requires_grad=False)

    def forward(self, x):
        x = self.body(x) * self.fixed
        return self.policy(x), torch.tanh(self.value(x))[:, 0]
"""


def observations(games):
    """The tensor that a module takes, for the positions of `Run.games`."""
    boards = [games[key] for key in ("planes", "real_planes") if key in games]
    vectors = [games[key] for key in ("flags", "scalars") if key in games]
    if boards:
        vectors = [np.tile(vector[:, :, None, None], boards[0].shape[2:]) for vector in vectors]
    return torch.from_numpy(np.concatenate(boards + vectors, axis=1).astype(np.float32))


def expect_onnx_to_agree(trained, file):
    model = f"{trained.path}@{trained.status().generation}"
    spar("export", model, "-o", file)
    games = trained.games(positions=50)
    session = onnxruntime.InferenceSession(file)
    inputs = {one.name: games[one.name].astype(np.float32) for one in session.get_inputs()}
    policy, value = session.run(["policy", "value"], inputs)
    with torch.no_grad():
        logits, values = sparzero.load(model).module()(observations(games))
    assert np.abs(policy).max() > 0.01
    np.testing.assert_allclose(logits, policy, atol=1e-4)
    np.testing.assert_allclose(values.flatten(), value.flatten(), atol=1e-4)


@pytest.mark.parametrize("game", ["reversi6", "pig3", "openspiel:connect_four", "openspiel:quoridor(board_size=3)"])
def test_a_built_in_model_as_a_module_gives_the_outputs_of_its_onnx_file(tmp_path, game):
    expect_onnx_to_agree(sparzero.train(game, run=tmp_path / "run", settings=BRIEF), tmp_path / "model.onnx")


@pytest.mark.parametrize("architecture", ["resnet", "mlp"])
def test_torch_takes_the_same_steps_as_spars_own_kernels(tmp_path, architecture):
    weights = []
    for precision in ("auto", "fp32"):
        settings = {"deterministic": True, "stop.steps": 3, "network.architecture": architecture, "ladder.pairs": 0}
        settings |= {"training.precision": precision, "training.warmup_steps": 1, "training.cpu_bf16": False}
        trained = sparzero.train("tictactoe", run=tmp_path / precision, settings=settings)
        first, last = (trained.agent(generation=n).module().state_dict() for n in (0, trained.status().generation))
        # A bias that every logit shares has no gradient but for rounding, which Adam makes a whole step.
        weights.append(torch.cat([(last[name] - first[name]).flatten() for name in first if "weight" in name]))
    assert weights[0].norm() > 0 and (weights[0] - weights[1]).norm() < 0.005 * weights[0].norm()


def test_a_module_with_batch_norm_learns_nim_is_rated_and_exported(tmp_path):
    nim = define(NIM, "Nim")
    settings = LEARNING | {"stop.steps": 1500}
    trained = sparzero.train(nim, network=define(NETWORK, "Net"), run=tmp_path / "run", settings=settings)
    status = trained.status()
    assert status.champion > 0 and status.elo > 200
    agent = sparzero.load(f"{trained.path}@{status.generation}", sims=0)
    assert [agent.act([0] * taken) for taken in (14, 15, 16, 18, 19)] == [2, 1, 0, 2, 1]
    expect_onnx_to_agree(trained, tmp_path / "model.onnx")

    spar("export", trained.path, "-o", tmp_path / "model.safetensors")
    stored = load_file(tmp_path / "model.safetensors")
    assert stored["fixed"] == pytest.approx(1.5) and np.abs(stored["body.1.running_var"] - 1).min() > 0.1
    play = ["match", "model.safetensors", "random", "--game=nim.py:Nim", "--pairs=1", "--sims=2"]
    assert "never travels" in spar(*play, code=1, cwd=write(tmp_path)).stderr
    spar(*play, "--network=net.py:Net", cwd=tmp_path)


def write(folder, network=NETWORK):
    (folder / "nim.py").write_text(NIM)
    (folder / "net.py").write_text(network)
    return folder


TRAIN = ["train", "--run=run", "--game=nim.py:Nim", "--network=net.py:Net", *BRIEF_FLAGS]


def test_commands_find_a_runs_module_and_refuse_one_that_has_changed(tmp_path):
    spar(*TRAIN, cwd=write(tmp_path))
    compare = ["compare", tmp_path / "run", "--pairs=1", "--sims=2"]
    assert "Each score is over 2 games" in spar(*compare).stdout
    url = f"http://127.0.0.1:{free_port()}"
    with running(SCRIPTS / "spar", "dashboard", "--run", tmp_path / "run", "--listen", url.removeprefix("http://")):
        until(url, "the dashboard")
        # Two stones are left, and taking both wins.
        advice = post(url, "generations/1/think", {"moves": [2] * 6 + [0], "simulations": 50})
    assert advice["best"]["action"] == 1

    write(tmp_path, NETWORK.replace("32", "48"))
    difference = "body.0.weight was [32, 22], and is now [48, 22]"
    assert difference in spar("train", "--run=run", code=2, cwd=tmp_path).stderr
    assert difference in spar(*compare, code=1).stderr


@pytest.mark.parametrize(
    "old, new, code, message",
    [
        ("spec.num_actions", "5", 2, "logits of the shape [3, 5]"),
        ("spec.observation_shape[0]", "4", 2, "fails on observations of the shape [3, 22]"),
        ("x = self.body(x)", "assert not self.training, 'only in training'; x = self.body(x)", 1, "only in training"),
    ],
)
def test_a_faulty_module_is_reported(tmp_path, old, new, code, message):
    assert message in spar(*TRAIN, code=code, cwd=write(tmp_path, NETWORK.replace(old, new))).stderr


def test_two_modules_of_one_name_are_never_mixed_up(tmp_path):
    write(tmp_path)
    (tmp_path / "other.py").write_text(NETWORK.replace("ReLU", "Tanh"))
    spar(*TRAIN, cwd=tmp_path)
    spar(*(flag.replace("=run", "=other").replace("net.py", "other.py") for flag in TRAIN), cwd=tmp_path)
    agents = [sparzero.load(tmp_path / name, sims=2) for name in ("run", "other")]
    assert [type(agent.module().body[2]).__name__ for agent in agents] == ["ReLU", "Tanh"]
    assert sparzero.match(*agents, pairs=1).report["games"] == 2
    assert "two networks are called Net" in spar("match", "run", "other", code=1, cwd=tmp_path).stderr


@pytest.mark.slow
def test_a_module_trains_across_role_processes_and_only_those_that_run_it_need_its_code(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    joining = ["--server", address, "--game=nim.py:Nim"]
    network = "--network=net.py:Net"
    server = [SCRIPTS / "spar-server", "--run=run", "--game=nim.py:Nim", network, "--listen", address]
    with (
        running(*server, cwd=write(tmp_path)),
        running(SCRIPTS / "spar-selfplay", *joining, "--threads=1", cwd=tmp_path),
        running(SCRIPTS / "spar-selfplay", *joining, "--threads=1", "--inference=local", network, cwd=tmp_path),
        running(SCRIPTS / "spar-optimizer", *joining, network, cwd=tmp_path),
        running(SCRIPTS / "spar-evaluator", *joining, cwd=tmp_path),
    ):
        until(
            f"http://{address}", "a promotion", lambda now: now["champion"] > 0 and len(working(now, "selfplay")) == 2
        )
        assert "never travels" in spar(*joining, program="spar-optimizer", code=1, cwd=tmp_path).stderr
    assert spar("check", "--run", tmp_path / "run").stdout.startswith("whole")


def test_an_instance_is_trained_from_its_own_weights(tmp_path):
    from sparzero.torch import Spec

    network = define(NETWORK, "Net")(Spec((22,), 3, 1))
    trained = sparzero.train(define(NIM, "Nim"), network=network, run=tmp_path, settings=BRIEF)
    assert torch.equal(trained.agent(generation=0).module().policy.weight, network.policy.weight)
    assert not torch.equal(trained.agent(generation=1).module().policy.weight, network.policy.weight)


def test_a_gpu_is_reached_through_torch(tmp_path):
    small = ["network.blocks=1", "network.channels=16", "training.batch_size=32", "selfplay.games_per_thread=16"]
    flags = ["--game=tictactoe", "--device=cuda", *BRIEF_FLAGS, *(f"--set={setting}" for setting in small)]
    if not torch.cuda.is_available():
        assert "cannot compute on cuda:0" in spar("train", *flags, code=2, cwd=tmp_path).stderr
    environment = os.environ | {"SPAR_TORCH_DEVICE": "cpu"}
    assert "(torch)" in spar("train", "--run=run", *flags, cwd=tmp_path, env=environment).stderr
    assert status_of(tmp_path / "run")["step"] == BRIEF["stop.steps"]
    spar("match", "run", "random", "--device=cuda", "--pairs=2", "--sims=8", cwd=tmp_path, env=environment)


@pytest.mark.slow
def test_a_transformer_learns_connect_four_and_resumes_after_a_kill(tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    train = [SCRIPTS / "spar", "train", "--run", tmp_path, "--listen", url.removeprefix("http://")]
    code = [f"--game={EXAMPLES}/connect_four.py:ConnectFour", f"--network={EXAMPLES}/transformer.py:Transformer"]
    with running(*train, *code) as training:
        before = until(url, "training", lambda now: now["step"] >= 200)
        training.send_signal(signal.SIGKILL)
    run(*train, "--time=2m")
    after = status_of(tmp_path)
    assert after["run"] == before["run"] and after["step"] > before["step"] and after["games"] > before["games"]
    assert spar("check", "--run", tmp_path).stdout.startswith("whole")
    # The untrained network has the same search, so only learning can part the two.
    trained = sparzero.Run(tmp_path)
    result = sparzero.match(trained.agent(sims=16), trained.agent(sims=16, generation=0), pairs=30)
    print(f"torch {torch.__version__}: {after['step']} steps, {result}", file=sys.stderr)
    assert result.interval[0] > 0.6
