"""A detector's outputs are read by their own types and shapes, never as floats in a fixed order."""

import numpy as np
import pytest
from support.models import write_fixed_outputs, write_paddle_detector
from support.scenes import seen

# The last row lies beyond the count. Read as a float, the count would be nearly 0.
ROWS = [[1, 0.75, 8, 8, 24, 32], [0, 0.5, 32, 16, 64, 48], [0, 0.99, 0, 0, 9, 9]]
SEEN = [("1", [32, 24, 96, 96]), ("0", [128, 48, 256, 144])]


@pytest.mark.parametrize("count_first", [False, True], ids=["usual", "reordered"])
@pytest.mark.parametrize("row_type", [np.float32, np.float16])
@pytest.mark.parametrize("count_type", [np.int32, np.int64])
def test_every_type_and_order_gives_the_same_objects(
    sightd, tmp_path, picture, count_type, row_type, count_first
):
    model = write_paddle_detector(tmp_path / "m", ROWS, count_type([2]), row_type, count_first)
    assert seen(sightd.infer(model, picture)) == SEEN


@pytest.mark.parametrize(
    ("rows", "count"),
    [([], 0), (ROWS, 0), ([[-1, 0.9, 0, 0, 9, 9]], 1)],
    ids=["no rows", "a count of 0", "a row of class -1"],
)
def test_no_detections_are_an_empty_list(sightd, tmp_path, picture, rows, count):
    model = write_paddle_detector(tmp_path / "m", rows, np.int32([count]))
    assert sightd.infer(model, picture)["objects"] == []


def test_a_placeholder_for_no_detections_is_an_empty_list(sightd, tmp_path, picture):
    model = write_fixed_outputs(tmp_path / "m", {"rows": [[-1]], "count": np.int32([0])})
    assert sightd.infer(model, picture, postprocess={"type": "paddle"})["objects"] == []


@pytest.mark.parametrize("count", [4, -1, 2**40])
def test_a_count_beyond_the_rows_is_a_failure(sightd, tmp_path, picture, count):
    model = write_paddle_detector(tmp_path / "m", ROWS, np.int64([count]))
    (result,) = sightd.run("infer", model, picture, status=1).results
    assert f"counts {count} detections, but gave 3 rows" in result["error"]
    assert "objects" not in result
