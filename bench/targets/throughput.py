"""The frame rate of `sightd run` on a video, as a share of the rate of inference alone."""

import time
from statistics import median

from bench.reporting import Target
from bench.targets.setup import Setup

WARMUP_FRAMES = 10


def measure(setup: Setup) -> list[Target]:
    frames = setup.runs_in_a_round()
    bare, whole, cores = [], [], []
    for _ in range(setup.rounds):
        bare.append(setup.build.bench(setup.model, 1, frames)["per_second"])
        with setup.daemon(setup.video) as daemon:
            daemon.await_results(1)
            cpu_before, began = daemon.cpu_seconds(), time.monotonic()
            # Reading /proc took a while, so results may be waiting. These absorb them.
            daemon.await_results(WARMUP_FRAMES)
            start = time.monotonic()
            daemon.await_results(frames)
            end = time.monotonic()
            whole.append(frames / (end - start))
            cores.append((daemon.cpu_seconds() - cpu_before) / (end - began))
    share = median(whole) / median(bare)
    what = f"`sightd run` on `{setup.video_path.name}`, one inference thread"
    rates = f"{median(whole):.1f} frames a second against {median(bare):.1f}"
    measured = f"{share:.0%} ({rates}, using {median(cores):.2f} cores)"
    return [Target(what, "at least 85% of the bare rate", measured, share >= 0.85)]
