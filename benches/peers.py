"""Measures spar against ONNX Runtime int8 and against pgx + mctx, on one core and with the same networks.

make build && pip install -r benches/requirements.txt && python benches/peers.py
"""

import argparse
import functools
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import onnxruntime
import pgx
from onnxruntime import quantization
from safetensors.numpy import load_file
from spar_cli import ALL_CORES, spar

Weights = dict[str, jax.Array]
Work = Callable[[], int]

BATCH_SIZES = [16, 64, 256]
SIMULATIONS = 16
TURNS = 3


def rate(work: Work, seconds: float) -> float:
    """Units of work a second, after one call to warm up."""
    work()
    start = time.perf_counter()
    units = 0
    while time.perf_counter() - start < seconds:
        units += work()
    return units / (time.perf_counter() - start)


def make_model(folder: Path, blocks: int, channels: int) -> Path:
    """Trains for a moment, and returns the path of the exported files without their suffix."""
    run = folder / f"run-{blocks}x{channels}"
    model = folder / f"{blocks}x{channels}"
    network = f"network={{blocks={blocks}, channels={channels}, growth=0}}"
    settings = [network, "stop.steps=32", "selfplay.simulations=2", "ladder.pairs=0", "gate.max_pairs=1"]
    spar("train", "--run", run, "--device", "cpu", "--listen", "127.0.0.1:0", settings=settings)
    newest = json.loads(spar("status", "--run", run, "--json"))["generation"]
    for kind in ["onnx", "safetensors"]:
        spar("export", f"{run}@{newest}", "--format", kind, "-o", model.with_suffix(f".{kind}"))
    return model


class Calibration(quantization.CalibrationDataReader):
    """Gives the quantiser one batch of input planes to calibrate on."""

    def __init__(self, planes: np.ndarray) -> None:
        self.batches = iter([{"planes": planes}])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.batches, None)


def onnx_runtime_int8(model: Path) -> list[Work]:
    """Static quantisation, in both of ONNX Runtime's formats and at each batch size."""
    source = model.with_suffix(".onnx")
    prepared = model.with_suffix(".prepared.onnx")
    quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    shape = onnxruntime.InferenceSession(source, options).get_inputs()[0].shape[1:]
    planes = (np.random.default_rng(0).random([max(BATCH_SIZES), *shape]) < 0.3).astype(np.float32)

    def evaluate(session: onnxruntime.InferenceSession, size: int) -> int:
        session.run(["policy", "value"], {"planes": planes[:size]})
        return size

    variants: list[Work] = []
    for form in [quantization.QuantFormat.QOperator, quantization.QuantFormat.QDQ]:
        target = model.with_suffix(f".{form.name}.onnx")
        quantization.quantize_static(
            prepared,
            target,
            Calibration(planes),
            quant_format=form,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        session = onnxruntime.InferenceSession(target, options)
        variants += [functools.partial(evaluate, session, size) for size in [4, *BATCH_SIZES]]
    return variants


def network(weights: Weights, observation: jax.Array) -> tuple[jax.Array, jax.Array]:
    """spar's network. pgx gives two planes; the others are left blank, which spares the peer their cost."""

    def conv(name: str, x: jax.Array) -> jax.Array:
        filters = weights[f"{name}.weight"].transpose(2, 3, 1, 0)
        layout = ("NHWC", "HWIO", "NHWC")
        return (
            jax.lax.conv_general_dilated(x, filters, (1, 1), "SAME", dimension_numbers=layout) + weights[f"{name}.bias"]
        )

    def linear(name: str, x: jax.Array) -> jax.Array:
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0.0)

    blank = weights["stem.weight"].shape[1] - 2
    x = jnp.pad(observation.astype(jnp.float32), [(0, 0), (0, 0), (0, 0), (0, blank)]).at[..., -1].set(1.0)
    x = jax.nn.relu(conv("stem", x) + weights["squares.weight"].reshape(8, 8, -1))
    for block in sorted({name.rsplit(".", 2)[0] for name in weights if name.startswith("blocks.")}):
        pooled = linear(f"{block}.pool", x.mean(axis=(1, 2), keepdims=True))
        x = jax.nn.relu(x + conv(f"{block}.conv2", jax.nn.relu(conv(f"{block}.conv1", x) + pooled)))
    # pgx has a 65th action, the pass.
    logits = jnp.pad(linear("policy", x).reshape(len(x), -1), [(0, 0), (0, 1)])
    return logits, jnp.tanh(linear("value", jax.nn.relu(linear("hidden", x.mean(axis=(1, 2))))))[:, 0]


def pgx_and_mctx(model: Path) -> list[Work]:
    """Self-play with Gumbel search, compiled as a whole, at each batch size."""
    weights = {name: jnp.asarray(tensor) for name, tensor in load_file(model.with_suffix(".safetensors")).items()}
    env = pgx.make("othello")

    def evaluate(state: pgx.State) -> tuple[jax.Array, jax.Array]:
        logits, value = network(weights, state.observation)
        return jnp.where(state.legal_action_mask, logits, -1e9), jnp.where(state.terminated, 0.0, value)

    def expand(_: None, _key: jax.Array, action: jax.Array, state: pgx.State) -> tuple[Any, pgx.State]:
        after = jax.vmap(env.step)(state, action)
        logits, value = evaluate(after)
        reward = after.rewards[jnp.arange(len(action)), state.current_player]
        discount = jnp.where(after.terminated, 0.0, -1.0)
        return mctx.RecurrentFnOutput(reward=reward, discount=discount, prior_logits=logits, value=value), after

    @jax.jit
    def move(state: pgx.State, key: jax.Array) -> pgx.State:
        logits, value = evaluate(state)
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
        chosen = mctx.gumbel_muzero_policy(
            None, key, root, expand, SIMULATIONS, ~state.legal_action_mask, max_num_considered_actions=8
        )
        return jax.vmap(env.step)(state, chosen.action)

    def player(size: int) -> Work:
        start = state = jax.vmap(env.init)(jax.random.split(jax.random.key(0), size))
        moves = 0

        def play() -> int:
            nonlocal state, moves
            state = jax.block_until_ready(move(state if moves % 60 else start, jax.random.key(moves)))
            moves += 1
            return size * (SIMULATIONS + 1)

        return play

    return [player(size) for size in BATCH_SIZES]


def compare(model: Path, peers: dict[str, list[Work]], seconds: float) -> dict[str, Any]:
    """Alternates each peer's fastest variant with `spar bench`, and returns the median rates and their ratios."""
    fastest = {name: max(variants, key=lambda work: rate(work, seconds)) for name, variants in peers.items()}
    turns = []
    for _ in range(TURNS):
        report = json.loads(spar("bench", "--model", model.with_suffix(".safetensors"), "--json", "--period", "400ms"))
        kernels = report["kernel_evals_per_second"]
        ours = {
            "spar_selfplay": report["selfplay_evals_per_second"],
            "spar_backend": kernels[report["backend"]],
            "spar_int8": max(speed for name, speed in kernels.items() if name.startswith("int8")),
        }
        turns.append(ours | {name: rate(work, seconds) for name, work in fastest.items()})
    rates = {name: round(statistics.median(turn[name] for turn in turns)) for name in turns[0]}
    pairs = [("spar_int8", "onnx_runtime_int8"), ("spar_backend", "onnx_runtime_int8"), ("spar_selfplay", "pgx_mctx")]
    ratios = {f"{ours}_to_{peer}": round(rates[ours] / rates[peer], 2) for ours, peer in pairs if peer in rates}
    return {"cpu": report["cpu"], "network": report["network"], "backend": report["backend"]} | rates | ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=1.5, help="the length of each of a peer's measurements")
    seconds = parser.parse_args().seconds
    # XLA has no setting that reliably holds it to one thread. Its threads start later, and inherit this.
    os.sched_setaffinity(0, {min(ALL_CORES)})
    jax.config.update("jax_platforms", "cpu")
    with tempfile.TemporaryDirectory() as folder:
        small = make_model(Path(folder), 4, 32)
        large = make_model(Path(folder), 6, 64)
        peers = {"onnx_runtime_int8": onnx_runtime_int8(small), "pgx_mctx": pgx_and_mctx(small)}
        print(json.dumps(compare(small, peers, seconds)), flush=True)
        print(json.dumps(compare(large, {"onnx_runtime_int8": onnx_runtime_int8(large)}, seconds)))


if __name__ == "__main__":
    main()
