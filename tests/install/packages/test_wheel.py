"""Each way in which pip and its like install kerntape."""

import os
import re
import sys
from pathlib import Path

import installed
import pytest
from packaged import BUILD_TIMEOUT, HOLDERS, NATIVE, OTHER, new_environment, release
from support.recording import run


@pytest.fixture
def wheel():
    return release(NATIVE).wheel


@pytest.mark.parametrize("machine", [NATIVE, OTHER])
def test_auditwheel_agrees_with_the_tag(machine):
    made = release(machine)
    said = " ".join(run([sys.executable, "-m", "auditwheel", "show", made.wheel]).stdout.split())
    assert f'consistent with the following platform tag: "{made.tag}"' in said


def test_in_a_virtual_environment(wheel, tmp_path):
    venv = tmp_path / "venv"
    pip = new_environment(venv)
    before = {path for path in venv.rglob("*") if not path.is_dir()}
    run([*pip, "install", "--no-index", wheel])
    assert venv / "bin/kerntape" in installed.binaries(venv)
    installed.check_records(venv / "bin", venv, tmp_path)
    installed.check_doctor(venv, tmp_path)
    installed.check_find_package(venv, tmp_path)
    installed.check_pkg_config(venv, tmp_path)
    installed.check_notices(venv, HOLDERS)
    assert (venv / "share/man/man1/kerntape.1").exists()
    run([*pip, "uninstall", "--yes", "kerntape"])
    assert {path for path in venv.rglob("*") if not path.is_dir()} == before


def test_for_one_user(wheel, tmp_path):
    pip = new_environment(tmp_path / "venv", "--system-site-packages")  # or it refuses --user
    run([*pip, "install", "--no-index", "--user", wheel], PYTHONUSERBASE=tmp_path / "local")
    installed.check_records(tmp_path / "local/bin", tmp_path / "local", tmp_path)


@pytest.mark.parametrize("option", ["--target", "--prefix"])
def test_in_a_folder_of_its_own(wheel, option, tmp_path):
    pip = new_environment(tmp_path / "venv")
    run([*pip, "install", "--no-index", option, tmp_path / "own", wheel])
    installed.check_records(tmp_path / "own/bin", tmp_path / "own", tmp_path)


def test_pipx(wheel, tmp_path):
    folders = {
        f"PIPX_{name}": tmp_path / name for name in ("HOME", "BIN_DIR", "MAN_DIR", "COMPLETION_DIR")
    }
    run([sys.executable, "-m", "pipx", "install", wheel], timeout=600, **folders)
    installed.check_records(tmp_path / "BIN_DIR", tmp_path / "HOME", tmp_path)
    assert (tmp_path / "MAN_DIR/man1/kerntape.1").exists()


def test_a_git_url_on_a_machine_with_only_a_compiler(tmp_path):
    """It installs the last commit, and not the working tree."""
    programs = tmp_path / "programs"
    programs.mkdir()
    for program in Path("/usr/bin").iterdir():
        if not re.fullmatch(r"cmake\d*|cpack|g?make|ninja.*|nvcc|.*\+\+.*", program.name):
            (programs / program.name).symlink_to(program)
    settings = [
        f"cmake.define.CMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY")
    ]
    settings.append(f"build-dir={tmp_path}/build")
    venv = tmp_path / "venv"
    command = [*new_environment(venv), "install", f"git+{installed.ROOT.as_uri()}"]
    command += [f"--config-settings={setting}" for setting in settings]
    run(
        command,
        timeout=BUILD_TIMEOUT,
        cwd=tmp_path,
        PATH=programs,
        CMAKE_BUILD_PARALLEL_LEVEL=os.cpu_count(),
    )

    cache = (tmp_path / "build/CMakeCache.txt").read_text()
    folders = dict(re.findall(r"^KERNTAPE_(\w+)_INCLUDE:PATH=(.*)", cache, re.MULTILINE))
    for name in ("CUDA", "NCCL", "NVTX"):
        assert "site-packages/nvidia/" in folders.pop(name)
    assert set(folders.values()) == {f"{tmp_path}/build/unpacked/usr/include"}
    installed.check_records(venv / "bin", venv, tmp_path)
    installed.check_notices(venv, HOLDERS)
