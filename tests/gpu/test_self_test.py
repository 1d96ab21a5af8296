"""`doctor` finds nothing wrong with recording on a real GPU."""

import json

import pytest
from support.recording import KERNTAPE, run


@pytest.mark.alone
@pytest.mark.parametrize(("connections", "bracket"), [(None, "events"), (1, "stamps")])
def test_doctor_passes(tmp_path, connections, bracket):
    command = [KERNTAPE, "doctor", "-o", tmp_path, "--format", "json"]
    printed = run(command, CUDA_DEVICE_MAX_CONNECTIONS=connections).stdout
    print(printed)
    answer = json.loads(printed)
    passed = {row["check"] for row in answer["rows"] if row["status"] == "ok"}
    assert {"recorder", "driver", "device", "doors", "counts", "times", "bias", "cost"} <= passed
    assert (answer["summary"]["problems"], answer["summary"]["bracket"]) == (0, bracket)
    assert answer["summary"]["idle_bias_ns"] > 0 and answer["summary"]["timed_cost_ns"] > 0
