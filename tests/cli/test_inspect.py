"""sightd inspect"""

import numpy as np
from onnx import helper
from support.models import save


def write_network(folder, size):
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["sums"], pads=[1] * 4),
        helper.make_node("Relu", ["sums"], ["map"]),
        helper.make_node("Sin", ["map"], ["waves"]),
        helper.make_node("NonZero", ["waves"], ["y"]),
    ]
    constants, metadata = {"w": np.ones((4, 3, 3, 3), "f")}, {"note": "a\x1b[2J\nb" * 99}
    outputs = {"y": (np.int64, [4, "found"])}
    return save(folder, nodes, {"x": [1, 3, *size]}, outputs, constants, metadata=metadata)


def test_it_shows_the_graph_even_when_the_settings_cannot_be_told(sightd, tmp_path):
    model = write_network(tmp_path / "m", [10, 20])
    report = sightd.inspect(model)
    assert report["inputs"] == [{"name": "x", "dtype": "float32", "shape": [1, 3, 10, 20]}]
    assert report["outputs"][0]["shape"] == [4, None]
    assert report["operators"] == {"Conv": 1, "NonZero": 1, "Relu": 1, "Sin": 1}
    assert report["macs"] == 10 * 20 * 4 * 27
    assert report["weight_bytes"] >= 4 * 27 * 4 and report["arena_bytes"] >= 10 * 20 * 4 * 4
    assert report["fusions"] == {"Conv+clamp": 1}
    assert (report["plain"], report["plain_tail"]) == ({"Sin": 1}, {"NonZero": 1})
    assert (report["left_to_cpu"], report["device_mac_share"]) == ({"NonZero": 1, "Sin": 1}, 1)
    assert "set postprocess.type" in report["problem"]
    text = sightd.run("inspect", model).output
    assert "left to CPU  1 NonZero, 1 Sin" in text
    assert "1 Conv+clamp" in text and "note: a\\x1b[2J\\x0ab" in text


def test_a_free_size_comes_from_the_flag_or_the_preprocess(sightd, tmp_path):
    model = write_network(tmp_path / "m", ["h", "w"])
    assert "macs" not in sightd.inspect(model)
    assert "--shape" in sightd.run("inspect", model).output
    assert sightd.inspect(model, "--shape", "x=1x3x5x6")["macs"] == 5 * 6 * 4 * 27
    keys = {"preprocess": {"size": "8x4"}, "postprocess": {"type": "raw"}}
    assert sightd.inspect(model, **keys)["shapes"] == [[1, 3, 4, 8]]


def test_each_setting_is_shown_with_its_origin(sightd, square_detector):
    text = sightd.run("inspect", "squares", "--set", "postprocess.score=0.6").output
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert {
        "size 128x128 the model's input",
        "pad 114 usual for yolox",
        "type yolox the model's tensors",
        "labels 2: red, blue squares/model.yaml:1:23",
        "score 0.6 --set",
    } <= set(lines)


def test_a_file_that_is_no_model_is_refused(sightd, picture):
    assert "picture.ppm" in sightd.refusal("inspect", picture)
