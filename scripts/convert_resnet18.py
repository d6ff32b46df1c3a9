#!/usr/bin/python3
"""Makes a model folder for sightd from the weights of timm/resnet18.a1_in1k, without PyTorch."""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Weights = dict[str, NDArray[np.float32]]

# timm shrinks pictures with anti-aliasing, to which `area` comes nearest.
SETTINGS = """\
preprocess:
  resize: crop
  filter: area
  color: rgb
  scale: 1/255
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
postprocess: {type: classify, labels: labels.txt, top_k: 3}
"""


def read_safetensors(path: Path) -> Weights:
    """The float32 tensors of the file: a length, a JSON table of contents, and the data."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    weights = {}
    for name, entry in json.loads(content[8:start]).items():
        if entry.get("dtype") == "F32":
            begin, end = entry["data_offsets"]
            values = np.frombuffer(content[start + begin : start + end], "<f4")
            weights[name] = values.reshape(entry["shape"])
    return weights


class Network:
    """Collects nodes. Each method takes and returns the names of tensors."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def convolve(self, x: str, conv: str, norm: str, stride: int) -> str:
        side = self.weights[f"{conv}.weight"].shape[-1]
        window = {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [side // 2] * 4}
        x = self.add("Conv", x, f"{conv}.weight", **window)
        statistics = [f"{norm}.{n}" for n in ("weight", "bias", "running_mean", "running_var")]
        return self.add("BatchNormalization", x, *statistics)

    def block(self, x: str, name: str) -> str:
        shrinks = f"{name}.downsample.0.weight" in self.weights
        y = self.add("Relu", self.convolve(x, f"{name}.conv1", f"{name}.bn1", 2 if shrinks else 1))
        y = self.convolve(y, f"{name}.conv2", f"{name}.bn2", 1)
        if shrinks:
            x = self.convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        return self.add("Relu", self.add("Add", y, x))


def build_resnet18(weights: Weights) -> onnx.ModelProto:
    network = Network(weights)
    x = network.add("Relu", network.convolve("image", "conv1", "bn1", 2))
    x = network.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
    for layer in range(1, 5):
        x = network.block(network.block(x, f"layer{layer}.0"), f"layer{layer}.1")
    x = network.add("Flatten", network.add("GlobalAveragePool", x))
    logits = network.add("Gemm", x, "fc.weight", "fc.bias", transB=1)
    graph = helper.make_graph(
        network.nodes,
        "resnet18",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224])],
        [helper.make_tensor_value_info(logits, TensorProto.FLOAT, [1, len(weights["fc.bias"])])],
        [numpy_helper.from_array(values, name) for name, values in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=7)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="model.safetensors")
    parser.add_argument("labels", type=Path, help="ImageNet's 1000 class names, one a line")
    parser.add_argument("folder", type=Path, help="gets model.onnx, model.yaml and labels.txt")
    arguments = parser.parse_args()

    model = build_resnet18(read_safetensors(arguments.weights))
    onnx.checker.check_model(model)
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(arguments.labels, folder / "labels.txt")
    (folder / "model.yaml").write_text(SETTINGS)
    # Last, and in one step: a folder that has model.onnx is complete.
    (folder / "model.part").write_bytes(model.SerializeToString())
    (folder / "model.part").replace(folder / "model.onnx")


if __name__ == "__main__":
    main()
