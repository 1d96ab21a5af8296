"""The block probe on a GPU, against what the kernels know and against ncu."""

import csv
import json
import shutil
import sys
from pathlib import Path

import pytest
from support.recording import BUILD, run

US = 1000
BLOCKS, ATTENTION = BUILD / "tests/blocks", BUILD / "tests/causal_attention"
JOBS = {"ten": [BLOCKS, "ten"], "varied": [BLOCKS, "varied"], "attention": [ATTENTION]}
THROUGH_NVRTC = """
import sys, cupy
source = open(sys.argv[1]).read() + '''
extern "C" __global__ void fill(int *out) { KERNTAPE_BLOCKS(); out[blockIdx.x] = blockIdx.x; }'''
out = cupy.zeros(50, "int32")
cupy.RawKernel(source, "fill")((50,), (1,), (out,))
print(out.get().sum())
"""

pytestmark = pytest.mark.alone


def rows(tapes, table="kernels"):
    return json.loads(tapes.read("blocks", "--table", table, form="json"))["rows"]


def judge(tapes, command):
    tapes.record(command)
    (row,) = rows(tapes)
    return row


def tool(name):
    return shutil.which(name) or shutil.which(name, path="/usr/local/cuda/bin") or pytest.skip(name)


def test_one_slow_block_of_ten_in_a_single_launch(tapes):
    row = judge(tapes, JOBS["ten"])
    assert (row["verdict"], row["slowest_block"], row["launches"]) == ("unbalanced", 9, 1)
    assert row["block_max_ns"] == pytest.approx(1000 * US, rel=0.02)


def test_thousands_of_unequal_blocks_leave_the_sms_balanced(tapes):
    row = judge(tapes, JOBS["varied"])
    assert (row["verdict"], row["captured_blocks"]) == ("blocks_differ", 20000)


def test_reordering_attention_saves_what_was_predicted(tapes):
    row = judge(tapes, [ATTENTION])
    assert (row["verdict"], row["reason"]) == ("unbalanced", "order")
    assert row["tail_ns"] > row["gpu_ns"] / 4
    before, after = (run([ATTENTION, *order]).stdout.split() for order in ([], ["longest-first"]))
    assert before[:2] == after[:2] == tapes.record([ATTENTION]).stdout.split()[:2]
    saved_ns = (float(before[-1]) - float(after[-1])) * 1e6
    assert row["reorder_saves_ns"] == pytest.approx(saved_ns, rel=0.25)


@pytest.mark.parametrize("job", JOBS)
def test_the_busiest_sm_is_as_ncu_has_it(job, tapes):
    flags = "--metrics sm__cycles_active --launch-count 1 --clock-control none --csv"
    lines = run([tool("ncu"), *flags.split(), "--print-units", "base", *JOBS[job]]).stdout
    table = csv.DictReader(line for line in lines.splitlines() if line.startswith('"'))
    cycles = {row["Metric Name"][-3:]: float(row["Metric Value"].replace(",", "")) for row in table}
    ratio = judge(tapes, JOBS[job])["busiest_ratio"]
    assert ratio == pytest.approx(cycles["max"] / cycles["avg"], rel=0.1)


@pytest.mark.parametrize("scenario", ["staggered", "clusters"])
def test_a_block_ends_with_its_last_warp(scenario, tapes):
    sms = [int(line) for line in tapes.record([BLOCKS, scenario]).stdout.split()]
    blocks = sorted(rows(tapes, "blocks"), key=lambda row: row["block"])
    assert [row["sm"] for row in blocks] == sms
    for row in blocks:
        assert row["ns"] == pytest.approx((1 + row["block"] % 5) * 100 * US, abs=20 * US)


def test_concurrent_launches_do_not_mix(tapes):
    tapes.record([BLOCKS, "streams"])
    captures = rows(tapes, "captures")
    assert {row["blocks"] for row in captures} == {20, 21}
    for row in captures:
        expected = pytest.approx({20: 100 * US, 21: 300 * US}[row["blocks"]], abs=20 * US)
        assert row["block_min_ns"] == expected == row["block_max_ns"] and not row["partial"]


def test_a_large_grid_is_partial(tapes):
    row = judge(tapes, [BLOCKS, "large"])
    assert (row["partial"], row["captured_blocks"], row["blocks"]) == (True, 65536, 100000)


def test_a_kernel_from_nvrtc(tapes):
    header = Path(__file__).parents[2] / "include/kerntape/blocks.cuh"
    assert tapes.record([sys.executable, "-c", THROUGH_NVRTC, header]).stdout == "1225\n"
    assert (rows(tapes)[0]["name"], rows(tapes)[0]["captured_blocks"]) == ("fill", 50)


@pytest.mark.parametrize("checker", ["memcheck", "racecheck", "synccheck", "initcheck"])
@pytest.mark.parametrize("scenario", ["staggered", "work 200 100 3"])
def test_the_sanitizer_is_content(checker, scenario, tapes):
    """The recorder tells kinds of handle apart by calls that the driver refuses."""
    flags = f"--tool {checker} --error-exitcode 1 --report-api-errors no".split()
    job = ["env", *(f"{name}={value}" for name, value in tapes.variables.items()), BLOCKS]
    done = run([tool("compute-sanitizer"), *flags, *job, *scenario.split()])
    assert "different" not in done.stdout and rows(tapes, "captures")
