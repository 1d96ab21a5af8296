"""What must hold of kerntape however it was installed."""

import json
import os
import re
import shlex
from pathlib import Path

from support.recording import BUILD, run

ROOT = Path(__file__).resolve().parents[2]
USER = ROOT / "tests/install/user"
EXAMPLE_LAUNCHES = 3900


def check_tapes(kerntape, tapes):
    """`kerntape` is the words that run the command, and `tapes` hold the simulator's example."""
    rows = json.loads(run([*kerntape, "stats", tapes, "--format", "json"]).stdout)["rows"]
    assert sum(row["launches"] for row in rows) == EXAMPLE_LAUNCHES
    assert rows[0]["name"] == "matmul_backward" and rows[0]["timed"] > 0
    assert "Wall time" in run([*kerntape, "report", tapes]).stdout


def check_records(folder, home, tmp_path):
    """The kerntape that PATH finds in `folder` records a job, with the library under `home`."""
    tapes = tmp_path / "tapes"
    variables = {"PATH": f"{folder}:/usr/bin:/bin", "LD_LIBRARY_PATH": BUILD / "sim"}
    maps = run(["kerntape", "run", "cat", "/proc/self/maps"], cwd=tmp_path, **variables).stdout
    (library,) = set(re.findall(r"/.*/libkerntape\.so", maps))
    assert Path(library).is_relative_to(home.resolve())
    job = ["kerntape", "run", "-o", tapes, BUILD / "sim/example"]
    assert f"{EXAMPLE_LAUNCHES:,} launches" in run(job, cwd=tmp_path, **variables).stderr
    check_tapes([folder / "kerntape"], tapes)
    return tapes


def check_doctor(prefix, tmp_path):
    (library,) = prefix.resolve().rglob("libkerntape.so")
    doctor = [prefix / "bin/kerntape", "doctor", "--format", "json"]
    assert f"{library}" in run(doctor, cwd=tmp_path, LD_LIBRARY_PATH=BUILD / "sim").stdout


def check_programs(folder, preload, tmp_path, **variables):
    """`folder` holds a user's two programs, and `preload` is the path given for the recorder."""
    tapes = tmp_path / "preloaded"
    run(
        [BUILD / "sim/example"],
        LD_LIBRARY_PATH=BUILD / "sim",
        LD_PRELOAD=preload,
        KERNTAPE_DIR=tapes,
    )
    counted = run([folder / "count_records", *tapes.glob("*.ktape")], **variables).stdout
    assert int(counted.split()[0]) == EXAMPLE_LAUNCHES
    assert run([folder / "flush"], **variables).stdout == "0\n"


def check_find_package(prefix, tmp_path):
    folder = tmp_path / "by-cmake"
    run(["cmake", "-S", USER, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}"])
    run(["cmake", "--build", folder])
    preload = Path((folder / "preload").read_text())
    assert preload.is_relative_to(prefix)
    check_programs(folder, preload, folder)


def check_pkg_config(prefix, tmp_path):
    (description,) = prefix.glob("**/pkgconfig/kerntape.pc")

    def ask(*question):
        answer = run(["pkg-config", *question, "kerntape"], PKG_CONFIG_LIBDIR=description.parent)
        return shlex.split(answer.stdout)

    folder = tmp_path / "by-pkg-config"
    folder.mkdir()
    for source in (ROOT / "tests/hosts/count_records.c", USER / "flush.c"):
        run(["cc", source, "-o", folder / source.stem, *ask("--cflags", "--libs")])
    (preload,), (libraries,) = ask("--variable=preload"), ask("--variable=libdir")
    assert Path(os.path.normpath(preload)).is_relative_to(prefix)
    check_programs(folder, preload, folder, LD_LIBRARY_PATH=libraries)


def binaries(prefix):
    files = (path for path in prefix.rglob("*") if path.is_file() and not path.is_symlink())
    return [path for path in files if path.read_bytes().startswith(b"\x7fELF")]


def oldest_glibc(files):
    """By each symbol's own version, where the product asks the files' lists of needs."""
    symbols = run(["readelf", "--wide", "--dyn-syms", *files]).stdout
    return f"2.{max(map(int, re.findall(r'UND .*@GLIBC_2.([0-9]+)', symbols)))}"


def check_notices(prefix, holders):
    """Each library that `holders` names has its entry, and a text with that word."""
    documents = prefix / "share/doc/kerntape"
    notice = (documents / "copyright").read_text()
    assert notice.startswith((ROOT / "LICENSE").read_text())
    assert set(re.findall(r"notices  licences/(\w+)/", notice)) == set(holders)
    for name, holder in holders.items():
        assert holder in (documents / "licences" / name / "copyright").read_text()
    assert "LESSER GENERAL PUBLIC LICENSE" in (documents / "licences/LGPL-2.1").read_text()
