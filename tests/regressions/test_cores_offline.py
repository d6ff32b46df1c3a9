"""The kernel takes a core away in the middle of inferences, as a phone's power saving does."""

import json

import pytest
from rigs.machine import Machine
from support.program import PROGRAM

pytestmark = pytest.mark.full

CHANGES = 6


def test_a_core_may_go_offline_and_come_back(tmp_path, square_detector):
    machine = Machine(tmp_path, driver="vivid")
    try:
        machine.wait_for_boot()
        (machine.shared / "model.onnx").write_bytes((square_detector / "model.onnx").read_bytes())
        output = machine.run(
            f"""
            cd /job
            {PROGRAM} verify model.onnx --save . > /dev/null
            for i in $(seq 1 199); do cp -r test_data_set_0 test_data_set_$i; done
            {PROGRAM} verify . --threads 2 --json > results &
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
    assert int(done[0]) < int(done[1]) < 200, "no inference ran while the core was away"
    results = (machine.shared / "results").read_text().splitlines()
    assert [json.loads(line)["result"] for line in results] == ["pass"] * 200
