"""Runs other programs, and reads what they use from /proc."""

import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from os import sysconf
from pathlib import Path
from typing import Any


class Failure(Exception):
    """Something could not be measured. The text says why."""


def run(*command: object, **options: Any) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    try:
        return subprocess.run(words, capture_output=True, text=True, errors="replace", **options)
    except FileNotFoundError:
        raise Failure(f"{words[0]} is missing") from None


def ending(status: int, log: str) -> str:
    """How a program ended, and its last words."""
    how = f"ended with {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
    return ": ".join([how, *log.strip().splitlines()[-1:]])


def output_of(*command: object, **options: Any) -> str:
    result = run(*command, **options)
    if result.returncode != 0:
        log = result.stderr or result.stdout
        raise Failure(f"{Path(str(command[0])).name}: {ending(result.returncode, log)}")
    return result.stdout


@contextmanager
def running(*command: object, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """A process that ends with the block, even if it is paused."""
    with subprocess.Popen([str(word) for word in command], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def run_command(main: Callable[[], int]) -> None:
    # Unwinding ends the children; a paused one would otherwise stay for ever.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"error: {failure}")


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def memory_mb(pid: int, field: str) -> float:
    """`field` is VmRSS for the present, or VmHWM for the peak."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def _stat(pid: int) -> list[str]:
    """The fields after the name, which may itself hold spaces."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(pid: int) -> float:
    """Of all its threads, and of the children that it has waited for."""
    return sum(map(int, _stat(pid)[11:15])) / sysconf("SC_CLK_TCK")


def children_of(pid: int) -> list[int]:
    children = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(_stat(int(entry.name))[1]) == pid:
                children.append(int(entry.name))
    return children
