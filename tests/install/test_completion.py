"""Tab, in each shell."""

import os
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest
from support.recording import KERNTAPE, environment, run

BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"

# What is typed after "kerntape ", and the words that one Tab makes of it.
CASES = {
    "sta": "stats",
    "--vers": "--version",
    "help lau": "help launches",
    "stats --step-r": "stats --step-range",
    "stats --format js": "stats --format json",
    "stats --format=js": "stats --format=json",
    "stats --format ht": "stats --format ht",
    "report --format ht": "report --format html",
    "stats --by shape,thr": "stats --by shape,thread",
    "stats --by=shape,thr": "stats --by=shape,thread",
    "stats --top a": "stats --top all",
    "stats --kernel one": "stats --kernel one",
    "stats --format csv one": "stats --format csv one.ktape",
    "stats --format=csv one": "stats --format=csv one.ktape",
    "stats one.ktape --sor": "stats one.ktape --sort",
    "stats two": "stats two words.ktape",
    "dump --sor": "dump --sor",
    "hang --fail-on dou": "hang --fail-on doubt",
    "export -o one": "export -o one.ktape",
    "export --clocks al": "export --clocks aligned",
    "ctl pau": "ctl pause",
    "ctl pause one": "ctl pause one.ktape",
    "run -o fol": "run -o folder",
    "run --timing of": "run --timing off",
    "run unusual-j": "run unusual-job",
    "run -o folder -- unusual-j": "run -o folder -- unusual-job",
    "run -- unusual-job one": "run -- unusual-job one.ktape",
    "run --timing=off unusual-job one": "run --timing=off unusual-job one.ktape",
    "run unusual-job --timin": "run unusual-job --timin",
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    (folder / "folder").mkdir()
    (folder / "one.ktape").touch()
    (folder / "two words.ktape").touch()
    (folder / "bin").mkdir()
    (folder / "bin/unusual-job").touch(0o755)
    (folder / "bin/kerntape").write_text('#!/bin/sh\necho "ran <$*>"\n')
    (folder / "bin/kerntape").chmod(0o755)
    return folder


def variables(home):
    return {"HOME": home, "PATH": f"{home}/bin:{os.environ['PATH']}", "TERM": "dumb"}


def type_into(shell, setup, home, lines):
    """Types each line, with Tab and Enter, on a terminal. Gives the arguments that came of each."""
    ours, theirs = os.openpty()

    def enter(keys, answer):
        os.write(ours, keys.encode() + b"\n")
        screen = b""
        while not (found := re.search(answer + rb".*ready> ", screen, re.DOTALL)):
            assert select.select([ours], [], [], 60)[0], screen
            screen += os.read(ours, 4096)
        return found[1].decode()

    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    env = environment(**variables(home))
    with subprocess.Popen(shell, cwd=home, env=env, start_new_session=True, **streams) as process:
        try:
            enter(f"{setup}; PS1='read''y> '", b"()")
            return [enter(f"kerntape {line}\t", rb"ran <(.*?)/?>") for line in lines]
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def in_plain_bash(share, home, lines):
    setup = f"source {share}/bash-completion/completions/kerntape"
    return type_into(["bash", "--norc", "-i"], setup, home, lines)


def in_bash(share, home, lines):
    if not Path(BASH_COMPLETION).exists():
        pytest.skip("needs bash-completion")
    setup = f"XDG_DATA_DIRS={share}; source {BASH_COMPLETION}"
    return type_into(["bash", "--norc", "-i"], setup, home, lines)


def in_zsh(share, home, lines):
    if not shutil.which("zsh"):
        pytest.skip("needs zsh")
    setup = f"fpath+=({share}/zsh/site-functions); autoload compinit; compinit -u -D"
    return type_into(["zsh", "-f", "-i"], setup, home, lines)


def in_fish(share, home, lines):
    if not shutil.which("fish"):
        pytest.skip("needs fish")
    script = f"""set -p fish_complete_path {share}/fish/vendor_completions.d
        for line in $argv; complete -C "kerntape $line"; echo ---; end"""
    done = run(["fish", "--no-config", "-c", script, "--", *lines], cwd=home, **variables(home))
    assert done.stderr == ""
    results = []
    for line, answer in zip(lines, done.stdout.split("---\n")[:-1], strict=True):
        before, space, last = line.rpartition(" ")
        offers = {offer.split("\t")[0].rstrip("/") for offer in answer.splitlines()}
        fitting = [offer for offer in offers if offer.startswith(last)]  # it matches loosely too
        results.append(before + space + min(fitting, key=len, default=last))
    return results


@pytest.fixture(params=[in_plain_bash, in_bash, in_zsh, in_fish])
def complete(request, prefix, home):
    def completed(lines):
        return dict(zip(lines, request.param(prefix / "share", home, lines), strict=True))

    return completed


def test_commands_flags_values_and_operands(complete):
    assert complete(list(CASES)) == CASES


def test_every_flag_of_every_command(complete):
    wanted = {}
    for name in re.findall(r"^  (\w+)  +", run([KERNTAPE, "help"]).stdout, re.MULTILINE):
        flags = re.findall(r"^  (?:-., )?(--\S+)", run([KERNTAPE, "help", name]).stdout, re.M)
        for flag in flags:
            if sum(other.startswith(flag[:-1]) for other in [*flags, "--help"]) == 1:
                wanted[f"{name} {flag[:-1]}"] = f"{name} {flag}"
    assert len(wanted) > 100
    assert complete(list(wanted)) == wanted
