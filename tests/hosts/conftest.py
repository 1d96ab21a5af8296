import os

import pytest
from scripts import SIMULATOR, Truth
from support.recording import Tapes


@pytest.fixture(autouse=True)
def simulator(monkeypatch):
    for name, value in SIMULATOR.items():
        monkeypatch.setitem(os.environ, name, value)


@pytest.fixture
def tapes(tmp_path):
    return Tapes(tmp_path / "tapes")


@pytest.fixture
def truth(tmp_path):
    return Truth(tmp_path / "ran.tsv")
