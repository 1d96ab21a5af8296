"""Help, and mistakes on the command line."""

import re
from pathlib import Path

import pytest
from command.driver import launch

COMMANDS = [
    "run",
    "report",
    "diff",
    "steps",
    "stats",
    "launches",
    "comms",
    "ranks",
    "hang",
    "blocks",
    "export",
    "info",
    "dump",
    "ctl",
    "top",
    "metrics",
    "doctor",
]
MANUAL = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()


def test_version_and_overview(kerntape):
    assert re.fullmatch(r"kerntape \d+\.\d+\.\d+\n", kerntape("--version").stdout)
    overview = kerntape("--help").stdout
    assert overview == kerntape("help").stdout == kerntape(status=2).stderr
    assert all(f"\n  {command} " in overview for command in COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_opens_with_an_example(kerntape, command):
    text = kerntape("help", command).stdout
    assert text == kerntape(command, "--help").stdout
    assert re.match(rf"  kerntape {command}\s", text)
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_flag(kerntape, command):
    flags = re.findall(r"--\w[\w-]*", kerntape("help", command).stdout.split("Flags:")[1])
    assert flags and [flag for flag in flags if f"`{flag}" not in MANUAL] == []


@pytest.mark.parametrize("command", ["stats --by shape,stream,rank,device,thread", "info", "dump"])
def test_the_manual_has_every_column(kerntape, command):
    kerntape.write([launch()])
    answer = kerntape.json(*command.split())
    row = answer["rows"][0]
    names = [*row, *answer["summary"], *row.get("devices", [{}])[0]]
    columns = {re.sub("_[yz]$", "_x", name) for name in names}
    assert {name for name in columns if f"`{name}`" not in MANUAL} == set()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("statz", 'no command "statz"'),
        ("help statz", 'no command "statz"'),
        ("stats --kern x", "no flag --kern"),
        ("dump --by shape", "dump has no flag --by"),
        ("stats -x", "no flag -x"),
        ("stats --format", "--format takes one of text csv json"),
        ("stats --format xml", '"xml"'),
        ("stats --by shape,", "--by takes"),
        ("stats --sort speed", "--sort takes"),
        ("stats --top 0", "--top takes"),
        ("stats --top 5x", "--top takes"),
        ("stats --kernel=", "--kernel takes"),
        ("stats --rank 3-1", "0,2-5"),
        ("stats --rank -1", "0,2-5"),
        ("stats --stream 1,,2", "0,2-5"),
        ("stats --device 99999999999999999999", "0,2-5"),
        ("stats --from 5", "its unit"),
        ("stats --from -1s", "its unit"),
        ("stats --to nans", "its unit"),
        ("stats --from 2s --to 1s", "--to must be later"),
        ("run", "run needs a command"),
        ("run -o", "--output takes a folder"),
        ("run --timing some -- true", "auto all off"),
        ("doctor tapes", "-o names the folder"),
        ("doctor --timeout 0", "--timeout takes"),
        ("doctor --fail-on note", "problem or warning"),
        ("--self-test-of-doctor 0", "only for kerntape doctor"),
    ],
)
def test_bad_usage(kerntape, words, complaint):
    kerntape.write([launch()])
    result = kerntape(*words.split(), status=2)
    assert result.stdout == ""
    (error,) = result.stderr.splitlines()
    assert complaint in error


def test_a_double_dash_ends_the_flags(kerntape):
    kerntape.write([launch()], "--help")
    assert kerntape("stats", "--", "--help").stdout.startswith("1 launch of 1 kernel")
