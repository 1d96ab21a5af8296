"""Many threads, and threads that come and go."""

from collections import Counter

from scripts import drive, has_outcome


def test_eight_threads_at_once(tapes):
    script = "init together{:8 stream:1 repeat{:20 launch:a:1000:100 sync:stream } }"
    tapes.record(drive(script), KERNTAPE_TIMING="all")
    rows = tapes.kernels()
    assert list(Counter((row["tid"], row["stream"]) for row in rows).values()) == [2000] * 8
    assert all(map(has_outcome, rows))
    assert sorted(row["launch_id"] for row in rows) == list(range(16000))


def test_threads_that_start_cuda_together_share_one_tape(tapes):
    tapes.record(drive("together{:8 launch:a:0:10 }"))
    assert len(tapes.files()) == 1 and tapes.counts() == {"a": 80}


def test_short_lived_threads_keep_their_identity_and_their_own_stream(tapes):
    script = "init in_turn{:500 stream:-1 launch:a:1000:2 } sync"
    tapes.record(drive(script), KERNTAPE_TIMING="all")
    rows = tapes.kernels()
    assert list(Counter((row["tid"], row["stream"]) for row in rows).values()) == [2] * 500
    assert len({row["stream"] for row in rows}) == 500 and all(map(has_outcome, rows))


def test_every_launch_is_recorded_or_counted_as_lost(tapes):
    script = "init together{:4 stream:1 launch:a:0:100000 } sync"
    tapes.record(drive(script), KERNTAPE_TIMING="off", KERNTAPE_SIM_LAUNCH_TIME=0)
    info = tapes.info()
    assert info["launches"] + info["lost"] == 400000


def test_exit_while_another_thread_launches(tapes):
    tapes.record(drive("init background{ stream:1 launch:a:0:100000000:1000 } sleep:200 end:_exit"))
    assert tapes.info()["closed"] and tapes.counts()["a"] > 0


def test_timing_recovers_after_a_stall_has_used_up_every_gate(tapes):
    script = (
        "together{:9 stream:-1 launch:early:0:4000 sync } "
        "sleep:6000 api:flush launch:late:1000:20:1000000 sync"
    )
    faults = "cuEventElapsedTime:linger=5s@1"
    tapes.record(drive(script), KERNTAPE_TIMING="all", KERNTAPE_SIM_FAULTS=faults)
    assert all(map(has_outcome, tapes.dump("--kernel", "late")))
