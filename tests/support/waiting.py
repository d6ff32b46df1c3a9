"""Waiting for things to happen, with patience enough for a loaded machine."""

import threading
import time

PATIENCE = 60


def wait_until(condition, explain=lambda: "", timeout=PATIENCE):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s\n{explain()}"
        time.sleep(0.01)
    return value


class Lines:
    """Collects the lines of a pipe as they come."""

    def __init__(self, pipe):
        self.lines = []
        self._thread = threading.Thread(target=self._read, args=(pipe,), daemon=True)
        self._thread.start()

    def _read(self, pipe):
        with pipe:
            for line in pipe:
                self.lines.append(line.decode(errors="backslashreplace").removesuffix("\n"))

    def finish(self):
        self._thread.join(PATIENCE)
        assert not self._thread.is_alive(), "some process still holds the pipe open"
