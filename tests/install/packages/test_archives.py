"""The tarball and the .deb, and other layouts of the same build."""

import gzip
import re

import installed
import pytest
from packaged import GLIBC, HOLDERS, NATIVE, OTHER, release
from support.recording import run

GLIBCS_OWN = re.compile(r"lib(c|m|dl|pthread)\.so\.\d|ld-linux.*")


def test_the_tarball(tmp_path):
    prefix = release(NATIVE).untar(tmp_path)
    installed.check_records(prefix / "bin", prefix, tmp_path)
    installed.check_find_package(prefix, tmp_path)
    installed.check_pkg_config(prefix, tmp_path)


@pytest.mark.parametrize("machine", [NATIVE, OTHER])
def test_it_needs_only_the_stated_glibc_and_has_its_notices(machine, tmp_path):
    prefix = release(machine).untar(tmp_path)
    files = installed.binaries(prefix)
    assert len(files) == 3 and installed.oldest_glibc(files) == GLIBC
    dynamic = run(["readelf", "--dynamic", *files]).stdout
    assert all(map(GLIBCS_OWN.fullmatch, re.findall(r"NEEDED.*\[(.*)]", dynamic)))
    assert "PATH)" not in dynamic
    installed.check_notices(prefix, HOLDERS)


def test_no_feature_is_left_out(tmp_path):
    cache = (release(NATIVE).build / "CMakeCache.txt").read_text()
    for name in ("NCCL", "NVTX", "LIBDW", "MICROHTTPD", "SQLITE", "ZLIB", "CSV", "YAJL"):
        assert f"KERNTAPE_{name}_INCLUDE:PATH=/" in cache
    kerntape = release(NATIVE).untar(tmp_path) / "bin/kerntape"
    tape = installed.ROOT / "tests/tapes/resnet18.ktape"
    for name in ("trace.json.gz", "run.sqlite"):
        run([kerntape, "export", tape, "-o", tmp_path / name])
    assert gzip.decompress((tmp_path / "trace.json.gz").read_bytes()).startswith(b"{")
    assert (tmp_path / "run.sqlite").read_bytes().startswith(b"SQLite format 3")
    assert (
        "launches"
        in run([kerntape, "stats", installed.ROOT / "tests/command/samples/ncu.csv"]).stdout
    )


@pytest.mark.parametrize("machine", [NATIVE, OTHER])
def test_what_the_deb_says_of_itself(machine):
    made = release(machine)
    fields = run(["dpkg-deb", "--field", made.deb, "Architecture", "Depends"]).stdout
    assert fields == f"Architecture: {made.architecture}\nDepends: libc6 (>= {GLIBC})\n"
    for line in run(["dpkg-deb", "--contents", made.deb]).stdout.splitlines():
        assert re.match(r"(.rw.r-.r-.|lrwxrwxrwx) root/root .* \./usr/", line)


def test_the_deb(tmp_path):
    deb = release(NATIVE).deb
    assert "Inst kerntape" in run(["apt-get", "install", "--simulate", "--reinstall", deb]).stdout
    run(["dpkg-deb", "--extract", deb, tmp_path / "root"])
    prefix = tmp_path / "root/usr"
    installed.check_records(prefix / "bin", prefix, tmp_path)
    installed.check_find_package(prefix, tmp_path)
    installed.check_notices(prefix, HOLDERS)
    assert gzip.decompress((prefix / "share/man/man1/kerntape.1.gz").read_bytes()).startswith(
        b".TH"
    )
    assert (prefix / "share/zsh/vendor-completions/_kerntape").exists()


@pytest.mark.parametrize(
    ("commands", "libraries"),
    [("bin", "lib64"), ("bin", f"lib/{NATIVE}-linux-gnu"), ("libexec/gpu/bin", "lib"), ("x", "x")],
)
def test_other_layouts(commands, libraries, tmp_path):
    made = release(NATIVE)
    folders = [f"-DCMAKE_INSTALL_BINDIR={commands}", f"-DCMAKE_INSTALL_LIBDIR={libraries}"]
    made.rebuild("-DKERNTAPE_TESTS=OFF", *folders)
    prefix = tmp_path / "prefix"
    run(["cmake", "--install", made.build, "--prefix", prefix])
    installed.check_records(prefix / commands, prefix / libraries, tmp_path)
    installed.check_pkg_config(prefix, tmp_path)
