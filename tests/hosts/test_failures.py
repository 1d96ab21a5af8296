"""When recording fails, the job goes on, and is told once."""

import pytest
from matrix import check_all_are_counted
from scripts import drive, has_outcome

BUSY = "repeat{:4 launch:a:1000:3000 sync ballast:2000 sleep:550 }"


def only_line(done):
    assert done.stdout == ""
    (line,) = done.stderr.splitlines()
    assert line.startswith("kerntape: ")
    return line


def test_a_folder_that_cannot_be_made(tapes, tmp_path):
    (tmp_path / "file").touch()
    line = only_line(tapes.record(drive(BUSY), KERNTAPE_DIR=tmp_path / "file/out"))
    assert str(tmp_path / "file/out") in line and "Not a directory" in line


def test_a_disk_that_fills_leaves_whole_frames(tapes):
    limited = ["sh", "-c", 'ulimit -f 4; exec "$@"', "sh"]
    done = tapes.record([*limited, *drive(BUSY)])
    lines = done.stderr.splitlines()
    assert str(tapes.files()[0]) in lines[0] and "File too large" in lines[0]
    assert done.stdout == "" and len(lines) <= 2 and tapes.info()["damaged_parts"] == 0
    check_all_are_counted(tapes, lines, 12000)


def test_the_size_cap_holds_and_what_is_past_it_is_counted(tapes):
    job = drive("repeat{:4 launch:a:1000:9000 sync ballast:9000 sleep:550 }")
    line = only_line(tapes.record(job, KERNTAPE_MAX_SIZE="24K"))
    info = tapes.info()
    assert "KERNTAPE_MAX_SIZE" in line and info["bytes"] <= 24 * 1024
    assert info["lost"] > 0 and info["launches"] + info["lost"] == 36000
    assert info["closed"] and info["damaged_parts"] == 0


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("KERNTAPE_TIMING", "some\ntimes"),
        ("KERNTAPE_BUDGET", "0.4"),
        ("KERNTAPE_BUDGET", "-1%"),
        ("KERNTAPE_BUDGET", "250%"),
        ("KERNTAPE_MAX_SIZE", "lots"),
        ("KERNTAPE_MAX_SIZE", "12"),
        ("KERNTAPE_STALL", "120"),
        ("KERNTAPE_PROGRESS", "some"),
        ("KERNTAPE_BLOCKS", "some"),
        ("KERNTAPE_DISABLE", "maybe"),
        ("KERNTAPE_RUN_ID", "../up"),
    ],
)
def test_a_bad_variable_gives_the_default(name, value, tapes):
    assert name in only_line(tapes.record(drive("launch:a:1000 sync"), **{name: value}))
    assert has_outcome(tapes.kernels()[0])


@pytest.mark.parametrize(
    ("name", "value"),
    [("KERNTAPE_TIMING", "ALL"), ("KERNTAPE_BUDGET", ".5 %"), ("KERNTAPE_MAX_SIZE", "1.5GiB")],
)
def test_a_good_variable_is_on_the_tape(name, value, tapes):
    assert tapes.record(drive("launch:a"), **{name: value}).stderr == ""
    assert {"name": name, "value": value} in tapes.info()["settings"]


def test_a_driver_older_than_cuda_12(tapes):
    done = tapes.record(drive("launch:a:0:3"), KERNTAPE_SIM_DRIVER_VERSION=11080)
    assert "CUDA 12" in only_line(done) and not tapes.folder.exists()
