"""`blocks`, on generated tapes whose truth is known."""

import random
import re
import shlex
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest
from command.driver import launch, replay
from command.scheduled_blocks import (
    EIGHTH_SM,
    SMS,
    US,
    WHOLE_SM,
    add,
    causal,
    end_of,
    one_of_ten,
    schedule,
    tape_of,
    varied,
)
from command.test_formats import CONTROL, HOSTILE
from command.trace_events import Trace
from support.tapefile import START_NS, Block, Tape, device

MANUAL = (Path(__file__).parents[2] / "docs/blocks.md").read_text()
TABLES = "kernels", "captures", "sms", "blocks"


def judge(kerntape, tape, *flags):
    kerntape.write(tape)
    (row,) = kerntape.rows("blocks", *flags)
    return row


def words(kerntape, *flags):
    return " ".join(kerntape("blocks", *flags).stdout.split())


def test_ten_blocks_of_which_nine_return_at_once(kerntape):
    row = judge(kerntape, tape_of(one_of_ten()))
    assert (row["verdict"], row["reason"], row["blocks_differ"]) == ("unbalanced", "long_blocks", 1)
    assert (row["slowest_block"], row["busiest_sm"], row["sms_used"]) == (9, 9, 10)
    mean_ns = (1000 * US + 9 * 64) // SMS
    assert (row["sm_min_ns"], row["sm_mean_ns"], row["sm_max_ns"]) == (0, mean_ns, 1000 * US)
    assert row["busiest_ratio"] == pytest.approx(SMS, rel=1e-3)
    assert (row["balance_saves_ns"], row["reorder_saves_ns"]) == (1000 * US - mean_ns, 0)
    assert row["tail_ns"] == 1000 * US - 64
    text = words(kerntape)
    assert text.startswith("probed leaves the SMs unbalanced") and "block 9 took 1.02 ms" in text
    assert kerntape("blocks").stderr == ""


@pytest.mark.parametrize("seed", range(3))
def test_many_waves_even_out_blocks_that_differ(kerntape, seed):
    blocks = varied(seed)
    row = judge(kerntape, tape_of(blocks, **EIGHTH_SM))
    assert (row["verdict"], row["blocks_per_sm"], row["occupancy"]) == ("blocks_differ", 8, 1)
    assert row["waves"] == pytest.approx(20000 / 8 / SMS, rel=1e-3)
    durations = sorted(block.ns for block in blocks)
    assert [row[f"block_{word}_ns"] for word in ("min", "p10", "p50", "p90", "max")] == [
        durations[place] for place in (0, 1999, 9999, 17999, -1)
    ]
    ends = defaultdict(int)  # no SM is ever idle before its end
    for block in blocks:
        ends[block.sm] = max(ends[block.sm], block.start_ns + block.ns)
    assert (row["sm_min_ns"], row["sm_max_ns"]) == (min(ends.values()), max(ends.values()))
    assert 0 < row["reorder_saves_ns"] <= row["balance_saves_ns"]
    assert re.search("differ, but its SMs are balanced.*none is needed", words(kerntape))


def test_the_saving_from_another_order_is_what_that_order_saves(kerntape):
    before, after = schedule(causal()), schedule(sorted(causal(), reverse=True))
    row = judge(kerntape, tape_of(before, grid=(32, 12, 1)))
    assert (row["verdict"], row["reason"]) == ("unbalanced", "order")
    assert row["reorder_saves_ns"] == end_of(before) - end_of(after) > 0
    assert [each["block"] for each in row["slowest"]] == [31, 63, 95, 127, 159]
    assert "63 (31,1,0)" in words(kerntape) and "longest blocks first" in words(kerntape)
    row = judge(kerntape, tape_of(after))
    assert (row["gpu_ns"], row["reorder_saves_ns"]) == ((32 + 11 + 10) * 100 * US, 0)


@pytest.mark.parametrize(
    ("count", "verdict", "reason"),
    [
        (SMS, "balanced", None),
        (128, "balanced", None),
        (20 * SMS + 1, "balanced", None),
        (40, "unbalanced", "small_grid"),
        (SMS + 4, "unbalanced", "uneven_counts"),
    ],
)
def test_blocks_that_are_alike(kerntape, count, verdict, reason):
    row = judge(kerntape, tape_of(schedule([50 * US] * count)))
    assert (row["verdict"], row["reason"], row["blocks_differ"]) == (verdict, reason, 0)


def test_an_sm_is_busy_once_however_many_blocks_it_holds(kerntape):
    blocks = [Block(3, 0, 10 * US), Block(3, 2 * US, 3 * US), Block(3, 20 * US, 5 * US)]
    row = judge(kerntape, tape_of(blocks), "--table", "sms")
    assert [row[key] for key in ("sm", "blocks", "at_once")] == [3, 3, 2]
    assert [row[key] // US for key in ("busy_ns", "blocks_ns", "end_ns")] == [15, 18, 25]


@pytest.mark.parametrize(("major", "ns"), [(9, 96), (8, 2048)])
def test_blocks_too_short_for_the_timer(kerntape, major, ns):
    row = judge(kerntape, tape_of(schedule([ns] * 1000), gpu={"compute_major": major}))
    assert (row["verdict"], row["reason"], row["short_blocks"]) == ("unknown", "too_short", 1000)
    assert row["balance_saves_ns"] is None
    assert "resolution" in kerntape("blocks", "--format", "csv").stderr


@pytest.mark.parametrize("missing", [[], [Block()]])
def test_a_partial_capture_gives_no_verdict_on_sms(kerntape, missing):
    tape = tape_of(schedule(causal()) + missing, grid=(385, 1, 1))
    row = judge(kerntape, tape)
    assert (row["verdict"], row["partial"], row["captured_blocks"]) == ("unknown", True, 384)
    assert (row["blocks_differ"], row["sm_max_ns"], row["gpu_ns"]) == (1, None, None)
    assert "partial, with only 384 blocks" in words(kerntape)


def test_a_typical_capture_stands_for_its_shape(kerntape):
    tape = Tape(devices=[device()])
    for length in (900, 50, 70, 60, 40):
        add(tape, "probed", schedule([40 * US] * (SMS - 1) + [length * US]))
    row = judge(kerntape, tape)
    assert (row["captures"], row["unbalanced_captures"], row["launches"]) == (5, 4, 5)
    assert (row["launch_id"], row["gpu_ns"]) == (3, 60 * US)
    assert judge(kerntape, tape, "--launch", "0")["gpu_ns"] == 900 * US
    assert [row["launch_id"] for row in kerntape.rows("blocks", "--table", "captures")] == [
        *range(5)
    ]
    assert words(kerntape, "--launch", "7").startswith("No capture passes")


def test_kernels_with_most_to_gain_come_first(kerntape):
    tape = add(tape_of(schedule([9000 * US] * SMS), "even"), "ten", one_of_ten())
    add(tape, "causal", schedule(causal()))
    tape.add(launch("plain", 10**10, 10**10, **WHOLE_SM))
    kerntape.write(tape)
    assert [row["name"] for row in kerntape.rows("blocks")] == ["causal", "ten", "even", "plain"]
    assert [row["name"] for row in kerntape.rows("blocks", "--kernel", "te")] == ["ten"]


def test_without_the_probe_it_gives_what_the_launch_shows(kerntape):
    one = launch("_Z4gemmPf", 64 * US, grid=(20, 10, 1), **WHOLE_SM)
    row = judge(kerntape, Tape(devices=[device()]).add(one))
    assert (row["verdict"], row["blocks"], row["sms"]) == ("not_measured", 200, SMS)
    assert (row["blocks_per_sm"], row["occupancy"]) == (1, 0.125)
    assert row["waves"] == pytest.approx(200 / SMS, rel=1e-3)
    measured = "captured_blocks partial gpu_ns sm_max_ns busiest_ratio tail_ns blocks_differ"
    assert {row[key] for key in measured.split()} == {None}
    text = kerntape("blocks").stdout
    assert "were not measured" in text and f"    {row['ncu']}\n" in text
    assert {"sm__cycles_active", "_Z4gemmPf"} < set(row["ncu"].split())


def test_a_kernel_that_runs_only_in_graphs(kerntape):
    kerntape.write(Tape(devices=[device()]).add(replay(["inner"])))
    assert "outside a graph" in words(kerntape)


def test_a_tape_without_kernels(kerntape):
    kerntape.write(Tape())
    assert words(kerntape).startswith("No kernel was launched.")
    assert all(kerntape.csv("blocks", "--table", table) == [] for table in TABLES)


def test_every_block_with_its_place(kerntape):
    blocks = schedule([(index + 1) * US for index in range(24)], sms=4)
    kerntape.write(tape_of(blocks, grid=(2, 3, 4)))
    rows = sorted(kerntape.rows("blocks", "--table", "blocks"), key=lambda row: row["block"])
    assert [Block(row["sm"], row["start_ns"], row["ns"]) for row in rows] == blocks
    assert [(row["z"], row["y"], row["x"]) for row in rows] == [
        (z, y, x) for z in range(4) for y in range(3) for x in range(2)
    ]
    assert len(kerntape.csv("blocks", "--table", "blocks", "--top", "5")) == 5


def test_the_export_has_a_track_for_each_sm(kerntape):
    blocks = schedule([(index % 7 + 1) * US for index in range(60)], on_each=2, sms=4)
    kerntape.write(tape_of(blocks, grid=(6, 10, 1)))
    trace = Trace(kerntape("export", "--format", "perfetto").stdout)
    (kernel,) = trace.of("kernel")
    drawn = {each.args["x"] + 6 * each.args["y"]: each for each in trace.of("block")}
    for index, block in enumerate(blocks):
        each = drawn[index]
        assert re.fullmatch(rf"GPU 0 SM {block.sm}( \(2\))?", each.track)
        assert (each.start_ns - kernel.start_ns, each.ns) == (block.start_ns, block.ns)
        assert (each.name, each.parent) == (f"block {index}", None)


@pytest.mark.parametrize("table", TABLES)
def test_the_manual_has_every_column(kerntape, table):
    kerntape.write(tape_of(one_of_ten()))
    columns = {
        re.sub("_[yz]$", "_x", name) for name in kerntape.rows("blocks", "--table", table)[0]
    }
    assert {name for name in columns if f"`{name}`" not in MANUAL} == set()
    assert max(map(len, kerntape("blocks", "--table", table).stdout.splitlines())) <= 100


def test_names_stay_text(kerntape):
    for name in [*HOSTILE, "a'; rm -r $HOME #"]:
        tape = tape_of(one_of_ten(), name)
        for each in tape, replace(tape, captures=[]):
            kerntape.write(each)
            assert not CONTROL.search(kerntape("blocks").stdout)
    assert shlex.split(kerntape.rows("blocks")[0]["ncu"])[-2] == name


@pytest.mark.parametrize("seed", range(12))
def test_any_numbers_give_an_answer(kerntape, seed):
    draw = random.Random(seed)
    times = 0, 32, 4096, 2**31, 2**44 - 32
    sizes = 0, 1, 2, 40, 2**32 - 1
    tape = Tape(devices=[device() | {"sm_count": draw.choice((0, 1, SMS, 2**40))}])
    for _ in range(30):
        blocks = [
            Block(draw.choice((0, 1, 4095)), draw.choice(times), draw.choice(times))
            for _ in range(40)
        ]
        blocks = draw.choice([blocks, blocks[:1], [Block()] * 40, [Block(0, 0, 0)] * 40])
        grid = draw.choice([(len(blocks), 1, 1), tuple(draw.choices(sizes, k=3))])
        add(tape, "probed", blocks, grid=grid, block=tuple(draw.choices(sizes, k=3)))
    tape.captures[0].gpu_start_ns = START_NS - 2**40
    kerntape.write(tape)
    for table in TABLES:
        assert kerntape.rows("blocks", "--table", table)
    for launch_id in range(0, 30, 3):
        assert not re.search(r"\bnan\b|\binf\b| -\d", words(kerntape, "--launch", str(launch_id)))
    assert Trace(kerntape("export", "--format", "perfetto").stdout).of("block")


REFUSAL = {"time_ns": START_NS, "text": "no blocks are captured on device 0"}


@pytest.mark.parametrize(
    ("tape", "flags", "advice"),
    [
        ({}, (), "put KERNTAPE_BLOCKS(); at its top"),
        ({}, ("--to", "1s"), "choose more of the run"),
        ({"settings": {"KERNTAPE_BLOCKS": "off"}}, (), "record without KERNTAPE_BLOCKS=off"),
        ({"notes": [REFUSAL]}, (), "what kept the recorder from capturing"),
        ({"notes": [REFUSAL]}, ("--kernel", "plain"), "what kept the recorder from capturing"),
    ],
)
def test_the_advice_fits_why_nothing_was_captured(kerntape, tape, flags, advice):
    kerntape.write(Tape([launch("plain")], **tape))
    assert advice in words(kerntape, *flags)
    assert (REFUSAL["text"] in kerntape("blocks", *flags).stderr) == ("notes" in tape)
