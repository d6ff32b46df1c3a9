"""Counts what one inference executes under qemu-aarch64."""

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.build_tree import BACKEND, Build
from bench.places import CACHE, ROOT
from bench.processes import Failure, ending, output_of, run

SYSROOT = Path(os.environ.get("SIGHTD_SYSROOTS") or CACHE / "sysroots") / "arm64"


@dataclass
class Count:
    cpu: str
    precision: str
    instructions: int
    loads_and_stores: int
    fmla: int


def totals(command: list[object], precision: str) -> dict[str, int]:
    result = run(*command)
    log, _, counted = result.stderr.strip().rpartition("\n")
    if result.returncode != 0:
        raise Failure(ending(result.returncode, log or counted))
    # A core without half arithmetic, or an overflow, moves the model to fp32.
    used = json.loads(result.stdout).get("precision", "fp32")
    if used != precision:
        raise Failure(f"the model ran in {used}, not {precision}")
    return dict(json.loads(counted))


def count(build: Build, model: Path, shapes: list[str], cpu: str, precision: str) -> Count:
    """Two inferences less one, which leaves out loading and whatever the first sets up."""
    with tempfile.TemporaryDirectory() as folder:
        plugin = Path(folder) / "counter.so"
        source = ROOT / "bench" / "programs" / "instruction_counter.cpp"
        output_of("c++", "-std=c++20", "-O2", "-shared", "-fPIC", source, "-o", plugin)
        command: list[object] = ["qemu-aarch64", "-L", SYSROOT, "-cpu", cpu, "-plugin", plugin]
        command += [build.program(), "bench", model, "--json", "--backend", BACKEND]
        command += ["--precision", precision, "--threads", 1, "--warmup", 0]
        command += [word for shape in shapes for word in ("--shape", shape)]
        one, two = (totals([*command, "--runs", runs], precision) for runs in (1, 2))
    return Count(cpu, precision, **{kind: two[kind] - one[kind] for kind in one})
