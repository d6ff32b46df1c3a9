"""Where the rigs keep what they download, outside the checkout."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sightd-dev"


def find_program(name):
    """Its path. Skips the test where it is not installed."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    if not path:
        pytest.skip(f"{name} is not installed")
    return path


def download(command, **options):
    """Skips the test if the command fails: an offline machine says nothing about sightd."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    if done.returncode != 0:
        pytest.skip(f"{' '.join(map(str, command))} failed: {done.stderr.strip()[-300:]}")


def cached(name, make):
    """The folder that make(folder) filled, now or in an earlier run. It is never half full."""
    folder = FOLDER / name
    if not folder.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            fresh = Path(scratch) / name
            fresh.mkdir()
            make(fresh)
            if not folder.exists():
                fresh.rename(folder)
    return folder
