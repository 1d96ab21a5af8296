"""Captures of thread blocks. On the simulator, a kernel with "probed" in its name has the probe."""

import pytest
from scripts import MS, US, drive
from support import tapefile
from support.recording import KERNTAPE, run

SMS = 16


def captures(tapes):
    return [each for path in tapes.files() for each in tapefile.read(path).captures]


def record(tapes, script, printed="", **variables):
    done = tapes.record(drive(script), **(variables))
    assert (done.stdout.replace("flushed 1\n", ""), done.stderr) == (printed, "")
    return captures(tapes)


def assert_is_of_a_kernel(capture, ns):
    count, end_ns = capture.site.grid[0], capture.gpu_ns
    for index, block in enumerate(capture.blocks):
        assert block.sm == index % SMS
        assert abs(block.ns - ns * (index + 1) / count) <= 64
        assert abs(block.start_ns + block.ns - end_ns) <= 64


@pytest.mark.parametrize("ending", ["sync", "sync end:_exit", "sync destroy:reset"])
def test_a_single_launch_is_captured(ending, tapes):
    (capture,) = record(tapes, f"grid:40 launch:probed:{400 * US} {ending}")
    assert len(capture.blocks) == 40
    assert_is_of_a_kernel(capture, 400 * US)
    (launch,) = tapes.kernels()
    assert capture.launch_id == launch["launch_id"]
    assert capture.host_start_ns == launch["host_start_ns"]
    assert capture.gpu_start_ns == launch["gpu_start_ns"]


@pytest.mark.parametrize("timing", ["auto", "all"])
def test_a_few_launches_of_each_shape_are_captured(timing, tapes):
    script = "repeat{:11 grid:4 launch:probed:3200:100 grid:5 launch:probed:3200 sync }"
    found = record(tapes, script, KERNTAPE_TIMING=timing)
    of_shape = {4: [], 5: []}
    for row in tapes.kernels():
        of_shape[row["grid_x"]].append(row["launch_id"])
    turns = {4: [], 5: []}
    for each in found:
        turns[len(each.blocks)].append(sorted(of_shape[len(each.blocks)]).index(each.launch_id) + 1)
    assert turns == {4: [1, 2, 10, 100, 1000], 5: [1, 2, 10]}
    assert tapes.counts() == {"probed": 1111}


def test_launches_that_follow_closely_do_not_mix(tapes):
    lengths = [640 * US, 320 * US, 160 * US, 80 * US]
    script = " ".join(f"launch:probed_{i % 2}:{ns}" for i, ns in enumerate(lengths))
    found = record(tapes, f"grid:20 launch:hold:{50 * MS} {script} launch:probed_0:1000:5 sync")
    assert len(found) == len(lengths)
    for capture, ns in zip(found, lengths, strict=True):
        assert_is_of_a_kernel(capture, ns)


def test_a_launch_in_another_stream_neither_mixes_nor_loses_its_turn(tapes):
    script = f"grid:8 stream:1 launch:probed_a:{400 * MS} stream:2 launch:probed_b:{8 * MS}:3 "
    found = record(tapes, script + f"sync sleep:1200 api:flush launch:probed_b:{8 * MS} sync")
    assert {each.site.name for each in found} == {"probed_a", "probed_b"}
    for each in found:
        assert_is_of_a_kernel(each, 400 * MS if each.site.name == "probed_a" else 8 * MS)


def test_threads_that_launch_together_do_not_mix(tapes):
    body = " ".join(f"launch:probed_{ns}:{ns * 320}" for ns in range(1, 9))
    script = f"init together{{:4 grid:10 stream:1 repeat{{:40 {body} sync:stream sleep:20 }} }}"
    found = record(tapes, script)
    assert found and sum(tapes.counts().values()) == 4 * 40 * 8
    for each in found:
        assert_is_of_a_kernel(each, int(each.site.name.split("_")[1]) * 320)


@pytest.mark.parametrize(("size", "most"), [("1G", 65536), ("128K", 1024)])
def test_a_large_grid_is_captured_in_part(size, most, tapes):
    script = f"grid:100000 launch:probed:{32 * MS}:2 sync"
    found = record(tapes, script, KERNTAPE_MAX_SIZE=size)
    assert [len(each.blocks) for each in found] == [most] * 2
    assert_is_of_a_kernel(found[1], 32 * MS)


def test_a_burst_beyond_the_memory_takes_its_turns_later(tapes):
    burst = " ".join(f"launch:probed_{i}:{1 * MS}" for i in range(5))
    script = f"grid:60000 launch:hold:{100 * MS} repeat{{:3 {burst} sync sleep:1200 api:flush }}"
    assert {each.site.name for each in record(tapes, script)} == {f"probed_{i}" for i in range(5)}


def test_a_kernel_that_only_shares_a_module_with_the_probe_is_soon_left_alone(tapes, truth):
    script = "launch:probed sync launch:plain:1000 sync sleep:1200 launch:plain:1000:200 sync"
    tapes.record(drive(script), **truth.variables)
    assert [each.site.name for each in captures(tapes)] == ["probed"]
    assert [each.name for each in truth.kernels()].count("kerntape_arm") == 2


@pytest.mark.parametrize(
    ("name", "variables"),
    [("plain", {}), ("probed", {"KERNTAPE_BLOCKS": "off"}), ("ncclDevKernel_probed", {})],
)
def test_nothing_is_launched_for_others(name, variables, tapes, truth):
    tapes.record(drive(f"launch:{name}:1000:3 sync"), **variables, **truth.variables)
    assert not {"kerntape_arm", "kerntape_collect"} & {each.name for each in truth.kernels()}
    assert not captures(tapes) and tapes.counts() == {name: 3}


def test_a_graph_gets_no_nodes_of_ours(tapes):
    script = "stream:1 capture launch:probed:1000:2 instantiate replay:3 launch:probed:3200 sync"
    (capture,) = record(tapes, script, printed="2 nodes\n")
    assert capture.gpu_ns == 3200


@pytest.mark.parametrize("what", ["module", "reset", "context"])
def test_a_kernel_that_is_loaded_anew_is_captured_in_its_new_place(what, tapes):
    start = "context" if what == "context" else "init"
    script = f"{start} launch:probed:6400 sync destroy:{what} launch:probed:3200 sync"
    assert [each.gpu_ns for each in record(tapes, script)] == [6400, 3200]


def test_a_launch_that_fails_or_faults_leaves_no_capture(tapes):
    script = "grid:0 launch:probed grid:1 launch:probed_trap sync launch:probed:0:3"
    assert record(tapes, script, printed=run(drive(script)).stdout) == []


def test_a_launch_that_outlasts_the_job_does_not_hold_it(tapes):
    assert record(tapes, f"launch:probed:{600_000 * MS} end:_exit") == []
    assert tapes.counts() == {"probed": 1}


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"KERNTAPE_TIMING": "off"}, "KERNTAPE_TIMING=off"),
        ({"CUDA_DEVICE_MAX_CONNECTIONS": 1}, "overlap of streams"),
        ({"CUDA_LAUNCH_BLOCKING": 1}, "no kernels of its own"),
        ({"KERNTAPE_SIM_FAULTS": "cuMemAlloc:fail=2"}, "no memory"),
        ({"KERNTAPE_SIM_FAULTS": "cuMemHostAlloc:fail=2@2+"}, "no memory"),
        ({"KERNTAPE_SIM_FAULTS": "cuModuleLoadData:fail=218@3+"}, "could not be loaded"),
    ],
)
def test_the_tape_says_why_nothing_was_captured(variables, words, tapes):
    assert record(tapes, "launch:probed:1000:20 sync", **variables) == []
    assert words in run([KERNTAPE, "blocks", tapes.folder]).stderr
    assert tapes.counts() == {"probed": 20}
