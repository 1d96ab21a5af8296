import os

import pytest
from support.recording import BUILD, Tapes


@pytest.fixture(autouse=True)
def simulator(monkeypatch):
    monkeypatch.setitem(os.environ, "LD_LIBRARY_PATH", str(BUILD / "sim"))


@pytest.fixture
def tapes(tmp_path):
    return Tapes(tmp_path / "tapes")
