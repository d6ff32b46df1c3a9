"""Quantises small networks with ONNX Runtime's own tool, and writes its results beside them."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper, parser
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

random = np.random.default_rng(0)

CONVOLUTIONAL = """
    image (float[1, 3, 12, 12] x) => (float[1, 6] y, float[1, 6] shares) {
        a = Conv <pads = [1, 1, 1, 1]> (x, w8_3_3_3, w8)
        b = LeakyRelu <alpha = 0.2> (a)
        gate = Sigmoid (a)
        c = Mul (b, gate)
        d = Add (c, a)
        e = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (d)
        f = AveragePool <kernel_shape = [2, 2], strides = [2, 2]> (b)
        g = Concat <axis = 1> (e, f)
        h = GlobalAveragePool (g)
        i = Flatten (h)
        j = Gemm <transB = 1> (i, w5_16, w5)
        y = MatMul (j, w5_6)
        shares = Softmax (y)
    }"""
RECURRENT = """
    sequence (float[7, 1, 4] x) => (float[7, 2, 1, 5] y) {
        y = LSTM <hidden_size = 5, direction = "bidirectional"> (x, w2_20_4, w2_20_5, w2_40)
    }"""


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, sample):
        self._samples = iter([{"x": sample}])

    def get_next(self):
        return next(self._samples, None)


def write(name, text, **options):
    """A weight's name gives its shape. Without a quant_format, the quantisation is dynamic."""
    model = parser.parse_model('<ir_version: 8, opset_import: ["" : 13]>' + text)
    for weights in sorted({i for node in model.graph.node for i in node.input if i[0] == "w"}):
        values = random.uniform(-0.5, 0.5, [int(size) for size in weights[1:].split("_")])
        model.graph.initializer.append(numpy_helper.from_array(values.astype("f"), weights))
    shape = [size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim]
    sample = random.uniform(-1, 1, shape).astype("f")
    data = Path(sys.argv[1], name, "test_data_set_0")
    data.mkdir(parents=True)
    path = data.parent / "model.onnx"
    # Seven bits, or ONNX Runtime's sums saturate on processors without VNNI.
    options["reduce_range"] = True
    if "quant_format" in options:
        quantization.quantize_static(model, path, Calibration(sample), **options)
    else:
        quantization.quantize_dynamic(model, path, **options)
    onnx.save_tensor(numpy_helper.from_array(sample), data / "input_0.pb")
    for i, result in enumerate(onnxruntime.InferenceSession(path).run(None, {"x": sample})):
        onnx.save_tensor(numpy_helper.from_array(result), data / f"output_{i}.pb")


UNSIGNED = {"activation_type": QuantType.QUInt8}
write("qdq", CONVOLUTIONAL, quant_format=QuantFormat.QDQ, per_channel=True)
write("qlinear", CONVOLUTIONAL, quant_format=QuantFormat.QOperator, **UNSIGNED)
write("channels", CONVOLUTIONAL, quant_format=QuantFormat.QOperator, per_channel=True, **UNSIGNED)
write("dynamic", CONVOLUTIONAL, weight_type=QuantType.QUInt8)
write("lstm", RECURRENT)
write("lstm_gates", RECURRENT, per_channel=True)
