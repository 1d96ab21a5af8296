"""Hosts share a folder of Parquet: nothing in it is partial, lost or there twice."""

import os
import resource
import shutil
import signal
import subprocess

import pytest
from command.driver import PATIENCE_S, launch, wait_until
from command.engines import in_duckdb
from command.test_export_parquet import LONG_TAPE
from support.tapefile import START_NS, Tape, encode, encode_frame, split

TABLES = 13
WORDS = ["export", "--format", "parquet", "-o", "tables"]


def job(launches=10, **fields):
    return Tape([launch(f"k{i}", at_ns=i * 9000) for i in range(launches)], **fields)


def contents(kerntape):
    """Every file, and every hidden folder."""
    paths = (kerntape.folder / "tables").rglob("*")
    return {
        path: path.is_file() and path.read_bytes()
        for path in paths
        if path.is_file() or path.name.startswith(".")
    }


def launches(kerntape):
    ask = in_duckdb(kerntape.folder)
    (rows,), (totals,) = (
        ask("SELECT count(*) n FROM launches"),
        ask("SELECT sum(launches) n FROM kernels"),
    )
    assert rows == totals
    return rows["n"]


def test_the_layout_and_the_modes(kerntape, export):
    kerntape.write(job(rank=3))
    kerntape("export", "-o", "deep/er.parquet", umask=0o002)
    path = kerntape.folder / f"deep/er.parquet/launches/host=node1/rank=3/100-{START_NS}.parquet"
    assert path.stat().st_mode & 0o777 == 0o664 and path.parent.stat().st_mode & 0o777 == 0o775
    assert len(os.listdir(path.parents[3])) == TABLES


def test_hosts_export_at_once(kerntape, export):
    """Containers repeat pids and file names, restarts repeat ranks, and the last two overlap."""
    for host in range(4):
        for attempt in range(2):
            tape = job(host=f"node{host}", rank=host, start_ns=START_NS - attempt)
            kerntape.write(tape, f"{host}/{attempt}.ktape")
    for process in [kerntape.start(*WORDS, host) for host in "01233"]:
        assert process.communicate(timeout=PATIENCE_S) == (b"", b"") and process.returncode == 0
    assert launches(kerntape) == 80 and len(contents(kerntape)) == 8 * TABLES


def test_a_second_run_replaces_its_own_files_only(kerntape, export):
    export(kerntape.write(job(7, rank=0), "a.ktape"), kerntape.write(job(rank=1), "b.ktape"))
    before = contents(kerntape)
    export(kerntape.write(job(25, rank=1), "moved/and grown.ktape"))
    after = contents(kerntape)
    assert launches(kerntape) == 32 and set(after) == set(before)
    assert all(after[path] == before[path] for path in before if "rank=0" in path.parts)


def test_a_copy_of_a_tape_is_left_out(kerntape, export):
    shutil.copy(kerntape.write(job()), kerntape.folder / "kerntape-out/b.ktape")
    assert "b.ktape is left out: it is of the same process as" in export().stderr
    assert launches(kerntape) == 10


def test_a_piped_copy_does_not_replace_its_tape(kerntape, export):
    done = export(kerntape.write(job()), "/dev/stdin", feed=encode(job(4)))
    assert "/dev/stdin is left out: it is of the same process as" in done.stderr
    assert launches(kerntape) == 10


def test_segments_and_their_whole_tape_are_never_both_there(kerntape, export):
    segments = sorted(LONG_TAPE.glob("*.seg*"))[:2]
    export(*segments)
    assert launches(kerntape) == kerntape.summary("stats", *segments)["launches"]
    export(LONG_TAPE)
    whole = contents(kerntape)
    assert len(whole) == TABLES
    assert "its whole tape is already there" in export(segments[0]).stderr
    assert contents(kerntape) == whole


def test_a_pipe_is_the_same_tape(kerntape, export):
    export(kerntape.write(job()))
    export("/dev/stdin", feed=encode(job(12)))
    assert launches(kerntape) == 12


def test_a_bad_tape_keeps_its_old_files_and_holds_up_no_other(kerntape, export):
    export(kerntape.write(job(3, rank=0)))
    first, second = split(job(20, rank=0), 10)
    kerntape.write(encode_frame(first) + encode_frame(second, version=99))
    kerntape.write(b"\0not a tape" * 20, "kerntape-out/b.ktape")
    kerntape.write(job(100, rank=1), "kerntape-out/c.ktape")
    said = export("kerntape-out", "absent", status=2).stderr
    assert "a.ktape was not exported" in said and "b.ktape" in said and "absent" in said
    assert launches(kerntape) == 103 and len(contents(kerntape)) == 2 * TABLES


@pytest.mark.parametrize("thread", ["short", "long" * 15_000], ids=["at the end", "midway"])
def test_no_room_leaves_the_old_files(kerntape, export, thread):
    export(kerntape.write(job()))
    before = contents(kerntape)
    kerntape.write([launch(f"k{i}", thread_name=f"{i % 200}{thread}") for i in range(3000)])
    kerntape.write(job(rank=1), "kerntape-out/b.ktape")
    said = export(
        status=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    ).stderr
    assert said.count("cannot write to tables: ") == 1 and "File too large" in said
    assert contents(kerntape) == before


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_old_files(kerntape, export, ending):
    export(kerntape.write(job()))
    before = contents(kerntape)
    options = {
        "stdin": subprocess.PIPE,
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }
    with kerntape.start(*WORDS, "/dev/stdin", **options) as process:
        process.stdin.write(encode(job(20_000, closed=False), 100))
        process.stdin.flush()
        wait_until(lambda: any((kerntape.folder / "tables").glob(".*/launches")))
        process.send_signal(ending)
    assert process.returncode == -ending and launches(kerntape) == 10
    assert ending == signal.SIGKILL or contents(kerntape) == before


@pytest.mark.parametrize("words", ["", "-o -", "-o s3://bucket/run"])
def test_it_needs_a_folder(kerntape, export, words):
    kerntape.write(job())
    said = kerntape("export", "--format", "parquet", *words.split(), status=2).stderr
    assert "needs a folder" in said and os.listdir(kerntape.folder) == ["kerntape-out"]


@pytest.mark.parametrize("file", ["tables", "tables/steps"])
def test_a_file_in_the_way_is_named_and_kept(kerntape, export, file):
    kerntape.write(job())
    path = kerntape.write(b"mine", file)
    assert f"cannot write to {file}" in export(status=2).stderr
    assert path.read_bytes() == b"mine" and not list(kerntape.folder.rglob("*.parquet"))


@pytest.mark.parametrize(
    ("library", "cause"), [("/absent/libduckdb.so", "No such file"), ("libm.so.6", "duckdb_")]
)
def test_without_duckdb_it_says_what_to_do(kerntape, library, cause):
    kerntape.write(job())
    kerntape.env["KERNTAPE_DUCKDB"] = library
    said = kerntape(*WORDS, status=2).stderr
    assert "needs DuckDB's C library" in said and cause in said and "conda install" in said
    assert os.listdir(kerntape.folder) == ["kerntape-out"]
    assert kerntape.summary("stats")["launches"] == 10


@pytest.mark.parametrize(("variable", "folder"), [("CONDA_PREFIX", ""), ("LD_LIBRARY_PATH", "lib")])
def test_the_library_is_found_and_makes_no_folder_for_extensions(
    kerntape, library, variable, folder
):
    kerntape.write(job())
    home = kerntape.folder / "home"
    home.mkdir()
    (home / "lib").symlink_to(os.path.dirname(library))
    env = {"HOME": str(home), "CONDA_PREFIX": "", variable: str(home / folder)}
    kerntape(*WORDS, env=env)
    assert launches(kerntape) == 10 and os.listdir(home) == ["lib"]
