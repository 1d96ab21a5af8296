"""What CMake says and does on a machine that lacks something."""

import re
from pathlib import Path

import pytest
from installed import ROOT
from support.recording import BUILD, KERNTAPE, run

FOUND = dict(re.findall(r"^(KERNTAPE_\w+):\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M))
BARE = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY")]


@pytest.fixture
def configure(tmp_path):
    def configured(*options, status=0):
        usual = [
            "-DKERNTAPE_TESTS=OFF",
            f"-DKERNTAPE_CUDA_INCLUDE={FOUND['KERNTAPE_CUDA_INCLUDE']}",
        ]
        done = run(["cmake", "-S", ROOT, "-B", tmp_path / "build", *usual, *options], status=status)
        return " ".join((done.stdout + done.stderr).split())

    return configured


def test_missing_libraries_are_named_at_once(configure, tmp_path):
    said = configure(*BARE, f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", status=1)
    assert "apt-get install libzstd-dev libiberty-dev uthash-dev" in said
    assert "dnf install libzstd-static binutils-devel uthash-devel" in said


def test_the_same_is_said_if_unpacking_fails(configure, tmp_path, monkeypatch):
    (tmp_path / "apt-get").write_text("#!/bin/sh\necho no network >&2; exit 100\n")
    (tmp_path / "apt-get").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    said = configure(*BARE, "-DKERNTAPE_UNPACK=ON", status=1)
    assert said.count("Unpacking") == 1 and "no network" in said
    assert "apt-get install libzstd-dev libiberty-dev uthash-dev" in said


def test_the_three_libraries_are_enough_with_libibertys_headers_in_no_folder(configure, tmp_path):
    include, lib = tmp_path / "root/usr/include", tmp_path / "root/usr/lib"
    include.mkdir(parents=True)
    lib.mkdir()
    iberty = Path(FOUND["KERNTAPE_IBERTY_INCLUDE"])
    for header in [
        *iberty.glob("libiberty/*.h" if (iberty / "libiberty").exists() else "demangle.h"),
        Path(FOUND["KERNTAPE_ZSTD_INCLUDE"], "zstd.h"),
        Path(FOUND["KERNTAPE_UTHASH_INCLUDE"], "uthash.h"),
    ]:
        (include / header.name).symlink_to(header)
    (lib / "libzstd.a").symlink_to(FOUND["KERNTAPE_ZSTD"])
    (lib / "libiberty.a").symlink_to(FOUND["KERNTAPE_IBERTY"])
    said = configure(*BARE, f"-DCMAKE_FIND_ROOT_PATH={tmp_path}/root")
    assert "Building without sqlite" in said and "No licence text was found for libiberty" in said
    commands = (tmp_path / "build/compile_commands.json").read_text()
    folders = map(Path, set(re.findall(r"-isystem (\S+)", commands)))
    assert any((folder / "libiberty/demangle.h").exists() for folder in folders)
    assert f"{ROOT}/tests/" not in commands


def test_old_cuda_headers_are_refused(configure, tmp_path):
    (tmp_path / "cuda.h").write_text("#define CUDA_VERSION 12060\n")
    said = configure(f"-DKERNTAPE_CUDA_INCLUDE={tmp_path}", status=1)
    assert f"CUDA 12.8 or later are needed, and those in {tmp_path} are older" in said


def test_cross_compiling_says_how_to_get_the_manual_page(configure):
    cross = "-DCMAKE_SYSTEM_NAME=Linux"
    assert "KERNTAPE_HOST_COMMAND" in configure(cross)
    assert "left out" not in configure(cross, f"-DKERNTAPE_HOST_COMMAND={KERNTAPE}")
