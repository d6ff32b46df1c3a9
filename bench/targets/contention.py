"""Two threads on two cores, one of which another process keeps busy."""

import os
import sys
from statistics import median

from bench.processes import Failure, running
from bench.reporting import Target
from bench.targets.setup import Setup, on_cores

# It ends by itself if the benchmark is killed.
SPIN = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): sum(range(100000))"


def measure(setup: Setup) -> list[Target]:
    cores = sorted(os.sched_getaffinity(0))[-2:]
    if len(cores) < 2:
        raise Failure("it takes two cores")
    runs = setup.runs_in_a_round()
    alone, shared = [], []
    with on_cores(cores):
        for _ in range(setup.rounds):
            alone.append(setup.build.bench(setup.model, 1, runs))
            with running(sys.executable, "-S", "-c", SPIN, os.getpid()) as spinner:
                os.sched_setaffinity(spinner.pid, cores[:1])
                shared.append(setup.build.bench(setup.model, 2, runs))
    # Means, since a median would hide the runs that waited for a thread to be scheduled.
    one, two = (median(1000 / r["per_second"] for r in reports) for reports in (alone, shared))
    p99 = median(report["p99_ms"] for report in shared)
    what = "two threads while another process keeps one core busy"
    measured = f"{two / one:.2f}x ({two:.1f} ms against {one:.1f}; p99 {p99:.1f})"
    return [Target(what, "at most 1.5x our one-thread time", measured, two <= 1.5 * one)]
