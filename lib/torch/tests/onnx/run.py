"""Checks model.onnx, runs it on inputs.npz, and saves each output under its own name."""

import numpy
import onnx
import onnxruntime

onnx.checker.check_model("model.onnx", full_check=True)
session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
for output, values in zip(session.get_outputs(), session.run(None, dict(numpy.load("inputs.npz"))), strict=True):
    numpy.save(f"{output.name}.npy", values)
