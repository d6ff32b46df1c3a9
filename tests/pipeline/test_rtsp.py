"""From a real RTSP server, through a detector, to a real broker."""

import json
import time
from urllib.parse import quote

import pytest
from rigs.rtsp import PASSWORD, USER, RtspServer
from support import scenes

pytestmark = pytest.mark.full

FRAMES = 48  # The square visits each cell once.
SQUARES = [[scenes.square_at(index)] for index in range(FRAMES)]


@pytest.fixture
def server(tmp_path):
    server = RtspServer(tmp_path)
    yield server
    server.close()


@pytest.fixture
def video(tmp_path):
    return scenes.write_square_video(tmp_path / "squares.avi", FRAMES)


class Watch:
    """A daemon with one pipeline, and a subscriber to it."""

    def __init__(self, sightd, broker, model, source):
        self.mqtt = broker.subscribe()
        config = sightd.config({"cam": {"source": source, "infer": {"model": model}}}, broker)
        self.daemon = sightd.spawn("run", config, "--log-level", "debug")

    def fresh_results(self, count):
        before = len(self.mqtt.messages("cam/results"))
        self.daemon.wait_until(lambda: len(self.mqtt.messages("cam/results")) >= before + count)
        return self.mqtt.json("cam/results")[before:]

    def expect_squares(self):
        results = self.fresh_results(20)
        assert all(scenes.seen(result) in SQUARES for result in results)
        self.daemon.wait_until(lambda: self.mqtt.state("cam") == "running")
        return results

    def expect_no_source(self, reason=""):
        self.daemon.wait_until(
            lambda: self.mqtt.state("cam") == "no_source" and reason in self.mqtt.reason("cam")
        )

    def expect_no_secret(self, password):
        assert self.daemon.stop() == 0
        self.mqtt.catch_up()
        said = self.daemon.log + "".join(message.payload for message in self.mqtt.messages())
        assert password not in said and quote(password, safe="") not in said


@pytest.fixture
def watch(sightd, broker, square_detector):
    return lambda source, model=square_detector: Watch(sightd, broker, model, source)


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_each_result_shows_the_frame_that_it_names(server, video, watch, transport):
    server.start().play(video)
    cam = watch(server.source | {"transport": transport})
    results = cam.expect_squares()
    joined_at = {(SQUARES.index(scenes.seen(r)) - r["frame"]) % FRAMES for r in results}
    assert len(joined_at) == 1
    cam.expect_no_secret(PASSWORD)


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_joining_between_key_frames_gives_no_result_for_a_broken_picture(
    server, video, watch, encoder
):
    server.start().play(video, "-c:v", encoder, "-g", str(FRAMES), "-bf", "0")
    time.sleep(1)  # Half way to the second key frame.
    cam = watch(server.source)
    cam.expect_squares()
    assert all(scenes.seen(result) in SQUARES for result in cam.mqtt.json("cam/results"))


def test_a_real_detector_finds_the_reference_objects(server, watch, test_data, vtest):
    model = test_data / "models/yolox_nano"
    pictures = json.loads((model / "expected.json").read_text())["pictures"]
    (expected,) = [p["detections"] for p in pictures if p["picture"] == "vtest_0100.png"]
    # Frame 100 over and over, and all but lossless.
    still = r"select=eq(n\,100),loop=19:1,setpts=N/10/TB"
    server.start().play(vtest, "-vf", still, "-frames:v", "20", "-qp", "1")
    (result, *_) = watch(server.source, model).fresh_results(1)
    for wanted in expected:
        found = max(result["objects"], key=lambda seen: scenes.iou(seen["box"], wanted["box"]))
        assert scenes.iou(found["box"], wanted["box"]) >= 0.9
        assert found["class_id"] == wanted["class_id"]
        assert found["score"] == pytest.approx(wanted["score"], abs=0.05)


def test_it_outlasts_a_server_that_is_late_frozen_and_restarted(server, video, watch):
    with_credentials = server.url.replace("//", f"//{USER}:{quote(PASSWORD, safe='')}@")
    cam = watch({"url": with_credentials, "timeout": 3})
    cam.expect_no_source("Connection refused")
    server.start()
    cam.expect_no_source("404")
    server.play(video)
    cam.expect_squares()

    server.freeze()
    cam.expect_no_source("no frame for 3 s")
    server.thaw()
    cam.expect_squares()

    server.close()
    cam.expect_no_source()
    server.start().play(video, "-vf", "scale=512:384")
    assert {(r["width"], r["height"]) for r in cam.fresh_results(5)[1:]} == {(512, 384)}
    frames = [result["frame"] for result in cam.mqtt.json("cam/results")]
    assert frames == sorted(set(frames))
    cam.expect_no_secret(PASSWORD)


def test_a_refused_password_is_reported_and_never_shown(server, video, watch):
    server.start().play(video)
    cam = watch(server.source | {"password": "n0t/the:one"})
    cam.expect_no_source("refused the user name or password")
    cam.expect_no_secret("n0t/the:one")


def test_it_stops_at_once_while_the_server_is_frozen(server, video, watch):
    server.start().play(video)
    cam = watch(server.source | {"timeout": 600})
    cam.expect_squares()
    server.freeze()
    time.sleep(0.5)
    assert cam.daemon.stop() == 0
    assert "does not answer" not in cam.daemon.log
