"""An export is whole or absent, and costs no other file."""

import os
import resource
import signal
import subprocess

import pytest
from command.driver import launch, wait_until

NAMES = ["a.json", "a.json.gz", "a.sqlite", "a.folded"]


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def many_kernels(kerntape):
    return kerntape.write([launch(f"k{i}", at_ns=i * 9000) for i in range(3000)])


@pytest.mark.parametrize("words", ["", "-o a.txt", "-o a.gz", "-o -"])
def test_it_asks_for_a_format_that_it_cannot_tell(kerntape, tmp_path, words):
    many_kernels(kerntape)
    assert "needs --format" in kerntape("export", *words.split(), status=2).stderr
    assert listing(tmp_path) == ["kerntape-out"]


@pytest.mark.parametrize("words", ["", "-o a.db.gz", "-o /dev/null"])
def test_sqlite_needs_a_plain_file(kerntape, tmp_path, words):
    many_kernels(kerntape)
    result = kerntape("export", "--format", "sqlite", *words.split(), status=2)
    assert "plain file" in result.stderr and listing(tmp_path) == ["kerntape-out"]


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_an_input_is_never_overwritten(kerntape, tmp_path, link):
    tape = kerntape.write([launch()], "tape.json")
    before, name = tape.read_bytes(), "other.json" if link else "./tape.json"
    if link:
        link(tape, tmp_path / name)
    assert "one of the inputs" in kerntape("export", tape, "-o", name, status=2).stderr
    assert tape.read_bytes() == before


def test_nor_is_a_tape_that_was_meant_as_one(kerntape):
    tape = kerntape.write([launch()], "b.ktape")
    before = tape.read_bytes()
    kerntape("export", "--format", "folded", "-o", tape, many_kernels(kerntape), status=2)
    assert tape.read_bytes() == before


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("trouble", ["foreign", "missing", "no room"])
def test_a_failure_leaves_the_old_file(kerntape, tmp_path, name, trouble):
    many_kernels(kerntape)
    (tmp_path / name).write_text("old")
    words, options = ["kerntape-out"], {}
    if trouble == "foreign":
        kerntape.write(b"\0not a tape" * 20, "kerntape-out/z.ktape")
    elif trouble == "missing":
        words.append("absent")
    else:
        options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
    result = kerntape("export", *words, "-o", name, status=2, **options)
    assert trouble != "no room" or f"cannot write to {name}" in result.stderr
    assert (tmp_path / name).read_text() == "old" and listing(tmp_path) == [name, "kerntape-out"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_old_file(kerntape, tmp_path, ending):
    (tmp_path / "a.json").write_text("old")
    options = {
        "stdin": subprocess.PIPE,
        "preexec_fn": lambda: signal.signal(ending, signal.SIG_DFL),
    }
    with kerntape.start("export", "/dev/stdin", "-o", "a.json", **options) as process:
        wait_until(lambda: len(listing(tmp_path)) == 2)
        process.send_signal(ending)
    assert process.returncode == -ending
    assert listing(tmp_path) == ["a.json"] and (tmp_path / "a.json").read_text() == "old"


@pytest.mark.parametrize("name", NAMES)
def test_a_replaced_file_keeps_its_mode_and_its_links(kerntape, tmp_path, name):
    many_kernels(kerntape)
    target = tmp_path / "target"
    target.write_text("old")
    target.chmod(0o640)
    (tmp_path / name).symlink_to(target)
    kerntape("export", "-o", name)
    assert (tmp_path / name).is_symlink() and target.stat().st_size > 9000
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("name", ["absent/a.json", "kerntape-out", "/dev/full"])
def test_a_bad_place_is_named(kerntape, name):
    many_kernels(kerntape)
    result = kerntape("export", "--format", "perfetto", "-o", name, status=2)
    assert f"cannot write to {name}: " in result.stderr


def test_a_huge_timeline_says_how_to_narrow_it(kerntape):
    kerntape.write([launch("k" * 60_000, at_ns=i * 9000) for i in range(8500)])
    words = ["export", "--format", "perfetto", "-o", "/dev/null"]
    assert kerntape(*words).stderr.count("narrow it with --step") == 1
    assert not kerntape(*words, "--to", "1ms").stderr


@pytest.mark.parametrize("output", ["a.json", "a.parquet"])
def test_a_signal_just_as_the_draft_is_made_leaves_none(kerntape, tmp_path, library, output):
    source = """#define _GNU_SOURCE
    #include <signal.h>
    #include <stdlib.h>
    #include <sys/stat.h>
    int mkostemp(char *name, int flags) { int fd = mkstemp(name); raise(SIGTERM); return fd; }
    char *mkdtemp(char *name) { mkdir(name, 0700); raise(SIGTERM); return name; }"""
    hasty = tmp_path / "hasty.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", hasty, "-xc", "-"], input=source.encode(), check=True
    )
    kerntape.write([launch()])
    order = kerntape.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    env = {"LD_PRELOAD": str(hasty), "KERNTAPE_DUCKDB": library, "ASAN_OPTIONS": order}
    kerntape("export", "-o", output, env=env, status=-signal.SIGTERM)
    assert list(tmp_path.rglob(".kerntape-*")) == []
