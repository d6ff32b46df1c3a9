"""Writes the node cases of the installed onnx package to a folder. Newer ones ship no files."""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests


def serialise(value):
    if isinstance(value, np.ndarray | np.generic):
        value = onnx.numpy_helper.from_array(np.asarray(value))
    return value.SerializeToString() if isinstance(value, onnx.TensorProto) else b""


warnings.simplefilter("ignore")
np.random.seed(0)
for case in load_model_tests(kind="node"):
    folder = Path(sys.argv[1]) / case.name
    (folder / "test_data_set_0").mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    for role, values in zip(("input", "output"), case.data_sets[0], strict=True):
        for i, value in enumerate(values):
            (folder / f"test_data_set_0/{role}_{i}.pb").write_bytes(serialise(value))
