"""The OpenCL backend: cold and warm starts, tuned against untuned, and OpenCV DNN as a baseline."""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np
import onnx

from bench.build_tree import Build, add_build_option, chosen_build, positive
from bench.places import MODELS, RESULTS
from bench.processes import Failure, output_of, progress, run_command
from bench.reporting import hardware, publish, table

RUNS = 5


def time_ours(build: Build, model: Path, cache: Path, tuning: str) -> dict[str, Any]:
    options = ["--backend", "opencl", "--cache-dir", cache, "--tuning", tuning, "--json"]
    # Without PoCL's own cache, so that a warm start is our cache's doing.
    environment = os.environ | {"POCL_KERNEL_CACHE": "0"}
    command = [build.program(), "bench", model, "--runs", RUNS, "--warmup", 1, *options]
    return dict(json.loads(output_of(*command, env=environment)))


def opencv_timer(model: Path, device: str) -> Callable[[], float]:
    """Loads the model, checks its outputs, and returns what times it in milliseconds."""
    os.environ["OPENCV_OPENCL_DEVICE"] = f":ALL:{device.split(':')[0]}"
    os.environ["OPENCV_DNN_OPENCL_ALLOW_ALL_DEVICES"] = "1"
    if not cv2.ocl.useOpenCL() or cv2.ocl.Device.getDefault().name() != device:
        raise Failure(f"OpenCV does not use {device}")

    def stored(name: str) -> Any:
        return onnx.numpy_helper.to_array(onnx.load_tensor(model / f"test_data_set_0/{name}.pb"))

    image = stored("input_0")
    names = [output.name for output in onnx.load(model / "model.onnx").graph.output]
    network = cv2.dnn.readNetFromONNX(str(model / "model.onnx"))
    network.setPreferableBackend(cv2.dnn.DNN_BACKEND_OPENCV)
    network.setPreferableTarget(cv2.dnn.DNN_TARGET_OPENCL)

    def infer() -> tuple[float, Any]:
        start = time.perf_counter()
        network.setInput(image)
        outputs = network.forward(names)
        return 1000 * (time.perf_counter() - start), outputs

    for index, found in enumerate(infer()[1]):
        wanted = stored(f"output_{index}")
        if not np.abs(found.ravel() - wanted.ravel()).max() <= 0.001 * np.abs(wanted).max():
            raise Failure(f"OpenCV's output {index} of {model.name} differs from the stored one")
    return lambda: median(infer()[0] for _ in range(RUNS))


def measure(build: Build, model: Path, rounds: int, scratch: Path) -> dict[str, Any]:
    progress(f"compiling and tuning {model.name}")
    cold = time_ours(build, model, scratch / "tuned", "quick")
    opencv = opencv_timer(model, cold["device"])
    untuned, tuned, theirs = [], [], []
    for _ in range(rounds):
        untuned.append(time_ours(build, model, scratch / "untuned", "off"))
        tuned.append(time_ours(build, model, scratch / "tuned", "quick"))
        theirs.append(opencv())
    if any(run["kernels"]["compiled"] or run["kernels"]["tuned"] for run in tuned):
        raise Failure("a warm start compiled or tuned a kernel")
    return {
        "model": model.name,
        "device": cold["device"],
        "programs": cold["kernels"]["compiled"],
        "cold start, s": round(cold["load_ms"] / 1000, 1),
        "warm start, s": round(min(run["load_ms"] for run in tuned) / 1000, 2),
        "untuned, ms": round(min(run["median_ms"] for run in untuned), 1),
        "tuned, ms": round(min(run["median_ms"] for run in tuned), 1),
        "OpenCV, ms": round(min(theirs), 1),
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/opencl", description=__doc__)
    add_build_option(parser)
    parser.add_argument("--models", nargs="+", default=["yolox_nano", "yunet_n_320"])
    parser.add_argument("--rounds", type=positive, default=3)
    options = parser.parse_args()
    build = chosen_build(options.build)
    rows = []
    for name in options.models:
        if not (MODELS / name).is_dir():
            raise Failure(f"there is no {MODELS / name}; set SIGHTD_TEST_DATA")
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(measure(build, MODELS / name, options.rounds, Path(scratch)))
    columns = [name for name in rows[0] if name != "device"]
    figures = table(columns, ([row[name] for name in columns] for row in rows))
    heading = f"{rows[0]['device']}, on {hardware()}. OpenCV {cv2.__version__}."
    publish(RESULTS / "opencl", f"{heading}\n\n{figures}", rows)
    return 0


if __name__ == "__main__":
    run_command(main)
