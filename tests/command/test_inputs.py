"""Which files are read, and what happens to those that cannot be."""

import gzip
import os
import random
from pathlib import Path

import pytest
import zstandard
from command.driver import launch
from support.tapefile import Tape, encode, encode_frame, split

TAPES = Path(__file__).parents[1] / "tapes"
COMMANDS = ["dump", "stats", "info"]
GOOD = encode(Tape([launch()]))
BAD = {
    "text": (b"name,launches\n" * 100, "not a"),
    "random": (random.Random(9).randbytes(100_000), "not a"),
    "zstd": (zstandard.compress(b"something else" * 100), "not a"),
    "newer": (encode_frame(split(Tape())[0], version=2), "version 2"),
    "empty": (b"", "no intact frame"),
    "cut": (GOOD[:-1], "no intact frame"),
}


def paths(kerntape, *words, **options):
    return [row["path"] for row in kerntape.rows("info", *words, **options)]


def test_folders_are_searched_in_order_and_no_file_is_read_twice(kerntape):
    for name in (
        "t/rank10.ktape",
        "t/rank2.ktape",
        "t/deep/er/a.ktape",
        "t/notes.txt",
        "u/b.ktape",
    ):
        kerntape.write(GOOD, name)
    (kerntape.folder / "t/same.ktape").symlink_to("rank2.ktape")
    (kerntape.folder / "t/deep/loop").symlink_to("..")
    (kerntape.folder / "t/u").symlink_to("../u")
    os.mkfifo(kerntape.folder / "t/pipe.ktape")
    assert paths(kerntape, "t/", "t/rank2.ktape", "./t", "t/notes.txt") == [
        "t/deep/er/a.ktape",
        "t/rank2.ktape",
        "t/rank10.ktape",
        "t/u/b.ktape",
        "t/notes.txt",
    ]


@pytest.mark.parametrize("longest", "abc")
def test_of_copies_of_a_tape_the_one_that_ends_last_counts(kerntape, longest):
    whole = (TAPES / "report/healthy.ktape").read_bytes()
    for name in "abc":
        kerntape.write(whole if name == longest else whole[:30_000], f"t/{name}.ktape")
    for command in ("stats", "report", "steps", "launches"):
        assert kerntape.json(command, "t") == kerntape.json(command, f"t/{longest}.ktape")
    warnings = kerntape("stats", "t").stderr
    assert [name for name in "abc" if f"t/{name}.ktape is left out" not in warnings] == [longest]
    assert len(paths(kerntape, "t")) == 3


@pytest.mark.parametrize("words", ["report t", "diff t t"])
def test_a_page_leaves_a_copy_out_too(kerntape, words):
    whole = (TAPES / "report/healthy.ktape").read_bytes()
    kerntape.write(whole, "t/a.ktape")
    alone = kerntape(*words.split(), "--format", "html").stdout
    kerntape.write(whole, "t/b.ktape")
    done = kerntape(*words.split(), "--format", "html")
    assert done.stdout.splitlines() == alone.splitlines()
    assert done.stderr.count("t/b.ktape is left out") == words.split().count("t")


def test_renamed_segments_are_no_copies_of_each_other(kerntape):
    segments = sorted((TAPES.parent / "golden/format1_long").glob("*.seg*"))[:3]
    for number, segment in enumerate(segments):
        kerntape.write(segment.read_bytes(), f"t/{number}.ktape")
    launches = sum(kerntape.summary("stats", segment)["launches"] for segment in segments)
    assert kerntape.summary("stats", "t")["launches"] == launches > 0


def test_the_default_folder(kerntape):
    kerntape.write(GOOD, "kerntape-out/a.ktape")
    kerntape.write(GOOD, "elsewhere/b.ktape")
    assert paths(kerntape) == paths(kerntape, env={"KERNTAPE_DIR": ""}) == ["kerntape-out/a.ktape"]
    assert paths(kerntape, env={"KERNTAPE_DIR": "elsewhere"}) == ["elsewhere/b.ktape"]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("kind", BAD)
def test_a_bad_file_is_named_with_its_cause(kerntape, command, kind):
    data, cause = BAD[kind]
    kerntape.write(data, "bad.ktape")
    result = kerntape(command, "bad.ktape", "--format", "json", status=2)
    assert result.stdout == ""
    error = result.stderr.splitlines()[-1]
    assert error.startswith("kerntape: error: bad.ktape") and cause in error


@pytest.mark.parametrize("command", COMMANDS)
def test_nothing_to_read(kerntape, command):
    assert "kerntape-out: No such file" in kerntape(command, status=2).stderr
    kerntape.write(b"", "folder/notes.txt")
    assert "folder: this folder holds no tapes" in kerntape(command, "folder", status=2).stderr


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("bad", ["missing", "text", "newer"])
def test_good_inputs_are_still_answered(kerntape, command, bad):
    kerntape.write(GOOD, "good.ktape")
    if bad in BAD:
        kerntape.write(BAD[bad][0], bad)
    assert kerntape.json(command, bad, "good.ktape", status=2) == kerntape.json(
        command, "good.ktape"
    )


def test_a_tape_that_has_only_just_begun_does_not_fail_its_peers(kerntape):
    kerntape.write(GOOD, "kerntape-out/a.ktape")
    kerntape.write(b"", "kerntape-out/b.ktape")
    assert "warning: kerntape-out/b.ktape: no intact frame" in kerntape("stats").stderr


@pytest.mark.parametrize("ending", ["gz", "zip", "xz"])
def test_a_packed_tape_is_refused_though_its_frames_show_through(kerntape, ending):
    starts = {"zip": b"PK\3\4" + bytes(26), "xz": b"\xfd7zXZ" + bytes(19)}
    packed = gzip.compress(GOOD, compresslevel=0) if ending == "gz" else starts[ending] + GOOD
    assert GOOD in packed
    kerntape.write(packed, f"a.ktape.{ending}")
    refusal = kerntape("stats", f"a.ktape.{ending}", status=2)
    assert refusal.stdout == "" and f"a.ktape.{ending}: " in refusal.stderr
    assert "unpack" in refusal.stderr


def test_the_next_command_does_not_take_a_path_for_a_flag(kerntape):
    kerntape.write([launch()], "-out/a.ktape")
    assert "Next: kerntape stats ./-out " in kerntape("stats", "--", "-out").stdout
