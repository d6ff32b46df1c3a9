"""What every measurement of the system is given."""

import json
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bench.build_tree import BACKEND, Build
from bench.processes import Failure, children_of, cpu_seconds, ending, running


@dataclass
class Daemon:
    process: "subprocess.Popen[str]"
    log: Path

    def check(self) -> None:
        if self.process.poll() is not None:
            raise Failure(f"sightd run: {ending(self.process.returncode, self.log.read_text())}")

    def await_results(self, count: int) -> None:
        assert self.process.stdout
        for _ in range(count):
            if not (line := self.process.stdout.readline()):
                self.process.wait()
                self.check()
            if error := json.loads(line).get("error"):
                raise Failure(f"a frame failed: {error}")

    def worker(self) -> int:
        workers = children_of(self.process.pid)
        if len(workers) != 1:
            raise Failure(f"sightd run has {len(workers)} workers, where one was expected")
        return workers[0]

    def cpu_seconds(self) -> float:
        """Its workers' too."""
        return sum(map(cpu_seconds, [self.process.pid, *children_of(self.process.pid)]))


@dataclass
class Setup:
    build: Build
    model_folder: Path
    video_path: Path
    scratch: Path
    rounds: int
    seconds: int  # Of one round's timed part.

    @property
    def model(self) -> Path:
        if not self.model_folder.exists():
            raise Failure(f"{self.model_folder} is missing; set SIGHTD_TEST_DATA, or give --model")
        return self.model_folder

    @property
    def video(self) -> dict[str, object]:
        """As a source."""
        if not self.video_path.exists():
            raise Failure(f"{self.video_path} is missing; install opencv-doc, or give --video")
        return {"url": str(self.video_path), "loop": True}

    def runs_in_a_round(self) -> int:
        return max(10, round(self.seconds * self.build.bench(self.model, 1, 3)["per_second"]))

    @contextmanager
    def daemon(self, source: object, lanes: int = 1, **settings: object) -> Iterator[Daemon]:
        """`sightd run` with one pipeline, named `bench`, and one inference thread on each lane."""
        infer = {"model": str(self.model), "backend": BACKEND, "threads": 1, "lanes": lanes}
        pipelines = {"bench": {"source": source, "infer": infer}}
        config, log = self.scratch / "sightd.yaml", self.scratch / "sightd.log"
        state = str(self.scratch / "state")
        config.write_text(json.dumps({"pipelines": pipelines, "state_dir": state, **settings}))
        command = [self.build.program(), "run", config]
        with (
            log.open("w") as errors,
            running(*command, stdout=subprocess.PIPE, stderr=errors) as process,
        ):
            try:
                yield Daemon(process, log)
            finally:
                # Its worker must be gone too before anything else is timed.
                process.send_signal(signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=10)


@contextmanager
def on_cores(cores: list[int]) -> Iterator[None]:
    """Confines the processes that are started inside the block."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
