"""What the daemon and its worker use while connected to a broker, and waiting for a camera."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.processes import Failure, run, running
from bench.reporting import Target
from bench.targets.setup import Daemon, Setup

HOST = "127.0.0.1"
ABSENT_CAMERA = "/dev/v4l/by-id/sightd-bench-absent"
START_TIMEOUT_S = 60
# Two health messages, and enough of the kernel's 10 ms ticks to tell a tenth of a per cent.
WINDOW_S = 10


@contextmanager
def broker(folder: Path) -> Iterator[int]:
    """A private Mosquitto. Gives its port."""
    program = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
    if not program:
        raise Failure("mosquitto is missing; run `scripts/install-packages demo`")
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        port = probe.getsockname()[1]
    config = folder / "mosquitto.conf"
    config.write_text(f"user {getpass.getuser()}\nlistener {port} {HOST}\nallow_anonymous true\n")
    with running(program, "-c", config, stderr=subprocess.DEVNULL):
        yield port


def await_no_source(daemon: Daemon, port: int) -> None:
    command = ["mosquitto_sub", "-h", HOST, "-p", port, "-t", "sightd/+/bench/status"]
    deadline = time.monotonic() + START_TIMEOUT_S
    while json.loads(run(*command, "-C", 1, "-W", 1).stdout or "{}").get("state") != "no_source":
        daemon.check()
        if time.monotonic() > deadline:
            raise Failure("the daemon never told the broker that its camera is absent")
        time.sleep(0.2)


def measure(setup: Setup) -> list[Target]:
    with (
        broker(setup.scratch) as port,
        setup.daemon(ABSENT_CAMERA, mqtt=f"mqtt://{HOST}:{port}") as daemon,
    ):
        await_no_source(daemon, port)
        time.sleep(1)  # The model may still be loading.
        before, start = daemon.cpu_seconds(), time.monotonic()
        time.sleep(WINDOW_S)
        daemon.check()
        share = (daemon.cpu_seconds() - before) / (time.monotonic() - start)
    measured = f"{share:.1%}" if share else "under 0.1%"
    return [Target("a running daemon with no frames", "under 1% of a core", measured, share < 0.01)]
