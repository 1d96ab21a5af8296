"""The manual page says all that the command's help does."""

import re
import shutil

import pytest
from installed import ROOT
from support.recording import KERNTAPE, run

pytestmark = pytest.mark.skipif(not shutil.which("mandoc"), reason="needs mandoc")


def squeezed(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def page(prefix):
    shown = run(["mandoc", "-Tutf8", "-Owidth=1000", prefix / "share/man/man1/kerntape.1"]).stdout
    return squeezed(re.sub(".\b", "", shown))


def test_it_is_good_roff(prefix):
    assert run(["mandoc", "-Tlint", "-Wwarning", prefix / "share/man/man1/kerntape.1"]).stdout == ""


def test_flags_and_examples_can_be_pasted(prefix):
    body = (prefix / "share/man/man1/kerntape.1").read_text().partition("\n")[2]
    assert r"\-\-step\-range" in body and not re.search(r"(?<!\\)(?<!\\\(\+)-", body)


def test_every_line_of_help_is_under_its_command(page):
    purposes = dict(re.findall(r"^  (\w+)  +(.*)", run([KERNTAPE, "help"]).stdout, re.MULTILINE))
    parts = re.split(r"(?=kerntape [a-z]+ \[FLAGS])", page)
    assert len(parts) - 1 == len(purposes) > 10
    for (name, purpose), part in zip(purposes.items(), parts[1:], strict=True):
        assert f"{name} {purpose}" in parts[0]
        for line in run([KERNTAPE, "help", name]).stdout.splitlines():
            assert squeezed(re.sub("^(Usage|Flags):", "", line)) in part


def test_every_variable_of_the_recorder(page):
    names = set(re.findall(r'"(KERNTAPE_[A-Z_]+)"', (ROOT / "src/record/options.c").read_text()))
    assert "KERNTAPE_BUDGET" in names
    assert names <= set(page.partition("ENVIRONMENT")[2].split())
    assert "](" not in page and "`" not in page
