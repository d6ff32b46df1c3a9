"""One peer with one model, in a process of its own.

Given a Job as JSON, it saves the outputs and answers with an empty object. Then each line of input
asks for a turn, as "WARMUP RUNS", and is answered with its times.
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np

from bench.peers.engines import ENGINES, Job, Session, import_library
from bench.processes import memory_mb


def time_runs(session: Session, runs: int) -> list[float]:
    times = []
    for _ in range(runs):
        session.before_run()
        start = time.perf_counter()
        session.run()
        times.append(1000 * (time.perf_counter() - start))
    return times


def serve(job: Job) -> None:
    # The libraries print to standard output.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    library_name, open_session = ENGINES[job.engine]
    library = import_library(library_name)
    inputs = dict(zip(job.input_names, np.load(f"{job.scratch}/inputs.npz").values(), strict=True))
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before_mb = memory_mb(os.getpid(), "VmRSS")

    session = open_session(library, job, inputs)
    # Not the first run's outputs: an engine that spoils its input must not pass.
    time_runs(session, 3)
    added_mb = memory_mb(os.getpid(), "VmHWM") - before_mb
    np.savez(f"{job.scratch}/outputs.npz", *session.outputs())
    print("{}", file=answers, flush=True)

    for line in sys.stdin:
        warmup, runs = map(int, line.split())
        times = time_runs(session, warmup + runs)[warmup:]
        turn = {"median_ms": statistics.median_low(times), "min_ms": min(times)}
        print(json.dumps(turn | {"memory_mb": added_mb}), file=answers, flush=True)


if __name__ == "__main__":
    serve(Job(**json.loads(sys.argv[1])))
