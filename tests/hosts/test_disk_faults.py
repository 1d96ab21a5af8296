"""The disk fails, or the process is killed, at each step of the writer's work."""

import errno
import random
import signal
import subprocess
import time

import pytest
from matrix import (
    EVERYTHING_ON,
    ROTATING,
    ROUND_LAUNCHES,
    ROUNDS,
    accounted,
    check_all_are_counted,
    record_unharmed,
    survey,
    try_all,
)
from scripts import HOSTS, SIMULATOR, drive
from support.recording import LIBRARY, Tapes, environment, preload

ODD_DISK = {"LD_PRELOAD": preload(LIBRARY, HOSTS / "libodd_disk.so")}
CAP = int(ROTATING.variables["KERNTAPE_MAX_SIZE"])
# The first segments, and then a few turns of summarising one and beginning another.
STEPS = [*range(1, 9), *range(58, 72)]
FOR_GOOD = 10**9


def size(tapes):
    return sum(path.stat().st_size for path in tapes.folder.iterdir())


@pytest.mark.parametrize(
    ("error", "count"), [("ENOSPC", 1), ("EIO", 3), ("ENOSPC", FOR_GOOD), ("EROFS", FOR_GOOD)]
)
def test_what_a_failing_disk_costs_is_counted(error, count):
    def trial(step, folder):
        fault = f"{step}:{count}:{getattr(errno, error)}"
        tapes, lines = record_unharmed(ROTATING, folder, ODD_DISK_FAIL=fault, **ODD_DISK)
        assert 1 <= len(lines) <= 3 and str(tapes.folder) in lines[0], lines
        if not tapes.files():
            assert step == 1 and "cannot create" in lines[0]
            return
        check_all_are_counted(tapes, lines, ROUNDS * ROUND_LAUNCHES)
        assert size(tapes) <= CAP and (count > 1 or not survey(tapes)["open_tapes"])

    try_all(trial, STEPS)


def test_a_flush_that_fails_says_so(tapes):
    fault = f"2:{FOR_GOOD}:{errno.ENOSPC}"
    done = tapes.record(drive("launch:a api:flush"), ODD_DISK_FAIL=fault, **ODD_DISK)
    assert done.stdout == "flushed 0\n"


def test_a_disk_that_has_room_again_gets_the_count_before_the_end(tapes):
    script = "launch:a:0:50 api:flush sleep:6000 end:kill"
    fault = f"2:2:{errno.ENOSPC}"
    tapes.record(drive(script), status=-signal.SIGKILL, ODD_DISK_FAIL=fault, **ODD_DISK)
    found = survey(tapes)
    assert accounted(found) == 50 and any("only counted" in note for note in found["notes"])


def check_killed(tapes, printed):
    """All that a flush had confirmed is there, and nothing twice."""
    flushed = printed.count("flushed 1")
    found = survey(tapes)
    ended = printed.count("flushed")
    assert flushed * ROUND_LAUNCHES <= accounted(found) <= (ended + 1) * ROUND_LAUNCHES
    assert not found["damaged_launches"] and found["damaged_parts"] <= 1 and size(tapes) <= CAP
    assert found["open_tapes"] == 1
    for command in "stats", "report", "dump":
        tapes.read(command, form="json")


def test_a_kill_in_each_step_of_the_writer():
    def trial(step, folder):
        tapes = Tapes(folder / "tapes")
        variables = SIMULATOR | ROTATING.variables | ODD_DISK | {"ODD_DISK_KILL": step}
        check_killed(
            tapes, tapes.record(ROTATING.command, status=-signal.SIGKILL, **variables).stdout
        )

    try_all(trial, STEPS[2:])  # the first two make the file and its first frame


def test_a_kill_at_a_random_moment():
    quarter = ROUND_LAUNCHES // 4
    script = (
        f"stream:1 capture launch:b:1000:3 instantiate repeat{{:{10**9} replay:{2 * quarter} "
        f"together{{:2 stream:-1 launch:probed:1000:{quarter} }} ballast:4000 sync api:flush }}"
    )

    def trial(delay_s, folder):
        tapes = Tapes(folder / "tapes")
        variables = SIMULATOR | ROTATING.variables | EVERYTHING_ON | tapes.variables
        with subprocess.Popen(
            drive(script), env=environment(**variables), stdout=subprocess.PIPE, text=True
        ) as job:
            printed = job.stdout.readline() + job.stdout.readline()
            time.sleep(delay_s)
            job.kill()
            printed += job.stdout.read()
        assert job.returncode == -signal.SIGKILL and "cu" not in printed
        check_killed(tapes, printed)

    lots = random.Random(1)
    try_all(trial, [lots.uniform(0, 1.2) for _ in range(24)])
