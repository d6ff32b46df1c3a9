"""Times cpu_neon against ONNX Runtime, OpenVINO, MNN and ncnn, once their outputs agree with ours.

The released models are looked for in $SIGHTD_TEST_DATA/models, or in shared/models beside the
checkout. A missed target is reported in the tables, and is not an error.
"""

import argparse
import json
import os
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from bench.build_tree import Build, add_build_option, chosen_build, positive
from bench.peers import chart, models, report
from bench.peers.contest import PEERS, contest
from bench.peers.results import OURS, Results, threads_text
from bench.places import MODELS, RESULTS
from bench.processes import Failure, output_of, progress, run_command
from bench.reporting import hardware, publish, save


def parse_arguments() -> argparse.Namespace:
    names = [*models.RELEASED, *models.UNTRAINED]
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add_build_option(parser)
    add = parser.add_argument
    add("--models", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    add("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    add("--rounds", type=positive, default=5, metavar="N", help="turns for each (default: 5)")
    add("--turn-ms", type=positive, default=200, metavar="N", help="a turn's length (default: 200)")
    add("--output", type=Path, default=RESULTS, metavar="DIR", help="default: build/bench")
    return parser.parse_args()


def versions(build: Build, model: models.Model) -> dict[str, str]:
    isa = build.bench(model.folder, 1, 1, "--warmup", 0, *model.shape_options())["isa"]
    ours = output_of(build.program(), "--version").split()[-1]
    peers = {peer: metadata.version(wheel) for peer, (wheel, _) in PEERS.items()}
    return {OURS: f"{ours} ({isa})", **peers}


def main() -> int:
    options = parse_arguments()
    build = chosen_build(options.build)
    peaks = json.loads(output_of(build.program("fma_peak")))
    load = os.getloadavg()[0]
    found = {name: models.find(name) for name in options.models}
    present = [model for model in found.values() if model]
    if not present:
        raise Failure(f"none of those models is in {MODELS}; set SIGHTD_TEST_DATA")
    results = Results(hardware(), versions(build, present[0]), peaks)
    results.notes = [f"`{name}` is not in the test data" for name in found if not found[name]]
    if load > 0.5:
        progress(f"The load average is {load:.1f}: other work will disturb the times.")

    for model in present:
        for threads in sorted(set(options.threads)):
            progress(f"timing {model.name}, {threads_text(threads)}")
            results.rows.append(contest(build, model, threads, options.rounds, options.turn_ms))
    publish(options.output / "peers", report.markdown(results), asdict(results))
    save(options.output / "performance.svg", chart.svg(results))
    return 0


if __name__ == "__main__":
    run_command(main)
