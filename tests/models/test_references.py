"""The real models' pipelines give what OpenCV and ONNX Runtime gave."""

from difflib import SequenceMatcher

import pytest
from support.references import SCORE, are_twins, check_detections, lowest_score, read_expected
from support.scenes import iou

PIXELS = 2  # For a landmark or a corner.

# Print that the reference reads with a lower score is so small that another JPEG decoder changes
# its outline and its letters. Such a line need only be found.
SURE = 0.9

# In lines of dense print, a crop that is a pixel wider gains or loses a comma or a space, in ONNX
# Runtime too. A short line can't reach this likeness unless it is exact.
LIKENESS = 0.96


@pytest.fixture
def run(sightd, test_data):
    """Yields each picture's reference and result."""

    def results(name, **keys):
        folder = test_data / "models" / name
        for picture in read_expected(folder)["pictures"]:
            yield picture, sightd.infer(folder, test_data / "pictures" / picture["picture"], **keys)

    return results


@pytest.fixture
def read(test_data):
    """The recogniser, as a stage."""
    folder = test_data / "models/ppocrv2_en_rec"
    return {"infer": folder, "postprocess": {"dictionary": folder / "dictionary.txt"}}


@pytest.mark.parametrize("name", ["yolox_nano", "nanodet_416", "picodet_xs_320", "yunet_n_320"])
def test_detectors(run, test_data, name):
    folder = test_data / "models" / name
    expected = read_expected(folder)
    keys = {"labels": folder / "labels.txt", "score": lowest_score(expected)}
    for picture, result in run(name, postprocess=keys):
        check_detections(result["objects"], picture, expected["settings"])
        for wanted in (one for one in picture["detections"] if "points" in one):
            (found,) = [one for one in result["objects"] if are_twins(one, wanted)]
            assert found["points"] == pytest.approx(wanted["points"], abs=PIXELS)


def test_picodet_needs_no_setting(run):
    picture, result = next(run("picodet_xs_320"))
    assert [o["label"] for o in result["objects"]] == [o["label"] for o in picture["detections"]]


@pytest.mark.parametrize(
    ("name", "kind", "preprocess"),
    [
        ("mobilenet_v1_uint8", "classify", {}),
        ("squeezenet_fp16", "classify", {"color": "bgr", "scale": 1, "mean": 0, "std": 1}),
        ("ppocrv2_cls", "direction", {}),
    ],
)
def test_classifiers(run, test_data, name, kind, preprocess):
    keys = {"type": kind, "labels": test_data / "models" / name / "labels.txt"}
    for picture, result in run(name, preprocess=preprocess, postprocess=keys):
        assert result["classes"][0]["label"] == picture["top"][0]["label"]
        scores = {one["class_id"]: one["score"] for one in result["classes"]}
        for wanted in picture["top"]:
            assert scores.get(wanted["class_id"], 0) == pytest.approx(wanted["score"], abs=SCORE)


def test_the_recogniser(run, read):
    for picture, result in run("ppocrv2_en_rec", postprocess=read["postprocess"]):
        assert result["text"] == picture["text"]
        assert result["text_score"] == pytest.approx(picture["text_score"], abs=SCORE)


def test_the_text_detector_with_the_recogniser(run, read):
    for picture, result in run("ppocrv3_en_det", postprocess={"type": "dbnet"}, then=[read]):
        for wanted, found in zip(picture["lines"], result["objects"], strict=True):
            assert iou(found["box"], wanted["box"]) > 0.75
            if wanted["text_score"] >= SURE:
                assert found["quad"] == pytest.approx(wanted["quad"], abs=PIXELS)
                assert found["score"] == pytest.approx(wanted["score"], abs=SCORE)
                assert SequenceMatcher(None, found["text"], wanted["text"]).ratio() >= LIKENESS


def test_the_sign_is_read_exactly_with_the_direction_classifier(run, read, test_data):
    turn = {"infer": test_data / "models/ppocrv2_cls", "postprocess": {"type": "direction"}}
    _, result = next(run("ppocrv3_en_det", postprocess={"type": "dbnet"}, then=[turn, read]))
    lines = [found["text"] for found in result["objects"][:5]]
    assert lines == ["NOTICE", "DOUBLE", "PARKING", "PROHIBITED", "AT ALL TIMES"]
