"""Measures the daemon around the engine against its targets.

A missed target is reported in the table. Only what could not be measured is an error.
"""

import argparse
import tempfile
from dataclasses import asdict
from pathlib import Path

from bench.build_tree import add_build_option, chosen_build, positive
from bench.places import MODELS, RESULTS
from bench.processes import Failure, progress, run_command
from bench.reporting import hardware, publish, target_table
from bench.targets import contention, idle, memory, preprocess, throughput
from bench.targets.setup import Setup

MEASUREMENTS = {
    "contention": contention.measure,
    "memory": memory.measure,
    "throughput": throughput.measure,
    "preprocess": preprocess.measure,
    "idle": idle.measure,
}
VIDEO = Path("/usr/share/doc/opencv-doc/examples/data/vtest.avi")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/system", description=__doc__)
    add_build_option(parser)
    add = parser.add_argument
    add("--only", nargs="+", choices=list(MEASUREMENTS), default=list(MEASUREMENTS))
    add("--model", type=Path, default=MODELS / "yolox_nano", help="default: yolox_nano")
    add("--video", type=Path, default=VIDEO, help="default: OpenCV's vtest.avi")
    add("--rounds", type=positive, default=3, metavar="N", help="of each timing (default: 3)")
    add("--seconds", type=positive, default=3, metavar="N", help="a round's length (default: 3)")
    add("--output", type=Path, default=RESULTS, metavar="DIR", help="default: build/bench")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    build = chosen_build(options.build)
    targets, failures = [], []
    with tempfile.TemporaryDirectory() as scratch:
        paths = options.model.resolve(), options.video.resolve(), Path(scratch)
        setup = Setup(build, *paths, options.rounds, options.seconds)
        for name in options.only:
            progress(f"measuring {name}")
            try:
                targets += MEASUREMENTS[name](setup)
            except Failure as failure:
                failures.append(f"Not measured, {name}: {failure}")
    heading = f"{hardware()}.\nThe model is `{options.model.name}`."
    figures = {"hardware": hardware(), "targets": list(map(asdict, targets)), "failures": failures}
    parts = [heading, target_table(targets), *failures]
    publish(options.output / "system", "\n\n".join(parts), figures)
    return 1 if failures else 0


if __name__ == "__main__":
    run_command(main)
