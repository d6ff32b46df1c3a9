"""Where the benchmarks find their inputs and keep their files."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sightd-dev"
MODELS = Path(os.environ.get("SIGHTD_TEST_DATA") or ROOT.parent / "shared").resolve() / "models"
RESULTS = ROOT / "build" / "bench"
