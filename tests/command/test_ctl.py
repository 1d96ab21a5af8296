"""The command's half of `ctl`; the test plays the job. tests/hosts has the two together."""

import os

import pytest
from command.driver import PATIENCE_S, wait_until
from support.tapefile import Tape


def obey(kerntape, tape, *words):
    """Takes the request for `tape`, and returns it with the command's two outputs."""
    request = tape.with_name(f"{tape.name}.ctl")
    with kerntape.start("ctl", *words) as process:
        wait_until(lambda: request.exists() or process.poll() is not None)
        text, mode = request.read_text(), request.stat().st_mode
        request.unlink()
        out, err = process.communicate(timeout=PATIENCE_S)
    assert (process.returncode, mode & 0o777) == (0, 0o600), err
    return text, out.decode(), err.decode()


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ("pause", "pause"),
        ("resume kerntape-out", "resume"),
        ("flush kerntape-out/a.ktape", "flush"),
        ("all", "all 10000"),
        ("all --for 1.5s", "all 1500"),
        ("--for=0 all", "all 0"),
    ],
)
def test_the_request_is_one_line(kerntape, words, line):
    tape = kerntape.write(Tape(closed=False))
    answer = f"{line.split()[0]}: done by 1 process.\n"
    assert obey(kerntape, tape, *words.split()) == (f"{line}\n", answer, "")


def test_other_ranks_and_closed_tapes_are_not_asked(kerntape):
    kerntape.write(Tape(rank=0, closed=False), "kerntape-out/other.ktape")
    kerntape.write(Tape(rank=1), "kerntape-out/closed.ktape")
    tape = kerntape.write(Tape(rank=1, closed=False))
    assert obey(kerntape, tape, "pause", "--rank", "1")[1:] == ("pause: done by 1 process.\n", "")


def test_a_silent_process_is_named_and_its_request_withdrawn(kerntape):
    kerntape.write(Tape(closed=False), "kerntape-out/killed.ktape")
    tape = kerntape.write(Tape(closed=False))
    *_, warning = obey(kerntape, tape, "flush")
    assert "no answer for 1 tape, such as kerntape-out/killed.ktape" in warning
    assert sorted(os.listdir(tape.parent)) == ["a.ktape", "killed.ktape"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "needs one of pause, resume, flush and all"),
        ("stop", "needs one of"),
        ("kerntape-out", "needs one of"),
        ("pause --for 1s", "--for goes only with ctl all"),
        ("all --for", "--for takes a duration"),
        ("all --for 5", "its unit"),
        ("all --for -1s", "its unit"),
        ("pause --rank x", "0,2-5"),
        ("pause --kernel k", "ctl has no flag --kernel"),
        ("pause missing", "missing: No such file"),
        ("pause foreign", "foreign: not a kerntape tape"),
        ("pause", "no running job answered"),
    ],
)
def test_errors(kerntape, words, complaint):
    tape = kerntape.write(Tape())
    kerntape.write(b"something else", "foreign")
    result = kerntape("ctl", *words.split(), status=2)
    (error,) = result.stderr.splitlines()
    assert complaint in error and result.stdout == ""
    assert os.listdir(tape.parent) == ["a.ktape"]
