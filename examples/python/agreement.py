"""Reads a run's newest positions as NumPy arrays, and runs its champion on them.

pip install numpy onnxruntime safetensors
spar games arrays --run runs/reversi -o positions.safetensors --positions 10000
spar export runs/reversi --format onnx -o model.onnx
python agreement.py positions.safetensors model.onnx
"""

import sys

import numpy as np
import onnxruntime
from safetensors.numpy import load_file


def main(positions: str, model: str) -> None:
    data = load_file(positions)
    session = onnxruntime.InferenceSession(model)
    logits, value = session.run(["policy", "value"], {"planes": data["planes"].astype(np.float32)})
    choice = np.where(data["legal"], logits, -np.inf).argmax(axis=1)
    print(f"{len(choice)} positions from {len(np.unique(data['game']))} games")
    print(f"the search's weight on the network's move: {data['policy'][np.arange(len(choice)), choice].mean():.3f}")
    print(f"on a random move: {(1 / data['legal'].sum(axis=1)).mean():.3f}")
    print(f"the correlation of its value with the result: {np.corrcoef(value, data['result'])[0, 1]:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
