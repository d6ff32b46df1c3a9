"""The kernel takes a core away in the middle of inferences, as a phone's power saving does."""

import json
import shutil

import pytest
from rigs.machine import Machine
from support.program import PROGRAM

pytestmark = pytest.mark.full

CHANGES, RUNS = 4, 100


def test_a_core_may_go_offline_and_come_back(sightd, tmp_path, square_detector):
    machine = Machine(tmp_path, driver="vivid")
    try:
        shutil.copy(square_detector / "model.onnx", machine.shared)
        sightd.run("verify", square_detector, "--save", machine.shared)
        for i in range(1, RUNS):
            (machine.shared / f"test_data_set_{i}").symlink_to("test_data_set_0")
        machine.wait_for_boot()
        output = machine.run(
            f"""
            cd /job
            {PROGRAM} verify . --backend cpu_neon --threads 2 --json > results &
            while [ ! -s results ]; do sleep 0.1; done
            for i in $(seq {CHANGES}); do
              echo $((1 - i % 2)) > /sys/devices/system/cpu/cpu1/online
              echo "$(cat /sys/devices/system/cpu/online) $(wc -l < results)"
              sleep 0.1
            done
            wait $!
            """
        )
    finally:
        machine.close()
    online, done = zip(*(line.split() for line in output.splitlines()), strict=True)
    assert online == ("0", "0-1") * (CHANGES // 2)
    assert int(done[0]) < int(done[1]) < RUNS, "no inference ran while the core was away"
    results = (machine.shared / "results").read_text().splitlines()
    assert [json.loads(line)["result"] for line in results] == ["pass"] * RUNS
