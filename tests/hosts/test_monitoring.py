"""top and metrics on running jobs, and a real Prometheus on those metrics."""

import json
import os
import re
import signal
import subprocess
import time

import pytest
from scripts import MS, drive
from support.prometheus import (
    RULES,
    Page,
    address_of,
    eventually,
    node_exporter,
    prometheus,
    stopping,
)
from support.recording import KERNTAPE, environment, run
from support.steering import SOON, STEERED, recording, top_shows, training

needs_nccl = pytest.mark.skipif(not STEERED.exists(), reason="built without nccl.h")


def exporting(tapes, *flags):
    words = [KERNTAPE, "metrics", tapes.folder, "--interval", "200ms", *SOON, *flags]
    return stopping(subprocess.Popen(words, env=environment(), stderr=subprocess.PIPE))


def states(rows):
    return [row["state"] for row in rows]


@needs_nccl
@pytest.mark.parametrize("marks", ["on", "off"])
def test_top_names_the_rank_that_is_late_then_asleep_then_dead(marks, tapes, tmp_path):
    waits = {"in_collective"} if marks == "on" else {"unfinished", "in_call"}
    (tmp_path / "slow.2").touch()
    with training(tapes, KERNTAPE_PROGRESS=marks):
        rows = top_shows(tapes, lambda rows: rows[0]["launches"] > 100 and rows[0]["rank"] == 2)
        assert rows[0]["late_share"] > 0.05 and rows[0]["step_ns"] >= 49 * MS
        assert rows[0]["sm_mhz"] in (1980, None)
        (tmp_path / "sleep.1").touch()
        rows = top_shows(tapes, lambda rows: {*states(rows)[1:]} <= waits and rows[0]["behind"])
        assert (rows[0]["rank"], rows[0]["state"], rows[0]["behind"]) == (1, "idle", 1)
        assert all("Synchronize" in row["call"] for row in rows[1:])
        if marks == "on":
            os.kill(rows[0]["pid"], signal.SIGKILL)
            rows = top_shows(tapes, lambda rows: states(rows) == ["silent", *waits, *waits, *waits])
            assert rows[0]["rank"] == 1


@needs_nccl
def test_top_names_a_kernel_that_spins(tapes, tmp_path):
    with training(tapes, KERNTAPE_PROGRESS="on"):
        top_shows(tapes, lambda rows: rows[0]["launches"] > 20)
        (tmp_path / "spin.3").touch()
        rows = top_shows(tapes, lambda rows: states(rows) == ["in_kernel"] + 3 * ["in_collective"])
        assert (rows[0]["rank"], rows[0]["behind"]) == (3, 0)


@pytest.mark.parametrize("marks", ["on", "off"])
def test_a_fault_shows(marks, tapes):
    tapes.record(drive("launch:good launch:trap sync sleep:100"), KERNTAPE_PROGRESS=marks)
    (row,) = json.loads(tapes.read("top", form="json"))["rows"]
    assert (row["state"], row["error"], row["kernel"]) == ("faulted", 719, "trap")


@pytest.mark.parametrize("falls_behind", [False, True])
def test_counters_rise_through_rotation_to_the_totals_of_stats(falls_behind, tapes, tmp_path):
    step = "launch:a:1000:500 grid:2 launch:b:3000:499 grid:1 launch:adam sync ballast:800"
    script = f"repeat{{:500 {step} sleep:5 }}"
    path, pages = tmp_path / "a.prom", []
    with (
        recording(tapes, drive(script), KERNTAPE_MAX_SIZE="256K") as job,
        exporting(tapes, "-o", path) as exporter,
    ):

        def look():
            pages.append(Page(path.read_text()))
            return pages[-1]

        eventually(look, lambda page: page.total("launches_total"))
        if falls_behind:
            exporter.send_signal(signal.SIGSTOP)
            job.wait()
            exporter.send_signal(signal.SIGCONT)
        last = eventually(look, lambda page: page.states() == {"": "ended"})
    assert not any(new.fallen_since(old) for old, new in zip(pages, pages[1:], strict=False))
    info = tapes.info()
    assert info["summarised"] > 50_000 and last.total("processes_total") == 1
    assert last.by("kernel", "kernel_launches_total") == tapes.counts()
    assert last.total("launches_total") + last.total("lost_launches_total") == 500_000
    once = Page(run([KERNTAPE, "metrics", tapes.folder]).stdout)
    assert once.total("gpu_time_seconds_total") * 1e9 == pytest.approx(info["kernel_sum_ns"])
    assert info["kernel_sum_low_ns"] <= last.total("gpu_time_seconds_total") * 1e9
    assert last.total("gpu_time_seconds_total") * 1e9 <= info["kernel_sum_high_ns"]


def impatient_rules():
    """The same rules, with seconds for minutes."""
    text = RULES.read_text().replace("> 300", "> 3").replace("[5m]", "[5s]")
    return re.sub(r"for: \d+m", "for: 2s", text)


@needs_nccl
def test_prometheus_scrapes_two_nodes_and_its_rules_name_the_rank(tapes, tmp_path):
    """One node serves its ranks itself, and the other through node_exporter."""
    (tmp_path / "slow.3").touch()
    with (
        training(tapes, KERNTAPE_PROGRESS="on") as job,
        exporting(tapes, "--rank", "0-1", "--listen", "0") as first,
        exporting(tapes, "--rank", "2-3", "-o", tmp_path / "kerntape.prom"),
        node_exporter(tmp_path) as second,
        prometheus(tmp_path, [address_of(first), second], impatient_rules()) as query,
    ):

        def firing():
            alerts = query('ALERTS{alertstate="firing"}')
            return {(labels["alertname"], labels.get("rank")) for labels, _ in alerts}

        def only(*alerts):
            eventually(firing, lambda seen: seen == set(alerts))

        only(("KerntapeStraggler", "3"))
        (tmp_path / "sleep.0").touch()
        only(("KerntapeJobHung", None), ("KerntapeRankBehind", "0"))
        assert [value for _, value in query("node_textfile_scrape_error")] == [0]
        assert query('resets({__name__="kerntape_gpu_time_seconds_total"}[1h]) > 0') == []

        os.killpg(job.pid, signal.SIGKILL)
        time.sleep(0.1)
        rows = tapes.stats("--by", "rank")["rows"]
        launches = {
            str(n): sum(row["launches"] for row in rows if row["rank"] == n) for n in range(4)
        }
        eventually(
            lambda: {labels["rank"]: value for labels, value in query("kerntape_launches_total")},
            lambda seen: seen == launches,
        )
        summary = tapes.stats()["summary"]
        ((_, seconds),) = query("sum(kerntape_gpu_time_seconds_total)")
        # The counters keep their highest estimates.
        assert seconds * 1e9 == pytest.approx(summary["kernel_sum_ns"], rel=0.02)
        only()
