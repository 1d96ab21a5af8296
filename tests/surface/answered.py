"""What the command takes and gives, found by running it."""

import contextlib
import re
import sqlite3
from pathlib import Path

import duckdb
from command.collectives import MS
from command.driver import BUILD, wait_until
from command.running import Rank
from support.cluster import generate
from support.duckdb_library import duckdb_library
from support.recording import Tapes
from support.tapefile import UNFINISHED, card

TESTS = Path(__file__).parents[1]
GOLDEN = TESTS / "golden"
SPLITS = "shape,stream,rank,device,thread,range,site"


def commands(kerntape):
    return re.findall(r"^  (\w+)  ", kerntape("help").stdout, re.M)


def command_lines(kerntape):
    def complaint(command, flag, value):
        """Empty if the value is taken. --help ends the command before it does anything."""
        with kerntape.start(command, flag, value, "--help") as process:
            return process.communicate()[1].decode()

    known = {}
    for command in commands(kerntape):
        usage, flags = kerntape("help", command).stdout.split("Usage:")[1].split("Flags:\n")
        actions = re.search(r"\] ((?:[a-z]+\|)+[a-z]+)", usage.splitlines()[0])
        items = actions[1].split("|") if actions else []
        for line in flags.splitlines():
            letter, flag = re.match(r"  (?:(-\w), )?(--\S+)", line).groups()
            if line not in known:
                words = re.findall(
                    r"\b[a-z]\w*", complaint(command, flag, "?").partition("takes")[2]
                )
                known[line] = [w for w in dict.fromkeys(words) if not complaint(command, flag, w)]
            items += [flag] + [f"{letter} is {flag}"] * bool(letter)
            items += [f"{flag} {word}" for word in known[line]]
        yield f"command {command}", items


def variables(kerntape):
    """The recorder puts each that it has read on the tape."""
    tapes = Tapes(kerntape.folder / "recorded")
    job = [BUILD / "tests/hosts/drive", "launch:a:0", "sync"]
    tapes.record(job, LD_LIBRARY_PATH=BUILD / "sim", KERNTAPE_RUN_ID="any")
    names = [each["name"] for each in tapes.info()["settings"]]
    yield "variables of the recorder", [name for name in names if name.startswith("KERNTAPE_")]
    for name, words in (
        ("KERNTAPE_DIR", ["stats"]),
        ("KERNTAPE_DUCKDB", ["export", tapes.folder, "-o", "none.parquet"]),
    ):
        with kerntape.start(*words, env={name: "/no/such"}) as process:
            yield "variables of the command", [name] * (b"/no/such" in process.communicate()[1])


def paths(value, path):
    """Of all that is in a JSON value."""
    if isinstance(value, list):
        yield path + "[]"
        for item in value:
            yield from paths(item, path + "[]") if isinstance(item, dict) else ()
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from paths(item, f"{path}.{name}" if path else name)
    else:
        yield path


def write_live_job(kerntape):
    rank = Rank(0, cost_ns=MS).train()
    for _ in range(2):
        rank.collective(api="ncclSend", place=0, peer=1)
    readings = {"sm_mhz": 1200, "throttle_reasons": 4, "temperature_c": 50, "power_mw": 1000}
    rank.tape.cards.append(card(rank.now, memory_used_bytes=1, **readings))
    kerntape.write(rank.tape, "live/a.ktape")


def questions(kerntape):
    """For each table, inputs that between them fill every list in it."""
    generate(
        BUILD, kerntape.folder / "job", tensor=2, pipeline=2, data=4, slow=5, by=0.3, missing=1
    )
    hung = Rank(0, world_size=1).train().launch("spin", timing=UNFINISHED).block().wait(60_000 * MS)
    kerntape.write(hung.tape, "hung/a.ktape")
    kerntape.write((GOLDEN / "format1.ktape").read_bytes()[:-9], "cut/a.ktape")
    troubled = TESTS / "tapes/report/hidden_sync.ktape"
    blocks, nccl = GOLDEN / "format1_blocks.ktape", GOLDEN / "format1_nccl.ktape"
    yield "report", [[troubled], [GOLDEN / "format1_loss.ktape"]]
    yield (
        "diff",
        [[TESTS / "tapes/report/healthy.ktape", troubled], [GOLDEN / "format1.ktape", blocks]],
    )
    yield "steps", [[troubled]]
    yield "stats", [[blocks]]
    yield f"stats --by {SPLITS}", [[blocks]]
    yield "comms", [[nccl]]
    generate(BUILD, kerntape.folder / "long", tensor=2, pipeline=1, data=2, steps=80)
    yield "ranks", [["job"], ["long"], [TESTS / "tapes/hang/kill"]]
    yield "hang", [["hung"]]
    yield "top", [["live", "--interval", "0"]]
    yield "info", [[blocks, "cut", GOLDEN / "format1_loss.ktape"]]
    yield "dump", [[blocks]]
    yield "doctor", [[]]
    for command, tape in (("launches", troubled), ("blocks", blocks)):
        yield command, [[tape]]
        for table in re.search("only this table: (.*)", kerntape("help", command).stdout)[
            1
        ].split():
            yield f"{command} --table {table}", [[tape]]


def columns(kerntape):
    """A command's summary is listed once, and not again for each of its tables."""
    summaries = {}
    simulator = {"LD_LIBRARY_PATH": str(BUILD / "sim")}  # so that doctor leaves a real GPU alone
    for question, inputs in questions(kerntape):
        found = []
        for operands in inputs:
            words = [*question.split(), *operands]
            answer = kerntape.json(*words, env=simulator)
            header = kerntape(*words, "--format", "csv", env=simulator).stdout.splitlines()[0]
            assert all(list(row) == header.split(",") for row in answer["rows"]), question
            found += [path.removeprefix("rows[].") for path in paths(answer, "")]
        listed = summaries.setdefault(question.split()[0], {"rows[]"})
        yield f"columns of {question}", [path for path in found if path not in listed]
        listed |= {path for path in found if path.startswith("summary.")}


def exports(kerntape):
    tapes = sorted(GOLDEN.glob("*.ktape"))
    kerntape("export", *tapes, "-o", "all.sqlite")
    with contextlib.closing(sqlite3.connect(kerntape.folder / "all.sqlite")) as database:
        query = "select name from sqlite_master where type in ('table', 'view')"
        for (table,) in database.execute(query).fetchall():
            described = database.execute(f"pragma table_info({table})")
            yield f"SQLite table {table}", [f"{row[1]} {row[2]}".strip() for row in described]
    library = {"KERNTAPE_DUCKDB": duckdb_library(kerntape.folder)}
    kerntape("export", *tapes, "-o", "all.parquet", env=library)
    for table in sorted(filter(Path.is_dir, (kerntape.folder / "all.parquet").glob("[a-z]*"))):
        query = "describe select * from read_parquet(?, hive_partitioning = true)"
        described = duckdb.execute(query, [f"{table}/**/*.parquet"]).fetchall()
        yield f"Parquet table {table.name}", [f"{row[0]} {row[1]}" for row in described]


def metrics(kerntape):
    page = kerntape.folder / "page.prom"
    with kerntape.start("metrics", "live", "-o", page, "--interval", "1h") as process:
        try:
            wait_until(page.exists)
        finally:
            process.terminate()
    text = page.read_text()
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", text, re.M):
        samples = " ".join(re.findall(rf"^{name}\{{.*", text, re.M))
        labels = ", ".join(dict.fromkeys(re.findall(r'[{,](\w+)="', samples)))
        yield "Prometheus metrics", [f"{name}{{{labels}}} {kind}"]


def sections(kerntape):
    write_live_job(kerntape)
    for part in (variables, command_lines, columns, exports, metrics):
        yield from part(kerntape)
