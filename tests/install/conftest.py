import pytest
from support.recording import BUILD, run

pytest.register_assert_rewrite("installed")


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where `cmake --install` put the build, after a move."""
    folder = tmp_path_factory.mktemp("install").resolve()
    run(["cmake", "--install", BUILD, "--prefix", folder / "first"])
    return (folder / "first").rename(folder / "moved")
