"""Colour, size and progress are for terminals only."""

import os
import re
import select
import subprocess
import time

import pytest
from command.driver import PATIENCE_S, launch, open_terminal, read_terminal, table_lines
from support.tapefile import Tape, repeat

COLOUR = re.compile("\x1b\\[[0-9;]*m")


@pytest.mark.parametrize("command", ["stats", "dump", "info"])
def test_colour(kerntape, command):
    kerntape.write(Tape([launch()], closed=False))
    coloured = kerntape.on_terminal(command)
    assert COLOUR.search(coloured)
    for env in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
        assert kerntape.on_terminal(command, env=env) == COLOUR.sub("", coloured)
    piped = kerntape(command)
    assert "\x1b" not in piped.stdout + piped.stderr


@pytest.mark.parametrize("form", ["csv", "json"])
def test_data_is_never_coloured(kerntape, form):
    kerntape.write([launch()])
    words = ("stats", "--format", form)
    assert kerntape.on_terminal(*words) == kerntape(*words).stdout


@pytest.mark.parametrize(("columns", "lines"), [(60, 24), (80, 24), (180, 50)])
def test_the_table_fits_the_screen(kerntape, columns, lines):
    kerntape.write([launch(f"kernel_{n}_" + "x" * 200, 12345) for n in range(99)])
    text = COLOUR.sub("", kerntape.on_terminal("stats", columns=columns, lines=lines))
    assert {len(line) for line in table_lines(text)[1:]} == {columns}
    assert lines - 6 <= len(text.splitlines()) < lines


def test_progress_shows_on_a_long_read_and_is_wiped(kerntape):
    """The read is made long by feeding it slowly, for as long as it takes."""
    screen, device = open_terminal()
    step = Tape([launch(at_ns=n) for n in range(10_000)], closed=False)
    deadline = time.monotonic() + PATIENCE_S
    with kerntape.start("stats", "/dev/stdin", stdin=subprocess.PIPE, stderr=device) as process:
        os.close(device)
        for frame in repeat(step, 10**9, 10_240):
            process.stdin.write(frame)
            process.stdin.flush()
            if select.select([screen], [], [], 0.001)[0] or time.monotonic() > deadline:
                break
        process.stdin.close()
        shown = read_terminal(screen)
        assert b"Reading" not in process.stdout.read()
    os.close(screen)
    assert re.match(r"(Reading: [^\r]+\r +\r)+kerntape: ", shown)


def test_a_short_read_shows_no_progress(kerntape):
    kerntape.write([launch()])
    assert "Reading" not in kerntape.on_terminal("stats")
