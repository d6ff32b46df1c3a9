"""Our preprocess against OpenCV's, from 1080p NV12 to a 416x416 float32 tensor, on one thread."""

import time
from statistics import median
from typing import Any

import cv2
import numpy as np

from bench.processes import Failure, output_of
from bench.reporting import Target
from bench.targets.setup import Setup

WIDTH, HEIGHT, SIDE = 1920, 1080, 416
RUNS = 100
# In pixel values. OpenCV rounds after each of its steps.
MEAN_DIFFERENCE = 1.0


def nv12_frame() -> Any:
    """Smooth random colours."""
    coarse = np.random.default_rng(0).integers(0, 256, (18, 32, 3), dtype=np.uint8)
    planar = cv2.cvtColor(cv2.resize(coarse, (WIDTH, HEIGHT)), cv2.COLOR_RGB2YUV_I420)
    chroma = planar[HEIGHT:].reshape(2, -1).T.reshape(-1, WIDTH)
    return np.vstack([planar[:HEIGHT], chroma])


def time_opencv(frame: Any) -> tuple[float, Any]:
    cv2.setNumThreads(1)
    times = []
    rgb = small = None  # Reused, so that it isn't charged for allocating them.
    for _ in range(RUNS):
        start = time.perf_counter()
        rgb = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12, rgb)
        small = cv2.resize(rgb, (SIDE, SIDE), small, interpolation=cv2.INTER_LINEAR)
        blob = cv2.dnn.blobFromImage(small, 1 / 255)
        times.append(1000 * (time.perf_counter() - start))
    return median(times), blob


def measure(setup: Setup) -> list[Target]:
    frame = nv12_frame()
    source, tensor = setup.scratch / "frame.nv12", setup.scratch / "tensor"
    frame.tofile(source)
    program = setup.build.program("time_preprocess")
    sizes = f"{WIDTH}x{HEIGHT}", f"{SIDE}x{SIDE}"
    ours = theirs = float("inf")
    for _ in range(setup.rounds):
        ours = min(ours, float(output_of(program, source, *sizes, RUNS, tensor)))
        ms, blob = time_opencv(frame)
        theirs = min(theirs, ms)
    difference = 255 * np.abs(np.fromfile(tensor, np.float32) - blob.ravel()).mean()
    if not difference <= MEAN_DIFFERENCE:
        raise Failure(f"the two tensors differ by {difference:.2f} pixel values on average")
    what = f"preprocess, {HEIGHT}p NV12 to {sizes[1]}"
    measured = f"{theirs / ours:.2f}x ({ours:.2f} ms against {theirs:.2f})"
    return [Target(what, f"at least 2x OpenCV {cv2.__version__}", measured, theirs >= 2 * ours)]
