"""Checks model.onnx, runs it on planes.npy, and saves each output under its own name."""

import numpy
import onnx
import onnxruntime

onnx.checker.check_model("model.onnx", full_check=True)
session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
for output, values in zip(session.get_outputs(), session.run(None, {"planes": numpy.load("planes.npy")}), strict=True):
    numpy.save(f"{output.name}.npy", values)
