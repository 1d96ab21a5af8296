"""The CSV of nsys and ncu, as they write it and as spreadsheets save it."""

import csv
import gzip
import io
import random
import re

import pytest
from command.profilers import (
    NCU_HEADER,
    NCU_METRIC,
    ncu_details,
    ncu_launch,
    refusal,
    sample,
    summary,
    table,
    totals,
)

# The columns of the name, the time and the launches.
SAMPLES = {
    "nsys_summary.csv": ("Name", "Total Time (ns)", "Instances"),
    "nsys_trace.csv": ("Name", "Duration (ns)", None),
    "ncu.csv": ("Kernel Name", "Metric Value", None),
}
SUMMARY = "Time (%),Total Time ({}),Instances,Name\n"
TRACE = "Start (ns),Duration (ns),GrdX,Strm,Name\n"


def rows_of(name):
    return list(csv.reader(line for line in io.StringIO(sample(name)) if line[:2] != "=="))


def expected(name):
    name_column, time_column, count_column = SAMPLES[name]
    header, *rows = rows_of(name)
    found = {}
    for row in (dict(zip(header, row, strict=True)) for row in rows):
        launches, total_ns = found.get(row[name_column], (0, 0))
        found[row[name_column]] = (
            launches + int(row.get(count_column, 1)),
            total_ns + int(row[time_column].replace(",", "")),
        )
    return {name: sums for name, sums in found.items() if not name.startswith("[CUDA")}


def with_numbers(rows, thousands, decimal):
    def spell(cell):
        if not re.fullmatch(r"\d[\d,]*(\.\d+)?", cell):
            return cell
        whole, _, fraction = cell.replace(",", "").partition(".")
        return f"{int(whole):,}".replace(",", thousands) + (fraction and decimal + fraction)

    return [[spell(cell) for cell in row] for row in rows]


SAVED = {
    "semicolons": lambda rows: table(with_numbers(rows, "", ","), delimiter=";"),
    "german": lambda rows: table(with_numbers(rows, ".", ","), delimiter=";"),
    "french": lambda rows: table(with_numbers(rows, "\u202f", ","), delimiter=";"),
    "swiss": lambda rows: table(with_numbers(rows, "'", "."), delimiter=";"),
    "thousands": lambda rows: table(with_numbers(rows, ",", ".")),
    "quoted decimal commas": lambda rows: table(with_numbers(rows, "", ",")),
    "unicode text": lambda rows: table(rows, delimiter="\t", lineterminator="\r\n").encode(
        "utf-16"
    ),
    "big-endian": lambda rows: ("\ufeff" + table(rows)).encode("utf-16-be"),
    "bom": lambda rows: table(rows, lineterminator="\r\n").encode("utf-8-sig"),
    "cr": lambda rows: table(rows, lineterminator="\r"),
    "no last newline": lambda rows: table(rows).rstrip(),
    "title": lambda rows: 'sep=,\nMy "run, 3,,\n,,,\n' + table(rows) + "Saved on Monday\n",
    "capitals": lambda rows: table([[cell.upper() for cell in rows[0]], *rows[1:]]),
    "blank rows": lambda rows: table(each for row in rows for each in (row, [], [""] * len(row))),
    "columns reversed": lambda rows: table(row[::-1] for row in rows),
    "margins": lambda rows: table(["", *(f" {cell} " for cell in row), ""] for row in rows),
    "notes": lambda rows: table([[*rows[0], "Note"], *([*row, 'a\n"b"'] for row in rows[1:])]),
    "no-break spaces": lambda rows: table(rows).replace(" ", "\u00a0"),
    "gzip": lambda rows: gzip.compress(table(rows).encode()),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_real_rows(kerntape, name):
    assert len(expected(name)) >= 5
    assert totals(kerntape, sample(name)) == expected(name)
    piped = kerntape.rows("stats", "/dev/stdin", feed=sample(name).encode())
    assert piped == kerntape.rows("stats", "input")


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("way", SAVED)
def test_a_spreadsheet_changes_nothing(kerntape, name, way):
    assert totals(kerntape, SAVED[way](rows_of(name))) == expected(name)
    kerntape.write(sample(name).encode(), "original")
    by = ("--by", "shape,stream,device")
    assert kerntape.json("stats", "input", *by) == kerntape.json("stats", "original", *by)


def test_a_summary_claims_no_more_than_it_says(kerntape):
    kerntape.write(sample("nsys_summary.csv").encode(), "input")
    answer = kerntape.json("stats", "input")
    spread = [answer["rows"][0][f"{name}_ns"] for name in ("mean", "min", "p50", "p99", "max")]
    assert spread == [4424, 1888, 3088, None, 14816]
    assert answer["summary"]["busy_ns"] is None
    assert "without single launches" in refusal(kerntape, None, command="dump")
    assert "--from and --to" in refusal(kerntape, None, "--from", "1s")


def test_a_summary_by_shape(kerntape):
    header = "Total Time (ns),Instances,Med (ns),Min (ns),Max (ns),GridXYZ,BlockXYZ,Name\n"
    rows = "10,3,3.0,2,5,   4    2    1, 128    1    1,k\n70,2,35.0,30,40,   8 1 1, 64 1 1,k\n"
    assert totals(kerntape, header + rows) == {"k": (5, 80)}
    (whole,) = kerntape.rows("stats", "input")
    assert (whole["min_ns"], whole["p50_ns"], whole["max_ns"]) == (2, None, 40)
    shapes = kerntape.rows("stats", "input", "--by", "shape")
    columns = ("grid_x", "grid_y", "block_x", "total_ns", "p50_ns", "dynamic_shared_bytes")
    assert [[row[column] for column in columns] for row in shapes] == [
        [8, 1, 64, 70, 35, None],
        [4, 2, 128, 10, 3, None],
    ]


def test_a_trace_has_copies_fills_and_a_timeline(kerntape):
    kerntape.write(sample("nsys_trace.csv").encode(), "input")
    copy, _, fill, kernel, *_ = kerntape.rows("dump", "input")
    columns = ("kind", "gpu_start_ns", "gpu_ns", "stream", "bytes", "source", "memory", "host_ns")
    assert [[row[column] for column in columns] for row in (copy, fill, kernel)] == [
        ["copy", 10472415479, 3680, 7, 38000, "pageable", "device", None],
        ["fill", 10493931885, 704, 13, 0, None, "device", None],
        ["kernel", 10591422232, 12448, 7, None, None, None, None],
    ]
    assert [kernel[key] for key in ("grid_x", "grid_z", "block_x", "registers")] == [
        512,
        16,
        256,
        32,
    ]
    early = kerntape.summary("stats", "input", "--to", "150ms")
    assert (early["launches"], early["busy_ns"], early["gpu"]) == (
        1,
        12448,
        "NVIDIA H100 80GB HBM3",
    )


@pytest.mark.parametrize(
    "text",
    [
        "Time(%),Total Time,Instances,Average,Minimum,Maximum,Name\n9.0,1500,1,1500.0,1500,1500,k",
        "Time(%),Total Time (ns),Instances,Average (ns),Name\n9.0,1500,1,1500.0,k",
        "Start(sec),Duration(nsec),CorrId,GrdX,Thru(MB/s),Strm,Name\n0.513,1500,1,1,,7,k",
        "Total Time (ns),Instances,Category,Operation\n1500,1,CUDA_KERNEL,k\n9,1,CUDA_API,cudaFree",
        "Time,Total Time,Instances,Name\n%,us,,\n9.0,1.5,1,k",
        SUMMARY.format("μs") + "9.0,1.500,1,k",
        SUMMARY.format("ms") + "9.0,0.0015,1,k",
        SUMMARY.format("s") + "9.0,1.5E-06,1,k",
        SUMMARY.format("ns") + "#DIV/0!,1500,1,k\nTotal,1500,1,",
        SUMMARY.format("us").replace(",", ";") + "9;1,500;1;k\n0,5;0;0;other",
        SUMMARY.format("us").replace(",", ";") + "9;0,001500E3;1;k",
    ],
)
def test_other_headers_and_units_of_nsys(kerntape, text):
    assert totals(kerntape, text) == {"k": (1, 1500)}


@pytest.mark.parametrize("between", ["", "\nProcessing [a.sqlite] with [/opt/report.py]... \n"])
def test_several_reports_of_nsys_count_once(kerntape, between):
    reports = [
        "NOTICE: Existing SQLite export found: a.sqlite\nSKIPPED: a.sqlite has no NVTX data.\n",
        "Time (%),Total Time (ns),Num Calls,Avg (ns),Name\n99.0,900,1,900.0,cudaMalloc\n",
        SUMMARY.format("ns") + "100.0,30,2,k\n",
        "Time (%),Total Time (ns),Count,Avg (ns),Operation\n99.0,900,1,900.0,[CUDA memset]\n",
        TRACE + "0,10,1,7,k\n20,20,1,7,k\n",
    ]
    assert totals(kerntape, between.join(reports)) == {"k": (2, 30)}
    assert "only the first is read" in kerntape("stats", "input").stderr


def test_files_that_were_joined(kerntape):
    assert totals(kerntape, 2 * summary({"k": 5})) == {"k": (2, 10)}
    assert totals(kerntape, 2 * ncu_details([("k", "5")])) == {"k": (2, 10)}


@pytest.mark.parametrize(("total", "warned"), [("0.0002", True), ("0.2000", False)])
def test_times_that_nsys_rounded_away(kerntape, total, warned):
    text = SUMMARY.format("s") + f"0.0,0.0000,1,short\n99.9,{total},1,long"
    kerntape.write(text.encode(), "input")
    assert ("without --timeunit" in kerntape("stats", "input").stderr) == warned


@pytest.mark.parametrize(
    ("unit", "value", "total_ns"),
    [
        ("nsecond", "1,234,567", 1234567),
        ("ns", "12,000", 12000),
        ("ns", "2976.000000", 2976),
        ("usecond", "1,234.56", 1234560),
        ("us", "12,61", 12610),
        ("msecond", "1.420832", 1420832),
        ("ms", "1.42", 1420000),
        ("second", "2.5", 2500000000),
        ("s", "9007199.254740993", 9007199254740993),
    ],
)
def test_units_of_ncu_on_both_pages(kerntape, unit, value, total_ns):
    assert totals(kerntape, ncu_details([("k", value)], unit, "Duration")) == {"k": (1, total_ns)}
    raw = [
        [*NCU_HEADER, "Kernel Time", "gpu__time_duration.sum", "device__attribute_display_name"],
        [""] * len(NCU_HEADER) + ["", unit, ""],
        [*ncu_launch(0, "k"), "2021-Mar-04 10:11:12", value, "A GPU"],
    ]
    assert totals(kerntape, table(raw, quoting=csv.QUOTE_ALL)) == {"k": (1, total_ns)}
    assert kerntape.summary("stats", "input")["gpu"] == "A GPU"


def test_ncu_among_a_programs_output(kerntape):
    def metric(number, name, unit, value):
        return table([[*ncu_launch(number, "k"), "S", name, unit, value]], quoting=csv.QUOTE_ALL)

    noise = '{"loss": 1}\n1,2,3,4,5,6\nepoch, loss, a 5" disk\n' + "x" * 3_000_000 + "\n"
    text = noise + "50%" + table([NCU_HEADER + NCU_METRIC], quoting=csv.QUOTE_ALL)
    text += metric(0, "Elapsed Cycles", "cycle", "9,999") + metric(0, "Duration", "us", "1.50")
    text += metric(0, "gpu__time_duration.sum", "us", "1.50") + noise[:44] + "\n"
    text += metric(1, "Duration", "ms", "2.00") + "==PROF== Disconnected\n" + noise[:44]
    assert totals(kerntape, text) == {"k": (2, 2001500)}


@pytest.mark.parametrize("seed", range(3))
def test_durations_of_one_launch_that_were_sorted_apart(kerntape, seed):
    metrics = [("Speed", "Duration"), ("Roofline", "Duration"), ("Own", "gpu__time_duration.sum")]
    rows = [[*ncu_launch(n, "k"), *metric, "ns", 100 + n] for n in range(9) for metric in metrics]
    random.Random(seed).shuffle(rows)
    assert totals(kerntape, table([NCU_HEADER + NCU_METRIC, *rows])) == {"k": (9, 936)}


def test_a_launch_that_ncu_could_not_time(kerntape):
    assert totals(kerntape, ncu_details([("k", "n/a"), ("j", "5")])) == {
        "k": (1, None),
        "j": (1, 5),
    }


def test_thousands_once_seen_settle_round_ones(kerntape):
    text = ncu_details([("k", "12.608"), ("k", "12.000")]).replace('","', '";"')
    assert totals(kerntape, text) == {"k": (2, 24608)}


BAD = {
    'line 2: Total Time (us) is "1.234", which is ambiguous': "Total Time (us);Instances;Name\n"
    "1.234;1;k",
    'line 2: Total Time (us) is "1,234", which is ambiguous': SUMMARY.format("us")
    + '9,"1,234",1,k',
    'line 3: Metric Value is "12,6", which is not whole': ncu_details([("k", "5"), ("k", "12,6")]),
    'line 2: Start (ns) is "1.04724E+11", which a spreadsheet has rounded': TRACE
    + "1.04724E+11,5,1,7,k",
    'line 3: Duration (ns) is "#REF!", which is not a number': TRACE + "1,5,1,7,k\n1,#REF!,1,7,k",
    'line 2: Start (ns) is "x", which is not a number': TRACE + "x,x,x,x,k",
    'line 2: Duration (ns) is "-5", which is negative': TRACE + "1,-5,1,7,k",
    'line 2: Duration (ns) is "1e999", which is too large': TRACE + "1,1e999,1,7,k",
    'line 2: Total Time (days) is in "days"': SUMMARY.format("days") + "9,1,1,k",
    "line 2: more than a billion launches": SUMMARY.format("ns") + "9,1,1000000001,k",
    "line 2: the row has a time, but no instances": SUMMARY.format("ns") + "9,1,0,k",
    "line 2: the row has no Name; is the file cut short?": TRACE + "1,5,1",
    "line 2: the row ends inside quotes": TRACE + '1,5,1,7,"k<int',
    "line 3: the row ends inside quotes": ncu_details([("k", "5"), ("k", "1234")])[:-4],
    "line 2: the row has more cells than the header": TRACE + "1,5,1,7,k<int, 2>",
    "line 2: the row is longer than 1 MiB": TRACE + "1,5,1,7," + "k" * 2_000_000,
    "line 2: a name is longer than 65535 bytes": TRACE + "1,5,1,7," + "k" * 70_000,
    "line 2: nsys has cut this name short": "| Total Time | Instances | Name |\n| 5 | 1 | k<flo… |",
    'line 1: two columns are "Name"': "Name," + TRACE,
    "line 2: not a table of kernels, or a column is missing": "\nStart (ns),Duration (ns),Name\n",
    'line 2: Grid Size is "(2, 3)"': ncu_details([("k", "5")]).replace("3, 4", "3"),
    "line 2: the duration has no unit": ncu_details([("k", "5")], unit=""),
    "line 3: a table of ncu follows one of nsys": summary({"k": 1}) + ncu_details([]),
    "line 2: a summary of ncu": "Kernel Name,Invocations,Average\nk,2,1.5",
    "its table has no launch with a duration": ncu_details([("k", "5")], metric="sm__cycles"),
    "its table lists no kernel": SUMMARY.format("ns"),
    "the profiler gave no launches, but said: SKIPPED: a has no": "SKIPPED: a has no kernel data.",
    "its gzip data is cut short": gzip.compress(summary({"k": 1}).encode())[:-9],
    "its UTF-16 is damaged": summary({"k": 1}).encode("utf-16")[:-1],
    "a report of Nsight Systems": b"NVIDIA Tegra Profiler Report 37166530.\n\x0b",
    "a report of Nsight Compute": b"NVR\0\2\0\0\0",
    "a workbook": b"PK\3\4\x14\0",
}


@pytest.mark.parametrize("error", BAD)
def test_what_cannot_be_read_is_named(kerntape, error):
    assert error in refusal(kerntape, BAD[error])


def test_a_flawed_file_stays_out_of_the_answer(kerntape):
    kerntape.write((TRACE + "1,5,1,7,k\n1,x,1,7,k\n").encode(), "bad")
    kerntape.write((TRACE + "1,5,1,7,k\n").encode(), "good")
    assert kerntape.json("stats", "bad", "good", status=2) == kerntape.json("stats", "good")


@pytest.mark.parametrize("command", ["info", "launches", "comms"])
def test_other_commands_refuse(kerntape, command):
    error = refusal(kerntape, sample("ncu.csv"), command=command)
    assert error.startswith("made by ncu, and this command reads only tapes")


def test_a_folder_still_means_its_tapes(kerntape):
    kerntape.write(sample("ncu.csv").encode(), "folder/ncu.csv")
    assert "holds no tapes" in kerntape("stats", "folder", status=2).stderr


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_rows_across_many_buffers(kerntape, ending):
    draw = random.Random(5)
    rows = [[i, draw.randrange(9999), 1, 7, "k" * draw.randrange(1, 400)] for i in range(50_000)]
    text = TRACE + table(rows, lineterminator=ending)
    found = totals(kerntape, text.encode("utf-16")).values()
    assert [sum(column) for column in zip(*found, strict=True)] == [50_000, sum(r[1] for r in rows)]
    assert refusal(kerntape, text + "1,x,1,7,k").startswith("line 50002: ")
