"""`auto` keeps to its budget, and still gives the totals."""

import pytest
from scripts import drive

# Of the second stream's time, all is hidden behind the first's.
STEP = "stream:1 launch:long:400000 launch:short:3000:20 stream:2 launch:beside:200000 sync"


def test_a_short_program_is_timed_in_full(tapes):
    tapes.record(drive("launch:a:1000:500 sync"))
    assert [row["weight"] for row in tapes.kernels()] == [1] * 500


def test_a_long_one_is_sampled_within_the_budget(tapes):
    tapes.record(drive(f"repeat{{:6000 {STEP} }}"), KERNTAPE_BUDGET="0.1%")
    info, rows = tapes.info(), tapes.by_kernel()
    assert tapes.counts() == {"long": 6000, "short": 120000, "beside": 6000}
    assert rows["long"]["total_ns"] == pytest.approx(6000 * 400000, rel=0.001)
    assert rows["short"]["total_ns"] == pytest.approx(120000 * 3000, rel=0.02)

    # A bracket takes a microsecond at the very least, and the credit is 18 s of budget.
    assert 0 < info["timed"] * 1000 < (info["duration_ns"] + 25e9) * 0.001
    assert info["cost_ns"] > 0
    late = [row for row in tapes.dump("--from", "1s") if row["weight"] and not row["window"]]
    odds = {name: [row["weight"] for row in late if row["name"] == name] for name in rows}
    assert min(odds["short"], default=1 << 24) > 1
    assert len(odds["long"]) / 6000 > 3 * len(odds["short"]) / 120000


def test_windows_are_unbroken_and_show_the_overlap(tapes):
    script = f"repeat{{:9000 {STEP} }}"
    tapes.record(drive(script), KERNTAPE_BUDGET="0.1%")
    info, rows = tapes.info(), tapes.kernels()
    first = sorted(row["launch_id"] for row in rows if row["window"] == 1)
    assert len(first) > 20 and first == list(range(first[0], first[-1] + 1))
    assert info["windows"] >= 1 and not info["busy_at_least"]
    assert 0.5 < info["busy_ns"] / info["kernel_sum_ns"] < 0.95


def test_a_new_kernel_is_timed_however_late_it_comes(tapes):
    tapes.record(drive("launch:a:20000:100000 launch:late:1000 sync"))
    assert tapes.kernels()[-1]["weight"] == 1 and tapes.info()["untimed_not_sampled"] > 30000
