"""sightd infer"""

import json

import pytest
from support.models import set_fault
from support.scenes import iou, seen, square_at, square_frame, write_picture


@pytest.fixture
def pictures(tmp_path):
    return [write_picture(tmp_path / f"in{i}/same.ppm", square_frame(i)) for i in range(2)]


def test_each_picture_gets_a_line(sightd, square_detector, pictures):
    results = sightd.run("infer", square_detector / "model.onnx", *pictures).results
    assert [seen(result) for result in results] == [[square_at(0)], [square_at(1)]]
    assert [(r["frame"], r["file"]) for r in results] == list(enumerate(map(str, pictures)))


def test_set_changes_a_key_wherever_it_stands(sightd, square_detector, pictures):
    labels, classes = "postprocess.labels=[a, b]", "postprocess.classes=b"
    run = sightd.run("infer", "--set", labels, square_detector, "--set", classes, *pictures)
    assert [seen(result) for result in run.results] == [[("b", square_at(0)[1])], []]


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("postprocess.scor=1", '--set: unknown key "scor" in postprocess; did you mean "score"?'),
        ("postprocess.score=2", "--set: postprocess.score must be a number from 0 to 1"),
        ("postprocess.score", "--set must be KEY=VALUE"),
        ("postprocess.type=classify", "classify"),
    ],
)
def test_a_bad_assignment_is_refused(sightd, square_detector, pictures, assignment, message):
    assert message in sightd.refusal("infer", square_detector, *pictures, "--set", assignment)


def test_flags_reach_the_backend_and_win_over_keys(sightd, colour_classifier, pictures):
    flags = ["--backend=faulty", "--threads=2", "--precision=FP16", "--set=infer.threads=5"]
    run = sightd.run("infer", colour_classifier, pictures[0], *flags)
    assert "threads=2 precision=fp16" in run.log
    assert run.results[0]["backend"] == "faulty"


def test_drawing_overwrites_neither_an_original_nor_another_drawing(
    sightd, square_detector, pictures, tmp_path
):
    sightd.run("infer", square_detector, *pictures, "--draw", "out")
    drawn = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert set(drawn) == {"same.jpg", "same-2.jpg"}
    assert drawn["same.jpg"].startswith(b"\xff\xd8") and drawn["same.jpg"] != drawn["same-2.jpg"]

    sightd.run("infer", square_detector, "out/same.jpg", "--draw", tmp_path / "out")
    assert (tmp_path / "out/same.jpg").read_bytes() == drawn["same.jpg"]


def test_a_bad_picture_is_reported_and_the_others_are_done(sightd, square_detector, pictures):
    bad, good = sightd.run("infer", square_detector, "gone.jpg", pictures[0], status=2).results
    assert "gone.jpg" in bad["error"] and "objects" not in bad
    assert seen(good) == [square_at(0)]


def test_a_failed_inference_gives_status_1(sightd, colour_classifier, pictures):
    set_fault(colour_classifier, "abort_run")
    run = sightd.run("infer", colour_classifier, pictures[0], "--backend", "faulty", status=1)
    assert "SIGABRT" in run.results[0]["error"]


@pytest.mark.parametrize("name", ["yolox_nano", "nanodet_416"])
def test_a_real_detector_needs_no_settings(sightd, test_data, name):
    model = test_data / "models" / name
    expected = json.loads((model / "expected.json").read_text())["pictures"][0]
    (result,) = sightd.run("infer", model, test_data / "pictures" / expected["picture"]).results
    for wanted in expected["detections"]:
        same = [found for found in result["objects"] if found["label"] == wanted["label"]]
        assert max(iou(found["box"], wanted["box"]) for found in same) >= 0.9
