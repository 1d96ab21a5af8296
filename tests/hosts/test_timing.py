"""Brackets are gated and calibrated, and a timing that cannot be trusted is marked."""

from collections import Counter

import pytest
from scripts import US, drive, typical_ns

IDLE = "repeat{:60 launch:a:8000 sync }"
BACKLOG = "launch:long:100000000 launch:a:8000:300 sync"


@pytest.mark.parametrize("bracket", ["events", "stamps"])
@pytest.mark.parametrize("script", [IDLE, BACKLOG])
def test_the_bias_and_the_hosts_time_are_left_out(script, bracket, tapes):
    tapes.record(
        drive(script),
        KERNTAPE_BRACKET=bracket,
        KERNTAPE_SIM_GAP_TIME="3us",
        KERNTAPE_SIM_LAUNCH_TIME="20us",
    )
    assert typical_ns(tapes.kernels(), "a") == 8000
    (device,) = tapes.info()["devices"]
    assert device["bracket"] == bracket
    assert device["idle_bias_ns"] == pytest.approx(3000 if bracket == "events" else 6000, abs=8)


def test_the_queue_delay_is_apart_from_the_duration(tapes):
    tapes.record(drive("launch:long:300000000 launch:a:8000 sync"))
    row = tapes.kernels()[1]
    assert row["gpu_ns"] < 1000 * US < row["queue_ns"]
    returned_ns = row["host_start_ns"] + row["host_ns"] + row["own_ns"]
    assert row["queue_ns"] == row["gpu_start_ns"] - returned_ns


def test_a_backlogged_stream_needs_no_gate(tapes, truth):
    script = "launch:long:500000000 launch:a:8000:250 sync launch:after:8000 sync"
    tapes.record(drive(script), **truth.variables)
    names = [kernel.name for kernel in truth.kernels()]
    gated = Counter(b for a, b in zip(names, names[1:], strict=False) if a == "kerntape_gate")
    assert gated["a"] <= 70 and gated["after"] == 1
    assert sum(row["timing"] == "timed" for row in tapes.kernels()) >= 250


def test_an_expired_gate_marks_its_timing_and_keeps_it_out_of_statistics(tapes):
    faults = "cuLaunchKernel:block=30ms@5"
    tapes.record(drive("repeat{:9 launch:a:8000 sync }"), KERNTAPE_SIM_FAULTS=faults)
    spoilt, row = tapes.kernels()[4], tapes.by_kernel()["a"]
    assert spoilt["timing"] == "rough" and spoilt["gpu_ns"] > 20000 * US
    assert row["max_ns"] == 8000 and row["total_ns"] == 9 * 8000


def test_gates_that_keep_expiring_are_switched_off(tapes, truth):
    faults = "cuLaunchKernel:block=2ms"
    tapes.record(drive("launch:a:1000:200 sync"), KERNTAPE_SIM_FAULTS=faults, **truth.variables)
    assert any("expiring" in row["text"] for row in tapes.of_kind("note"))
    assert "kerntape_gate" not in {kernel.name for kernel in truth.kernels()[-20:]}


def test_blocking_launches_get_an_upper_bound_and_no_kernel_of_ours(tapes, truth):
    tapes.record(drive("launch:a:50000:20 sync"), CUDA_LAUNCH_BLOCKING=1, **truth.variables)
    assert {kernel.name for kernel in truth.kernels()} == {"a"}
    row = tapes.by_kernel()["a"]
    assert row["total_ns"] is None and row["total_high_ns"] >= 20 * 50000


def test_another_threads_kernel_is_never_taken_for_ours(tapes):
    """The threads may spoil every timing of each other's, so the last launches are made alone."""
    script = "stream:1 together{:2 launch:a:30000:2000 } sync launch:a:30000:100 sync"
    tapes.record(drive(script), KERNTAPE_TIMING="all")
    timed = [row["gpu_ns"] for row in tapes.kernels() if row["timing"] == "timed"]
    assert timed and max(timed) < 45000
    assert tapes.counts() == {"a": 4100}


@pytest.mark.parametrize(
    ("connections", "capability", "bracket"),
    [(None, 90, "events"), (1, 90, "stamps"), (4, 90, "stamps"), (4, 80, "events"), (1, 80, None)],
)
def test_the_bracket_suits_the_connections(connections, capability, bracket, tapes):
    tapes.record(
        drive("launch:a:8000:9 sync"),
        CUDA_DEVICE_MAX_CONNECTIONS=connections,
        KERNTAPE_SIM_COMPUTE_CAPABILITY=capability,
    )
    info = tapes.info()
    assert (info["devices"][0]["bracket"], info["launches"]) == (bracket, 9)
    assert bool(info["timed"]) == bool(bracket) != bool(info["notes"])


def test_without_our_kernels_the_times_are_rough(tapes):
    faults = "cuModuleLoadData:fail=221@2"
    tapes.record(drive("launch:a:8000:9 sync"), KERNTAPE_SIM_FAULTS=faults)
    assert {row["timing"] for row in tapes.kernels()} == {"rough"}
    assert "221" in tapes.of_kind("note")[0]["text"]


def test_probes_that_waited_for_the_gpu_are_no_bias(tapes):
    """Taking that wait off would make every kernel that did not wait read far too short."""
    tapes.record(drive("launch:a:1000000:20 sync"), KERNTAPE_SIM_GAP_TIME="300us")
    assert {row["timing"] for row in tapes.kernels()} == {"rough"}
    assert tapes.info()["devices"][0]["backlog_bias_ns"] is None
