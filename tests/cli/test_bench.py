"""sightd bench: its report, never its times."""

import numpy as np
import pytest
from onnx import helper
from support import models


@pytest.fixture
def any_size(tmp_path):
    shape = ["n", 3, "h", "w"]
    node = helper.make_node("Relu", ["x"], ["y"])
    return models.save(tmp_path / "relu", [node], {"x": shape}, {"y": shape})


def test_the_report_has_its_fields(sightd, square_detector):
    arguments = ("--threads", 2, "--lanes", 2, "--runs", 5, "--profile", "--json")
    (report,) = sightd.run("bench", square_detector, "--backend", "cpu_neon", *arguments).results
    assert (report["backend"], report["threads"], report["lanes"]) == ("cpu_neon", 2, 2)
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p99_ms"]
    assert min(report["load_ms"], report["arena_bytes"], report["peak_rss_mb"]) > 0
    assert sum(layer["macs"] for layer in report["layers"]) == 3 * 7 * 3 * 128 * 128


def test_the_portable_path_can_be_chosen(sightd, square_detector):
    sightd.environment["SIGHTD_CPU_ISA"] = "portable"
    (report,) = sightd.run("bench", square_detector, "--backend", "cpu_neon", "--json").results
    assert report["isa"] == "portable"


def test_a_free_size_must_be_given(sightd, any_size):
    assert "--shape x=" in sightd.refusal("bench", any_size)
    sightd.run("bench", any_size, "--shape", "x=1x3x8x8")


def test_stored_inputs_are_used_where_they_fit(sightd, any_size):
    models.write_data_set(any_size, [np.ones((1, 3, 5, 7), "f")], [])
    assert "1x3x5x7" in sightd.run("bench", any_size, "--profile").output
    assert "1x3x8x8" in sightd.run("bench", any_size, "--profile", "--shape", "1x3x8x8").output


@pytest.mark.parametrize(
    ("shape", "cause"),
    [("x=1x3x-8x8", "not a shape"), ("z=1x3x8x8", "no input"), ("x=1x4x8x8", "must be")],
)
def test_a_wrong_shape_is_refused(sightd, any_size, shape, cause):
    assert cause in sightd.refusal("bench", any_size, "--shape", shape)
