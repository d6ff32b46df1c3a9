"""The real models on the opencl backend. PoCL takes minutes to build their kernels."""

import subprocess

import pytest
from support.opencl import is_warm, use_pocl

pytestmark = pytest.mark.full

PATIENCE = 1800
RECOGNISER = "ppocrv2_en_rec"  # Its LSTM runs on the CPU.
MODELS = [
    "mobilenet_v1_uint8",
    "nanodet_416",
    "picodet_xs_320",
    "ppocrv2_cls",
    RECOGNISER,
    "ppocrv3_en_det",
    "squeezenet_fp16",
    "yolox_nano",
    "yunet_n_320",
]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("kernel_cache")


def bench(sightd, model, cache):
    flags = ("--backend", "opencl", "--cache-dir", cache, "--runs", 1, "--warmup", 0, "--json")
    return sightd.run("bench", model, *flags, timeout=PATIENCE).results[0]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_passes_verify_on_the_device(sightd, test_data, driver_cache, cache, name):
    use_pocl(sightd, driver_cache)
    model = test_data / "models" / name
    flags = ("--backend", "opencl", "--cache-dir", cache, "--json")
    results = sightd.run("verify", model, *flags, timeout=PATIENCE).results
    assert {(r["result"], r["reference"]) for r in results} == {("pass", "stored outputs")}
    share = bench(sightd, model, cache)["device_mac_share"]
    assert share > 0 if name == RECOGNISER else share >= 0.95


def test_video_to_mqtt_gives_the_objects_of_the_cpu(
    sightd, broker, test_data, vtest, driver_cache, cache, tmp_path
):
    use_pocl(sightd, driver_cache)
    clip, frames = tmp_path / "clip.avi", 20
    cut = ["ffmpeg", "-v", "error", "-i", vtest, "-frames:v", str(frames), "-c", "copy", clip]
    subprocess.run(cut, check=True)
    model = test_data / "models/yolox_nano"
    pipelines = {
        backend: {"source": clip, "infer": {"model": model, "backend": backend}}
        for backend in ("opencl", "cpu_neon")
    }
    messages = broker.subscribe()
    assert sightd.start(pipelines, broker, cache_dir=cache).wait(PATIENCE) == 0
    messages.catch_up()
    on_gpu, on_cpu = (messages.json(f"{backend}/results") for backend in pipelines)
    assert [(r["frame"], r["backend"]) for r in on_gpu] == [(i, "opencl") for i in range(frames)]
    for found, wanted in zip(on_gpu, on_cpu, strict=True):
        assert len(found["objects"]) == len(wanted["objects"]) > 0
        # By place, since scores that nearly tie may come in either order.
        ordered = (sorted(r["objects"], key=lambda one: one["box"]) for r in (found, wanted))
        for a, b in zip(*ordered, strict=True):
            assert a["label"] == b["label"]
            assert a["score"] == pytest.approx(b["score"], abs=0.001)
            assert a["box"] == pytest.approx(b["box"], abs=0.11)  # They are rounded to 0.1.


def test_yolox_nano_needs_few_programs_and_starts_warm_in_a_tenth(sightd, test_data, tmp_path):
    use_pocl(sightd)
    cold, warm = (bench(sightd, test_data / "models/yolox_nano", tmp_path) for _ in range(2))
    assert 0 < cold["kernels"]["compiled"] <= 30
    assert is_warm(warm["kernels"])
    assert warm["load_ms"] < cold["load_ms"] / 10
