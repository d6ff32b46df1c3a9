"""The models that are timed, and each peer's form of them. What is derived is cached."""

import hashlib
import shutil
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from bench.peers.engines import Arrays, Job
from bench.places import CACHE, MODELS
from bench.processes import Failure, output_of, progress

RELEASED = (
    "yolox_nano",
    "nanodet_416",
    "picodet_xs_320",
    "yunet_n_320",
    "ppocrv3_en_det",
    "ppocrv2_en_rec",
)
UNTRAINED = ("mobilenet_v2", "resnet18", "yolo11n")
DATA_SET = "test_data_set_0"


def _cached(name: str, sources: list[Path], tools: list[str], make: Callable[[Path], None]) -> Path:
    """The folder that `make` fills, made again when a source or a tool's version changes."""
    digest = hashlib.sha256(" ".join(map(metadata.version, tools)).encode())
    for source in sources:
        digest.update(source.read_bytes())
    folder = CACHE / "bench" / "models" / f"{name}-{digest.hexdigest()[:12]}"
    if not (folder / "complete").exists():
        progress(f"preparing {name}")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        (folder / "complete").touch()
    return folder


def find(name: str) -> "Model | None":
    if name in RELEASED:
        return Model(name, MODELS / name) if (MODELS / name / DATA_SET).is_dir() else None

    def export(folder: Path) -> None:
        output_of(sys.executable, "-m", "bench.peers.export", name, folder)

    recipe = Path(__file__).with_name("export.py")
    return Model(name, _cached(name, [recipe], ["torch", "torchvision", "ultralytics"], export))


def nearly_empty() -> Path:
    """A model of one element, to learn what a process takes before it has a real one."""

    def write(folder: Path) -> None:
        header = '<ir_version: 8, opset_import: ["": 17]>'
        model = onnx.parser.parse_model(header + "g (float[1] x) => (float[1] y) { y = Relu(x) }")
        onnx.save(model, folder / "model.onnx")

    return _cached("nearly_empty", [], ["onnx"], write)


class Model:
    """A folder in ONNX's test layout. The first data set gives the inputs and their sizes."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.folder = folder
        self.path = folder / "model.onnx"
        graph = onnx.load(self.path).graph
        weights = {tensor.name for tensor in graph.initializer}
        self.inputs = self._stored("input", [i.name for i in graph.input if i.name not in weights])
        self.outputs = self._stored("output", [output.name for output in graph.output])

    def _stored(self, role: str, names: list[str]) -> Arrays:
        paths = (self.folder / DATA_SET / f"{role}_{index}.pb" for index in range(len(names)))
        arrays = (onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths)
        return dict(zip(names, arrays, strict=True))

    def shape_options(self) -> list[str]:
        shapes = (f"{name}={'x'.join(map(str, a.shape))}" for name, a in self.inputs.items())
        return [word for shape in shapes for word in ("--shape", shape)]

    def job(self, engine: str, form: str, threads: int, scratch: Path) -> Job:
        np.savez(scratch / "inputs.npz", *self.inputs.values())
        names = list(self.inputs), list(self.outputs)
        return Job(engine, str(self._in_form(form)), threads, *names, str(scratch))

    def _in_form(self, form: str) -> Path:
        """`form` is "original", or one of those in convert.py."""
        if form == "original":
            return self.path
        # pnnx freezes a model itself, and no longer recognises an LSTM that has been simplified.
        source = self._in_form("frozen") if form == "mnn" else self.path
        shapes = [",".join(map(str, array.shape)) for array in self.inputs.values()]

        def convert(folder: Path) -> None:
            command = [sys.executable, "-m", "bench.peers.convert", form, source, *shapes]
            try:
                output_of(*command, cwd=folder)
            except Failure as failure:
                raise Failure(f"conversion failed ({failure})") from None

        sources = [source, self.folder / DATA_SET / "input_0.pb"]
        sources.append(Path(__file__).with_name("convert.py"))
        folder = _cached(f"{self.name}-{form}", sources, ["onnxslim", "mnn", "pnnx"], convert)
        return folder / {"frozen": "model.onnx", "mnn": "model.mnn", "ncnn": "model.param"}[form]
