import os

import pytest
from scripts import SIMULATOR, Truth
from support.recording import Tapes


@pytest.fixture(autouse=True)
def simulator(monkeypatch):
    monkeypatch.setitem(os.environ, "LD_LIBRARY_PATH", SIMULATOR["LD_LIBRARY_PATH"])


@pytest.fixture
def tapes(tmp_path):
    return Tapes(tmp_path / "tapes")


@pytest.fixture
def truth(tmp_path):
    return Truth(tmp_path / "ran.tsv")
