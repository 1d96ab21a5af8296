"""The time that the GPU was busy: the union of the launches' intervals."""

import random

import pytest
from command.driver import launch
from support.tapefile import (
    NOT_SAMPLED,
    ROUGH,
    START_NS,
    TIMED,
    UNFINISHED,
    Tape,
    encode_frame,
    repeat,
    split,
)


def union_ns(launches):
    busy_ns = reached_ns = 0
    for start_ns, gpu_ns in sorted((each.gpu_start_ns, each.gpu_ns) for each in launches):
        busy_ns += max(0, start_ns + gpu_ns - max(start_ns, reached_ns))
        reached_ns = max(reached_ns, start_ns + gpu_ns)
    return busy_ns


@pytest.mark.parametrize("order", ["by time", "by thread", "backwards", "shuffled"])
def test_overlap_counts_once(kerntape, order):
    rng, launches = random.Random(5), []
    for stream in range(4):
        at_ns = 0
        for _ in range(7000):
            gpu_ns = int(rng.lognormvariate(7, 2))
            launches.append(launch("k", gpu_ns, at_ns, stream=stream, tid=stream + 1))
            at_ns += gpu_ns + rng.choice([0, 1, 30_000])
    if order == "shuffled":
        rng.shuffle(launches)
    elif order != "by thread":
        launches.sort(key=lambda each: each.gpu_start_ns, reverse=order == "backwards")
    kerntape.write(launches)
    for summary in (kerntape.summary("stats"), kerntape.rows("info")[0]):
        assert summary["kernel_sum_ns"] == sum(each.gpu_ns for each in launches)
        assert summary["busy_ns"] == union_ns(launches) < summary["kernel_sum_ns"]
        assert summary["span_ns"] == max(e.gpu_start_ns + e.gpu_ns for e in launches) - START_NS
        assert not summary["busy_at_least"]


def test_devices_and_tapes_add_up(kerntape):
    launches = [launch("k", 100, 0), launch("k", 100, 0, device=1), launch("k", 100, 50)]
    kerntape.write(launches, "kerntape-out/a.ktape")
    kerntape.write(launches, "kerntape-out/b.ktape", pid=101)
    summary = kerntape.summary("stats")
    assert (summary["kernel_sum_ns"], summary["busy_ns"], summary["busy_share"]) == (600, 500, 1)
    assert kerntape.summary("stats", "--device", "0")["busy_ns"] == 300


def test_an_untimed_launch_on_another_stream_makes_it_a_lower_bound(kerntape):
    kerntape.write([launch("k", 100), launch("k", timing=UNFINISHED, stream=8)])
    summary = kerntape.summary("stats")
    assert (summary["busy_ns"], summary["busy_at_least"]) == (100, True)
    assert "GPU busy     at least 100 ns" in kerntape("stats").stdout


def sampled_pairs(overlap_ns, windows, streams=(7, 8), in_windows=TIMED, window_pairs=10):
    """1,000 pairs of 1,000 ns launches. One pair in ten is sampled, and each window has a few."""
    launches = []
    for n in range(1000):
        window = windows[n // 100] if n // 100 < len(windows) and n % 100 < window_pairs else 0
        for place, stream in enumerate(streams):
            timing = in_windows if window else TIMED if n % 10 == 5 * place else NOT_SAMPLED
            at_ns = 4000 * n + place * (1000 - overlap_ns)
            odds = {"weight": 1 if window else 10, "window": window}
            launches.append(launch("k", 1000, at_ns, timing, stream=stream, **odds))
    return launches


@pytest.mark.parametrize("in_windows", [TIMED, ROUGH])
@pytest.mark.parametrize("overlap_ns", [0, 500, 1000])
@pytest.mark.parametrize("windows", [[1, 2, 3], [65534, 65535, 1]])
def test_windows_give_the_overlap_that_samples_miss(kerntape, windows, overlap_ns, in_windows):
    kerntape.write(sampled_pairs(overlap_ns, windows, in_windows=in_windows))
    summary = kerntape.summary("stats")
    assert (summary["windows"], summary["kernel_sum_ns"]) == (3, 2_000_000)
    assert (summary["busy_ns"], summary["busy_at_least"]) == (1000 * (2000 - overlap_ns), False)
    assert "GPU busy     ~" in kerntape("stats").stdout


def test_one_window_leaves_a_margin_as_large_as_the_overlap(kerntape):
    kerntape.write(sampled_pairs(500, [1]))
    summary = kerntape.summary("stats")
    assert summary["busy_ns"] == 1_500_000 and summary["busy_margin_ns"] >= 500_000


@pytest.mark.parametrize("windows", [[], [1, 2]], ids=["none", "too short"])
def test_without_a_window_it_is_only_what_was_timed(kerntape, windows):
    launches = sampled_pairs(500, windows, window_pairs=7)
    kerntape.write(launches)
    summary = kerntape.summary("stats")
    assert (summary["windows"], summary["busy_at_least"]) == (0, True)
    assert summary["busy_ns"] == union_ns(each for each in launches if each.timing == TIMED)
    assert (summary["kernel_sum_ns"], summary["kernel_sum_at_least"]) == (2_000_000, False)
    assert "GPU busy     at least " in kerntape("stats").stdout


def test_one_stream_needs_no_window(kerntape):
    kerntape.write(sampled_pairs(0, [], streams=(7, 7)))
    summary = kerntape.summary("stats")
    assert (summary["busy_ns"], summary["busy_at_least"]) == (2_000_000, False)


def test_nearly_all_timings_need_no_window(kerntape):
    launches = [launch("k", 1000, 4000 * (n // 2), stream=n % 2) for n in range(100)]
    launches[-2:] = [launch("k", timing=NOT_SAMPLED, stream=n) for n in range(2)]
    kerntape.write(launches)
    summary = kerntape.summary("stats")
    assert (summary["busy_ns"], summary["busy_at_least"]) == (50_000, False)
    assert summary["busy_margin_ns"] > 0


def test_it_is_unknown_with_no_timing(kerntape):
    kerntape.write([launch("k", timing=0)])
    summary = kerntape.summary("stats")
    assert summary["busy_ns"] is summary["kernel_sum_ns"] is summary["busy_share"] is None
    assert "unknown: none was timed" in kerntape("stats").stdout


@pytest.mark.parametrize(("launches_behind", "exact"), [(400_000, True), (1_490_000, False)])
def test_a_late_interval_on_a_long_tape(kerntape, launches_behind, exact):
    """Old intervals are retired, to bound the memory. One that reaches them must be owned up to."""
    count, frames = 10_000, 150
    step = Tape([launch("k", 64, 128 * n) for n in range(count)], closed=False)
    (last,) = split(Tape([launch("late", 64, 128 * (count * frames - launches_behind) + 64)]))
    last["frame"][0] |= {"sequence": frames, "first_launch": count * frames}
    last["timing"][0]["launch_step"] = count * frames
    kerntape.write(b"".join(repeat(step, frames, 128 * count)) + encode_frame(last))
    summary = kerntape.summary("stats")
    assert summary["kernel_sum_ns"] == 64 * (count * frames + 1)
    assert summary["busy_ns"] == 64 * (count * frames + exact)
    assert (summary["busy_at_least"], summary["kernel_sum_at_least"]) == (not exact, False)
