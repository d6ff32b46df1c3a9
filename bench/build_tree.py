"""The programs of one build of sightd."""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.places import ROOT
from bench.processes import Failure, output_of

BACKEND = "cpu_neon"


@dataclass
class Build:
    folder: Path

    def program(self, name: str = "sightd") -> Path:
        path = self.folder / "bin" / name
        if not path.exists():
            raise Failure(f"{path} is missing; configure with -DSIGHTD_BENCH=ON, and build")
        return path

    def bench(self, model: Path, threads: int, runs: int, *options: object) -> dict[str, Any]:
        # Linux starts a program's peak RSS at that of the process it was forked from, so a small
        # shell stands between it and Python.
        shell = ["sh", "-c", '"$@"; exit', "sh"]
        command = [self.program(), "bench", model, "--json", "--backend", BACKEND]
        counts = ["--threads", threads, "--runs", runs]
        return dict(json.loads(output_of(*shell, *command, *counts, *options)))


def add_build_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--build", type=Path, metavar="DIR", help="use this tree as it is (default: build release)"
    )


def chosen_build(folder: Path | None) -> Build:
    if folder:
        return Build(folder.resolve())
    configure = ["--preset", "release", "-DSIGHTD_BENCH=ON", "--log-level=WARNING"]
    targets = ["sightd", "sightd-worker", "opencl_plugin", "fma_peak", "time_preprocess"]
    for arguments in (configure, ["--build", "--preset", "release", "--target", *targets]):
        if subprocess.run(["cmake", *arguments], cwd=ROOT, stdout=sys.stderr).returncode != 0:
            raise Failure("the build failed; `scripts/install-packages build` gets what it needs")
    return Build(ROOT / "build" / "release")


def positive(text: str) -> int:
    """An argument type."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)
