"""Contexts that end with brackets pending. The simulator aborts if we touch a dead handle."""

import pytest
from scripts import drive, has_outcome
from support.recording import run


@pytest.mark.parametrize(
    ("begin", "end"),
    [("init", "reset"), ("init", "release"), ("context", "context"), ("green", "green")],
)
def test_finished_launches_survive_their_context(begin, end, tapes):
    script = f"repeat{{:5 {begin} launch:a:1000:20 sync:stream destroy:{end} }} launch:b sync"
    assert tapes.record(drive(script), KERNTAPE_TIMING="all").stdout == ""
    assert tapes.counts() == {"a": 100, "b": 1}
    assert all(map(has_outcome, tapes.kernels()))


def test_a_running_launch_gets_a_moment_to_finish_before_a_reset(tapes):
    tapes.record(drive("launch:a:50000000 destroy:reset"))
    assert has_outcome(tapes.kernels()[0])


def test_a_launch_that_outlasts_the_wait_is_marked(tapes):
    tapes.record(drive("launch:a:3000000000 destroy:reset launch:b sync"))
    rows = {row["name"]: row for row in tapes.kernels()}
    assert rows["a"]["timing"] == "context_gone" and has_outcome(rows["b"])


def test_a_release_that_is_not_the_last_loses_nothing(tapes):
    tapes.record(drive("launch:a:200000000 repeat{:50 borrow launch:a:1000 } sync"))
    assert [has_outcome(row) for row in tapes.kernels()] == [True] * 51


def test_one_thread_on_many_devices(tapes):
    script = "repeat{:30 " + " ".join(f"device:{d} launch:on{d}:1000" for d in range(4)) + " }"
    tapes.record(drive(script), KERNTAPE_SIM_DEVICES=4, KERNTAPE_TIMING="all")
    rows = tapes.kernels()
    assert len(rows) == 120 and all(map(has_outcome, rows))
    assert all(row["name"] == f"on{row['device']}" for row in rows)


def test_more_contexts_in_turn_than_a_thread_has_shelves(tapes):
    script = "repeat{:100 context launch:a:1000 sync destroy:context }"
    tapes.record(drive(script), KERNTAPE_TIMING="all")
    assert [has_outcome(row) for row in tapes.kernels()] == [True] * 100


def test_a_sticky_error_reaches_the_job_as_without_us(tapes):
    command = drive("launch:a:1000 sync sleep:200 launch:trap sync launch:b sync")
    assert tapes.record(command).stdout == run(command).stdout
    first, trap, after = tapes.kernels()
    assert has_outcome(first) and trap["name"] == "trap" and not has_outcome(trap)
    assert after["result"] == 719


def test_a_reset_spares_other_contexts_of_the_device(tapes):
    tapes.record(drive("context launch:a:1500000000 reset sync"))
    assert has_outcome(tapes.kernels()[0])


def test_a_context_ends_while_the_resolver_is_stuck_in_it(tapes):
    script = "context launch:a:1000:5 sync destroy:context sleep:1500"
    tapes.record(drive(script), KERNTAPE_SIM_FAULTS="cuEventElapsedTime:linger=3s@3")
    assert tapes.counts() == {"a": 5}
