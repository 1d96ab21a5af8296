"""The metrics, and the three ways out for them."""

import os
import random
import re
import resource
import signal
import socket
import urllib.error
from pathlib import Path

import pytest
from command.collectives import MS
from command.driver import PATIENCE_S
from command.running import LONG_AGO_NS, NOW_NS, SECOND, Rank, append, write
from support.prometheus import RULES, Page, address_of, eventually, get, promtool, stopping
from support.tapefile import NOT_SAMPLED, NOT_TIMED, RUNNING, UNFINISHED, card, encode_frame, split

TESTS = Path(__file__).parents[1]
FOLLOW = "metrics", "-o", "a.prom", "--interval", "20ms"


def page(kerntape, *flags, **options):
    return Page(kerntape("metrics", *flags, **options).stdout)


def file_with(kerntape, name, value, **labels):
    return eventually(
        lambda: Page((kerntape.folder / "a.prom").read_text()),
        lambda seen: seen.find(name, **labels) and seen.total(name, **labels) == value,
    )


def with_everything():
    rank = Rank(cost_ns=MS).train()
    readings = {"sm_mhz": 1200, "temperature_c": 80, "power_mw": 650_500, "throttle_reasons": 0x41}
    rank.tape.cards.append(card(NOW_NS, memory_used_bytes=2**33, **readings))
    rank.tape.losses.append({"time_ns": NOW_NS, "count": 7, "tid": 0, "reason": "full"})
    return rank.launch(result=1).wait(3 * SECOND)


def revised_downwards():
    """Its first timing is far longer than the rest."""
    rank = Rank().launch(gpu_ns=100 * MS, weight=10)
    for n in range(199):
        rank.launch(**{"weight": 10} if n >= 100 else {"timing": NOT_SAMPLED})
    return rank.frames(100)


def test_values_are_in_base_units(kerntape):
    write(kerntape, with_everything())
    seen = page(kerntape)
    lately_s = kerntape.rows("top")[0]["recent_ns"] / SECOND
    busy = (lately_s - 3.001) / lately_s
    expected = {
        "launches_total": 60,
        "timed_launches_total": 60,
        "failed_launches_total": 1,
        "lost_launches_total": 7,
        "gpu_time_seconds_total": 2,
        "recorder_cost_seconds_total": 0.001,
        "step_duration_seconds": 0.1,
        "stall_seconds": 3.001,
        "compute_ratio": 0.9 * busy,
        "nccl_ratio": 0.1 * busy,
        "collective_ratio": 0.1 * busy,
        "communication_ratio": 0.1 * busy,
        "collectives_total": 20,
        "job_ranks": 4,
        "start_time_seconds": NOW_NS / SECOND,
        "gpu_sm_clock_hertz": 1.2e9,
        "gpu_power_watts": 650.5,
        "gpu_memory_used_bytes": 2**33,
        "gpu_temperature_celsius": 80,
        "gpu_throttled": 1,
    }
    own = {name: seen.total(name, job_id=77, host="node0", rank=0) for name in expected}
    assert own == pytest.approx(expected, rel=0.001)
    assert seen.total("gpu_throttled", reason="hardware thermal slowdown") == 1
    assert seen.states() == {"0": "running"} and not seen.find("steps_total")


def test_promtool_passes_them_and_the_manual_has_all(kerntape):
    rank = with_everything()
    for _ in range(2):
        rank.collective(api="ncclSend", place=0, peer=1)
    write(kerntape, rank)
    with stopping(kerntape.start(*FOLLOW)):
        text = file_with(kerntape, "launches_total", 62).text
    names = set(re.findall(r"^# TYPE (\w+)", text, re.M))
    manual = (RULES.parent / "monitoring.md").read_text()
    assert {f"kerntape_{name}" for name in re.findall(r"`kerntape_(\w+)`", manual)} == names
    assert set(re.findall(r"(?<!:)\bkerntape_\w+", RULES.read_text())) <= names
    promtool("check", "metrics", feed=text)


@pytest.mark.parametrize(
    "tape",
    [
        "golden/format1.ktape",
        "golden/format1_nccl.ktape",
        "golden/format1_long",
        "tapes/steps/llm.ktape",
        "tapes/steps/decode.ktape",
        "tapes/steps/jax_training.ktape",
        "tapes/steps/launch_bound.ktape",
    ],
)
def test_totals_are_those_of_stats(kerntape, tape):
    seen, stats = page(kerntape, TESTS / tape, "--top", "all"), kerntape.json("stats", TESTS / tape)
    summary = stats["summary"]
    for name in "", "timed_", "failed_", "lost_":
        assert seen.total(f"{name}launches_total") == summary[name[:-1] or "launches"]
    graphs = seen.by("kernel", "kernel_time_seconds_total")
    # Those whose kernels have rows have no share.
    wholes = [r for r in stats["rows"] if r["name"] in graphs and r["kind"] == "graph"]
    sum_ns = summary["kernel_sum_ns"] + sum(r["total_ns"] for r in wholes if r["share"] is None)
    assert seen.total("gpu_time_seconds_total") * 1e9 == pytest.approx(sum_ns)
    rows = [row for row in stats["rows"] if row["kind"] == "kernel" and row["launches"]]
    for name, column, scale in ("launches", "launches", 1), ("time_seconds", "total_ns", 1e9):
        found = seen.find(f"kernel_{name}_total")
        ours = [value * scale for own, value in found if not own["kernel"].startswith("graph")]
        assert sorted(ours) == pytest.approx(
            sorted(r[column] for r in rows if r[column] is not None)
        )


def test_what_is_unknown_is_left_out(kerntape):
    write(kerntape, Rank(None, job="", world_size=None).launch(timing=NOT_TIMED))
    seen = page(kerntape)
    assert seen.total("unestimated_launches", rank="", job_id="") == 1
    for name in "gpu_time_seconds_total", "compute_ratio", "step_duration_seconds", "job_ranks":
        assert not seen.find(name)


def test_a_process_that_has_gone_keeps_its_counters_and_loses_its_gauges(kerntape):
    write(kerntape, Rank(0, LONG_AGO_NS).train().launch(timing=UNFINISHED))
    seen = page(kerntape)
    assert seen.states() == {"0": "silent"} and seen.total("launches_total") == 61
    assert not seen.find("stall_seconds") + seen.find("collective_ratio")


def test_label_sets_are_bounded(kerntape):
    rank = Rank()
    for n in range(1, 301):
        rank.launch(f"_Z1fILi{n}EEvv", n * 32).collective(32, communicator=n)
    write(kerntape, rank, *(Rank(None, NOW_NS + n, pid=n, job="").launch() for n in range(1, 50)))
    write(kerntape, *(Rank(0, LONG_AGO_NS + n * SECOND, job=f"old{n}").launch() for n in range(50)))
    seen = page(kerntape)
    assert seen.by("job_id", "processes_total") == {"77": 1, "": 49}
    assert len(seen.find("kernel_launches_total", rank=0)) == 10
    assert min(value for _, value in seen.find("kernel_time_seconds_total")) == 292 * 32 / 1e9
    assert {int(name, 16) for name in seen.by("communicator", "collectives_total")} == {
        *range(269, 301)
    }
    assert len(page(kerntape, "--top", "3", "--rank", "0").find("kernel_launches_total")) == 3


def test_any_text_is_a_label_and_different_texts_differ(kerntape):
    plain = ['a"} 1 b{c="', "back\\slash\\", "µs é", "{{ $value }}"]
    odd = ["line\nbreak", "\udcff", "\\xff", "\\x5cxff", "x" * 60_000, "x" * 60_000 + "y"]
    for n, text in enumerate(plain + odd):
        rank = Rank(job="j", host=text, program=text, pid=n).launch(text).wait(SECOND)
        write(kerntape, rank.launch("_ZN1a1fEv").launch("_ZN1b1fEv"))
    seen = page(kerntape)
    hosts = seen.by("host", "launches_total")
    assert len(hosts) == len(plain + odd) and {*plain, "line\\x0abreak", "\\xff"} <= hosts.keys()
    assert max(map(len, hosts)) < 150 and len(seen.find("kernel_launches_total", kernel="f")) == 20
    promtool("check", "metrics", feed=seen.text)


@pytest.mark.parametrize("seed", range(6))
def test_any_numbers_on_a_tape(kerntape, seed):
    chance = random.Random(seed)
    odd = 0, 1, 2, 6, 719, 2**31, 2**46, 2**62, 2**63 - 1, 2**63, 2**64 - 2
    references = {"site", "kernel", "range", "first_node", "node_count", "kernel_count", "kind"}
    for n in range(30):
        rank = with_everything().launch(timing=UNFINISHED).mark(RUNNING).block()
        rank.tape.pid, frames = n, split(rank.tape, 16)
        for row in (row for frame in frames for rows in frame.values() for row in rows):
            for name, value in row.items():
                if isinstance(value, int) and name not in references and chance.random() < 0.03:
                    row[name] = chance.choice(odd)
        kerntape.write(b"".join(map(encode_frame, frames)), f"kerntape-out/{n}.ktape")
    assert page(kerntape).total("launches_total") > 0
    assert kerntape("top", "--top", "all").stdout and kerntape.rows("top", "--stall", "1ns")


def test_an_estimate_that_is_revised_does_not_lower_its_counter(kerntape):
    first, second = revised_downwards()
    path = kerntape.write(first)
    with stopping(kerntape.start(*FOLLOW)):
        before = file_with(kerntape, "launches_total", 100)
        append(path, second)
        after = file_with(kerntape, "launches_total", 200)
    assert page(kerntape).total("gpu_time_seconds_total") < 1
    assert before.total("gpu_time_seconds_total") == 10 and not after.fallen_since(before)


def test_nor_from_one_command_to_the_next_unless_tapes_were_removed(kerntape):
    first, second = revised_downwards()
    for data, launches, seconds in (first, 100, 10), (first + second, 200, 10):
        kerntape.write(data)
        assert kerntape("metrics", "-o", "a.prom").stdout == ""
        assert (
            file_with(kerntape, "launches_total", launches).total("gpu_time_seconds_total")
            == seconds
        )
    kerntape.write(Rank().launch().tape)
    kerntape("metrics", "-o", "a.prom")
    assert file_with(kerntape, "launches_total", 1).total("gpu_time_seconds_total") == 0.001


def test_a_tape_that_grows_a_few_bytes_at_a_time(kerntape):
    rank = Rank()
    for n in range(40):
        rank.launch("a", late=n % 3).launch("adam", 3 * MS).collective(late=1).sync()
    data, path = b"".join(rank.end().frames(7)), kerntape.write(b"")
    with stopping(kerntape.start(*FOLLOW)):
        before = file_with(kerntape, "tapes", 0)
        for at in range(0, len(data), 450):
            append(path, data[at : at + 450])
            after = eventually(
                lambda: Page((kerntape.folder / "a.prom").read_text()),
                lambda seen, old=before: seen.text != old.text,
            )
            assert not after.fallen_since(before)
            before = after
        last = file_with(kerntape, "rank_state", 1, state="ended")
    assert last.by("kernel", "kernel_launches_total", kernel="a") == {"a": 40}
    assert (last.total("timed_launches_total"), last.total("lost_launches_total")) == (120, 0)
    assert last.total("gpu_time_seconds_total") == 0.2 and 35 <= last.total("steps_total") <= 40


def test_counters_go_on_over_a_restart_and_the_removal_of_its_tape(kerntape):
    old = kerntape.write(Rank().train(10).end().tape)
    with stopping(kerntape.start(*FOLLOW)):
        file_with(kerntape, "launches_total", 30)
        write(kerntape, Rank(0, NOW_NS + 60 * SECOND, pid=200, restart=1).train(20))
        seen = file_with(kerntape, "launches_total", 90)
        assert seen.states() == {"0": "running"} and seen.total("processes_total") == 2
        assert page(kerntape).total("gpu_time_seconds_total") == 3
        old.unlink()
        assert file_with(kerntape, "tapes", 1).total("launches_total") == 90
        kerntape.write(Rank(0, NOW_NS + 120 * SECOND, pid=300, restart=2).train(1).tape)
        assert file_with(kerntape, "launches_total", 93).total("gpu_time_seconds_total") == 3.1


def test_a_tape_that_is_replaced_by_a_longer_copy_counts_once(kerntape):
    frames = Rank().train(30).frames(50)
    path = kerntape.write(frames[0])
    with stopping(kerntape.start(*FOLLOW)):
        file_with(kerntape, "launches_total", 30)
        kerntape.write(b"".join(frames), "copy").rename(path)
        assert file_with(kerntape, "launches_total", 90).total("processes_total") == 1
        kerntape.write(Rank(0, NOW_NS + 60 * SECOND, pid=200).train(1).tape, "copy").rename(path)
        assert file_with(kerntape, "launches_total", 93).total("processes_total") == 2


def test_it_needs_few_descriptors(kerntape):
    write(kerntape, *(Rank(n, world_size=200).launch("_Z1fv") for n in range(200)))
    few = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))}
    with stopping(kerntape.start(*FOLLOW, **few)):
        assert file_with(kerntape, "launches_total", 200).total("input_errors") == 0


def test_the_file_is_replaced_whole_and_a_signal_ends_it_cleanly(kerntape):
    write(kerntape, Rank().train())
    with stopping(kerntape.start(*FOLLOW)) as process:
        file_with(kerntape, "launches_total", 60)
        with (kerntape.folder / "a.prom").open() as held:
            eventually(lambda: os.fstat(held.fileno()).st_nlink == 0)
            assert Page(held.read()).total("launches_total") == 60
        process.send_signal(signal.SIGTERM)
        assert process.communicate(timeout=PATIENCE_S) == (b"", b"") and process.returncode == 0
    assert sorted(os.listdir(kerntape.folder)) == ["a.prom", "kerntape-out"]


def test_it_outlasts_troubles_and_tells_each_once(kerntape):
    (out := kerntape.folder / "out").mkdir()
    words = "metrics", "-o", "out/../a.prom", "--interval", "20ms"
    with stopping(kerntape.start(*words)) as process:
        assert b"kerntape-out: No such file" in process.stderr.readline()
        file_with(kerntape, "input_errors", 1)
        out.rmdir()
        assert b"warning: cannot write to out/../a.prom" in process.stderr.readline()
        write(kerntape, Rank().train())
        out.mkdir()
        assert file_with(kerntape, "launches_total", 60).total("input_errors") == 0
        process.terminate()
        assert process.wait(PATIENCE_S) == 0 and b"kerntape-out" not in process.stderr.read()


def test_a_bad_tape_does_not_hold_back_the_others(kerntape):
    (kerntape.folder / "kerntape-out").mkdir()
    assert page(kerntape).total("tapes") == 0
    write(kerntape, Rank().train())
    kerntape.write(b"neither a tape nor the start of one")
    assert "a.ktape: not a kerntape tape" in kerntape("metrics", "-o", "a.prom", status=2).stderr
    assert file_with(kerntape, "launches_total", 60).total("input_errors") == 1


def test_http(kerntape):
    write(kerntape, Rank().train())
    with stopping(kerntape.start("metrics", "--listen", "0", "--interval", "20ms")) as process:
        address = address_of(process)
        url = f"http://{address}/metrics"
        text, headers = eventually(lambda: get(url))
        assert Page(text).total("launches_total") == 60
        assert headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
        assert get(url, "HEAD")[0] == ""
        for target, method, status in (url, "POST", 405), (url + "x", "GET", 404):
            with pytest.raises(urllib.error.HTTPError, match=str(status)):
                get(target, method)
        with socket.create_connection(("127.0.0.1", address.split(":")[1])) as slow:
            slow.sendall(b"GET /metr")
            write(kerntape, Rank(1).train())
            eventually(lambda: Page(get(url)[0]).total("launches_total") == 120)
        taken = kerntape("metrics", "--listen", address, status=2).stderr
        assert f"cannot listen on {address}: Address already in use" in taken
        process.terminate()
        assert process.wait(PATIENCE_S) == 0 and process.stderr.read() == b""


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--interval 5s", "needs -o FILE or --listen"),
        ("--listen 0 --interval 0", "above 0"),
        ("--listen 70000", "listen"),
        ("--listen 127.0.0.1:", "listen"),
        ("-o missing/a.prom", "cannot write to missing/a.prom"),
        ("-o missing/a.prom --interval 1s", "cannot write to missing/a.prom"),
        ("-o kerntape-out/a.ktape", "one of the inputs"),
        ("--stall 0", "--stall takes"),
        ("--format csv", "no flag --format"),
    ],
)
def test_bad_usage(kerntape, words, complaint):
    kerntape.write(Rank().train().tape)
    result = kerntape("metrics", *words.split(), status=2)
    assert result.stdout == "" and complaint in result.stderr
