"""sightd infer"""

import json
import struct
import subprocess
import zlib

import numpy as np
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
        ("postprocess.pattern=[A-Z]+", "--set \"postprocess.pattern='...'\""),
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


def converted(pixels, path, *options):
    source = write_picture(path.with_suffix(".ppm"), pixels)
    subprocess.run(["ffmpeg", "-v", "error", "-i", source, *options, path], check=True)
    return path


@pytest.mark.parametrize("kind", ["png", "webp"])
def test_exif_turns_more_than_jpeg_upright(sightd, square_detector, tmp_path, kind):
    path = converted(np.rot90(square_frame(1)), tmp_path / f"turned.{kind}")
    content = path.read_bytes()
    exif = b"MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    if kind == "png":
        chunk = b"eXIf" + exif
        chunk = struct.pack(">I", len(exif)) + chunk + struct.pack(">I", zlib.crc32(chunk))
        path.write_bytes(content[:33] + chunk + content[33:])
    else:
        body = content[8:] + b"EXIF" + struct.pack("<I", len(exif)) + exif
        path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    assert seen(sightd.infer(square_detector, path)) == [square_at(1)]


@pytest.mark.parametrize("layout", ["gray", "gray16be", "ya8", "ya16be", "rgba64be"])
def test_grey_alpha_and_deep_pictures_reach_the_model(sightd, colour_classifier, tmp_path, layout):
    path = converted(np.full((9, 7, 3), 160, np.uint8), tmp_path / "p.png", "-pix_fmt", layout)
    (means,) = sightd.infer(colour_classifier, path, postprocess={"type": "raw"})["tensors"]
    assert means["values"] == pytest.approx([160 / 32] * 3, abs=1 / 32)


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
