"""What `cmake --install` gives."""

import shutil

import installed
from support.recording import BUILD, run


def test_it_records_after_a_move(prefix, tmp_path):
    installed.check_records(prefix / "bin", prefix, tmp_path)


def test_through_links(prefix, tmp_path):
    (tmp_path / "current").symlink_to(prefix)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/kerntape").symlink_to("../current/bin/kerntape")
    installed.check_records(tmp_path / "bin", prefix, tmp_path)


def test_in_a_folder_with_a_space(prefix, tmp_path):
    spaced = shutil.copytree(prefix, tmp_path / "my tools", symlinks=True)
    installed.check_records(spaced / "bin", spaced, tmp_path)


def test_a_command_without_its_library_says_where_it_looked(prefix, tmp_path):
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(prefix / "bin/kerntape", tmp_path / "bin")
    (library,) = prefix.rglob("libkerntape.so")
    expected = tmp_path.resolve() / library.relative_to(prefix)
    assert f"{expected}: No such file" in run([alone, "run", "true"], status=2).stderr


def test_doctor_gives_the_path_to_preload(prefix, tmp_path):
    installed.check_doctor(prefix, tmp_path)


def test_find_package(prefix, tmp_path):
    installed.check_find_package(prefix, tmp_path)


def test_pkg_config(prefix, tmp_path):
    installed.check_pkg_config(prefix, tmp_path)


def test_every_public_header_and_no_test_program(prefix):
    def headers(root):
        return {path.name: path.read_text() for path in (root / "include/kerntape").iterdir()}

    assert headers(prefix) == headers(installed.ROOT)
    names = {path.name for path in installed.binaries(prefix)}
    assert names == {"kerntape", "libkerntape.so", "libkerntape_reader.so.1"}


def test_nothing_leads_back_to_the_checkout(prefix):
    assert "PATH)" not in run(["readelf", "--dynamic", *installed.binaries(prefix)]).stdout
    for description in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert str(installed.ROOT) not in description.read_text()


def test_it_states_the_oldest_glibc(tmp_path):
    said = run(["cmake", "--install", BUILD, "--prefix", tmp_path]).stdout
    assert (
        f"runs with glibc {installed.oldest_glibc(installed.binaries(tmp_path))} or later" in said
    )
