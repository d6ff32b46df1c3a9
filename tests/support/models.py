"""Small ONNX models whose weights are worked out by hand, so that the right answers are known."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def save(folder, nodes, inputs, outputs, constants=None, settings=None):
    """Writes model.onnx, and `settings` as model.yaml.

    Tensors are given as {name: shape} for float32, or as {name: an array like it}.
    """

    def describe_one(name, like):
        if isinstance(like, np.ndarray):
            element = numpy_helper.from_array(like).data_type
            return helper.make_tensor_value_info(name, element, like.shape)
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, like)

    def describe(tensors):
        return [describe_one(*item) for item in tensors.items()]

    weights = [numpy_helper.from_array(v, name) for name, v in (constants or {}).items()]
    graph = helper.make_graph(nodes, folder.name, describe(inputs), describe(outputs), weights)
    folder.mkdir(parents=True, exist_ok=True)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=7)
    onnx.save(model, str(folder / "model.onnx"))
    if settings:
        (folder / "model.yaml").write_text(settings)
    return folder


def write_data_set(folder, inputs, outputs):
    """Adds arrays to a model's folder, in ONNX's test layout."""
    (folder / "test_data_set_0").mkdir()
    for role, arrays in (("input", inputs), ("output", outputs)):
        for i, array in enumerate(arrays):
            content = numpy_helper.from_array(array).SerializeToString()
            (folder / f"test_data_set_0/{role}_{i}.pb").write_bytes(content)
    return folder


def write_square_detector(folder, labels=("red", "blue")):
    """A YOLOX of 128x128 that reports each 16x16 cell filled with red or with blue."""
    nodes = []
    constants = {"rows": np.array([1, 7, -1], np.int64)}
    for stride in (8, 16, 32):
        # For dx, dy, log w, log h, objectness, red, blue: the weights of the cell's mean B, G, R.
        mix = np.zeros((7, 3))
        mix[4:] = [[20, -40, 20], [-10, 0, 10], [10, 0, -10]] if stride == 16 else 0
        kernel = np.ones((stride, stride)) / (255 * stride * stride)
        constants[f"w{stride}"] = (mix[:, :, None, None] * kernel).astype(np.float32)
        constants[f"b{stride}"] = np.array([0.5, 0.5, 0, 0, -14, 0, 0], np.float32)
        inputs = ["image", f"w{stride}", f"b{stride}"]
        nodes += [
            helper.make_node("Conv", inputs, [f"grid{stride}"], strides=[stride, stride]),
            helper.make_node("Reshape", [f"grid{stride}", "rows"], [f"cells{stride}"]),
        ]
    nodes += [
        helper.make_node("Concat", ["cells8", "cells16", "cells32"], ["cells"], axis=2),
        helper.make_node("Split", ["cells"], ["boxes", "logits"], axis=1, split=[4, 3]),
        helper.make_node("Sigmoid", ["logits"], ["scores"]),
        helper.make_node("Concat", ["boxes", "scores"], ["columns"], axis=1),
        helper.make_node("Transpose", ["columns"], ["output"], perm=[0, 2, 1]),
    ]
    inputs, outputs = {"image": [1, 3, 128, 128]}, {"output": [1, 336, 7]}
    settings = f"postprocess: {{labels: [{', '.join(labels)}]}}\n"
    return save(folder, nodes, inputs, outputs, constants, settings)


def write_colour_classifier(folder):
    """The mean of each channel: the twin of tests/plugins/host/faulty_plugin.cpp."""
    nodes = [
        helper.make_node("GlobalAveragePool", ["image"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["means"]),
    ]
    settings = (
        "preprocess: {resize: stretch, color: rgb, scale: 1/32, mean: 0, std: 1}\n"
        "postprocess: {type: classify, labels: [red, green, blue]}\n"
    )
    return save(folder, nodes, {"image": [1, 3, 32, 32]}, {"means": [1, 3]}, None, settings)


def set_fault(folder, fault):
    """From now on the `faulty` backend commits this fault on the model; "" for none."""
    (folder / "next.fault").write_text(fault)
    (folder / "next.fault").replace(folder / "model.onnx.fault")
