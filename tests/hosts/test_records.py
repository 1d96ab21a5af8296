"""What a tape says of a launch and of its process."""

import pytest
from scripts import HOSTS, MS, SECOND, US, drive, typical_ns
from support import tapefile
from support.recording import run


def test_a_launch(tapes):
    script = "name:trainer now stream:1 grid:7 launch:_Z4stepIfEvPT_:2000000:9 sync now"
    before, after = map(int, tapes.record(drive(script)).stdout.split())
    rows = tapes.kernels()
    assert [row["launch_id"] for row in rows] == list(range(9))
    assert typical_ns(rows, "void step<float>(float*)") == pytest.approx(2 * MS, abs=10 * US)
    for row in rows:
        assert (row["thread"], row["tid"], row["device"]) == ("trainer", row["pid"], 0)
        assert (row["grid_x"], row["block_x"], row["registers"], row["result"]) == (7, 32, 32, 0)
        assert before - 50 * US <= row["host_start_ns"] <= row["gpu_start_ns"]
        assert row["gpu_start_ns"] + row["gpu_ns"] <= after + 50 * US


def test_timing_off_keeps_host_records_and_records_no_event(tapes):
    done = tapes.record(
        drive("launch:a:1000:5 sync"),
        KERNTAPE_TIMING="off",
        KERNTAPE_SIM_FAULTS="cuEventRecord:block=600s",
    )
    assert done.stderr == ""
    assert [(row["timing"], row["gpu_ns"]) for row in tapes.kernels()] == [("not_timed", None)] * 5


def test_a_failed_launch_keeps_its_error_and_is_not_counted(tapes):
    command = drive("launch:a:1000 grid:0 launch:a:1000 grid:1 launch:a:1000 sync")
    assert tapes.record(command).stdout == run(command).stdout == "cuLaunchKernel: 1\n"
    assert [row["result"] for row in tapes.kernels()] == [0, 1, 0]
    assert tapes.counts() == {"a": 2}


def test_a_first_launch_is_timed_without_its_load(tapes):
    script = " ".join(f"launch:k{i}:100000 sync" for i in range(5))
    tapes.record(drive(script), KERNTAPE_SIM_LOAD_TIME="100ms")
    rows = tapes.kernels()
    assert sorted(row["gpu_ns"] for row in rows)[2] < 1 * MS
    assert all(row["host_ns"] > 99 * MS for row in rows)


def test_a_reused_address_gets_its_new_name(tapes):
    tapes.record(drive("launch:old:0:3 sync destroy:module launch:new:0:4 sync"))
    assert tapes.counts() == {"old": 3, "new": 4}


def test_a_reused_stream_handle_gets_its_new_id(tapes):
    tapes.record(drive("repeat{:3 stream:1 launch:a:1000 destroy:stream } sync"))
    assert len({row["stream"] for row in tapes.kernels()}) == 3


def test_a_long_name_is_kept_whole(tapes):
    tapes.record(drive(f"launch:{'k' * 3000}"))
    assert tapes.counts() == {"k" * 3000: 1}


def test_a_renamed_thread(tapes):
    tapes.record(drive("name:first launch:a sleep:150 name:second launch:a"))
    assert [row["thread"] for row in tapes.kernels()] == ["first", "second"]


@pytest.mark.parametrize("drift_ppm", [-3000, 3000])
def test_gpu_starts_follow_the_hosts_clock_through_drift(drift_ppm, tapes):
    """Unfollowed, this drift would put the last starts 9 ms out."""
    script = "launch:a:20000:1500:2000000 sync"
    tapes.record(drive(script), KERNTAPE_SIM_DRIFT_PPM=drift_ppm, KERNTAPE_TIMING="all")
    delays = [row["gpu_start_ns"] - row["host_start_ns"] for row in tapes.kernels()[-300:]]
    assert min(delays) >= 0 and sorted(delays)[150] < 2 * MS


def test_a_late_gpu_time_is_joined_to_its_launch(tapes):
    tapes.record(
        drive("stream:1 launch:slow:1800000000 stream:2 launch:quick:1000:17:100000000 sync")
    )
    (slow,) = [row for row in tapes.kernels() if row["name"] == "slow"]
    assert slow["gpu_ns"] == pytest.approx(1.8 * SECOND, rel=0.1)
    assert tapes.counts() == {"slow": 1, "quick": 17}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, (None, None, None)),
        ({"RANK": 5, "LOCAL_RANK": 1, "WORLD_SIZE": 8, "SLURM_PROCID": 0}, (5, 1, 8)),
        ({"SLURM_PROCID": 3, "SLURM_LOCALID": 0, "SLURM_NTASKS": 4}, (3, 0, 4)),
        ({"OMPI_COMM_WORLD_RANK": 2, "SLURM_PROCID": 0, "SLURM_NTASKS": 1}, (2, None, None)),
        ({"RANK": "-1", "PMI_RANK": 0, "PMI_SIZE": 2}, (0, None, 2)),
    ],
)
def test_rank(variables, expected, tapes):
    tapes.record(drive("launch:a"), **variables)
    info = tapes.info()
    assert (info["rank"], info["local_rank"], info["world_size"]) == expected


def test_devices_and_mig(tapes):
    script = "device:2 launch:a device:0 launch:a"
    tapes.record(drive(script), KERNTAPE_SIM_DEVICES=3, KERNTAPE_SIM_MIG=1)
    info = tapes.info()
    assert [row["device"] for row in tapes.kernels()] == [2, 0]
    assert {device["device"] for device in info["devices"]} == {0, 2}
    assert len({device["uuid"] for device in info["devices"]}) == 2
    for device in info["devices"]:
        assert device["mig_uuid"].startswith("MIG-") and device["sm_count"] == 16
    assert (info["program"], info["cuda_version"]) == ("drive", 13000)


def test_only_listed_variables_reach_the_tape(tapes):
    secrets = {"NCCL_TOKEN": "hunter2", "CUDA_SECRET": "hunter2", "HF_TOKEN": "hunter2"}
    tapes.record(drive("launch:a sleep:0:hunter2"), NCCL_ALGO="Ring", **secrets)
    assert {"name": "NCCL_ALGO", "value": "Ring"} in tapes.info()["settings"]
    assert "hunter2" not in repr(tapefile.decode(tapes.files()[0].read_bytes()))


def test_an_older_driver_is_noted(tapes):
    tapes.record(drive("launch:a:1000:2 launch:b:1000:3 sync"), KERNTAPE_SIM_DRIVER_VERSION=12020)
    assert sorted(tapes.counts().values()) == [2, 3]
    assert any("12.3" in row["text"] for row in tapes.of_kind("note"))


def test_the_public_reader_agrees_with_the_command(tapes, tmp_path):
    tapes.record(drive("launch:a:5000:100 sync"), KERNTAPE_TIMING="all")
    total_ns = sum(row["gpu_ns"] for row in tapes.kernels() if row["timing"] == "timed")
    assert run([HOSTS / "count_records", tapes.files()[0]]).stdout == f"100 {total_ns}\n"
    assert "No such file" in run([HOSTS / "count_records", tmp_path / "none"], status=2).stdout
