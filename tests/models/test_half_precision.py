"""ARMv8.2's half arithmetic finds the same objects as the references, under QEMU.

The daemon is this machine's, and its worker is the AArch64 one, inside the emulator.
"""

import os
import shutil
import subprocess

import pytest
from rigs.cache import FOLDER
from support import program
from support.references import check_detections, lowest_score, read_expected

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def mixed_program(tmp_path_factory):
    for command in (
        "scripts/install-packages cross",
        "cross/make-sysroot arm64",
        "cmake --preset aarch64",
        "cmake --build --preset aarch64 --target sightd-worker cpu_neon_plugin",
    ):
        subprocess.run(command.split(), cwd=program.ROOT, check=True)
    tree = tmp_path_factory.mktemp("mixed")
    private = shutil.copytree(program.ROOT / "build/aarch64/lib/sightd", tree / "lib/sightd")
    emulated = (private / "sightd-worker").rename(private / "emulated-worker")
    sysroots = os.environ.get("SIGHTD_SYSROOTS") or FOLDER / "sysroots"
    (private / "sightd-worker").write_text(
        f'#!/bin/sh\nexec qemu-aarch64 -cpu cortex-a76 -L "{sysroots}/arm64" "{emulated}" "$@"\n'
    )
    (private / "sightd-worker").chmod(0o755)
    (tree / "bin").mkdir()
    return shutil.copy(program.PROGRAM, tree / "bin")


@pytest.fixture
def run(sightd, test_data, mixed_program, monkeypatch):
    """Each picture's reference and result, and the log."""
    monkeypatch.setattr(program, "PROGRAM", mixed_program)

    def results(name, **keys):
        folder = test_data / "models" / name
        infer = {"model": folder, "backend": "cpu_neon", "precision": "fp16"}
        for picture in read_expected(folder)["pictures"]:
            pipeline = {"source": test_data / "pictures" / picture["picture"], "infer": infer}
            config = sightd.config({"cam": pipeline | keys}, worker={"run_timeout": 600})
            process = sightd.run("run", config, timeout=900)
            assert "runs in fp32" not in process.log
            yield picture, process.results[0]

    return results


@pytest.mark.parametrize("name", ["yolox_nano", "nanodet_416", "picodet_xs_320", "yunet_n_320"])
def test_detectors(run, test_data, name):
    folder = test_data / "models" / name
    expected = read_expected(folder)
    keys = {"labels": folder / "labels.txt", "score": lowest_score(expected)}
    for picture, result in run(name, postprocess=keys):
        check_detections(result["objects"], picture, expected["settings"])


def test_the_sign_is_read_exactly(run, test_data):
    folder = test_data / "models/ppocrv2_en_rec"
    read = {
        "infer": {"model": folder, "backend": "cpu_neon", "precision": "fp16"},
        "postprocess": {"dictionary": folder / "dictionary.txt"},
    }
    _, result = next(run("ppocrv3_en_det", postprocess={"type": "dbnet"}, then=[read]))
    lines = [found["text"] for found in result["objects"][:5]]
    assert lines == ["NOTICE", "DOUBLE", "PARKING", "PROHIBITED", "AT ALL TIMES"]
