"""Whom top and the straggler alert blame, in modelled jobs and on real tapes."""

import json
from pathlib import Path

import pytest
from command.collectives import MS
from command.driver import BUILD
from command.running import SECOND, Rank, write
from support.cluster import generate
from support.prometheus import RULES, Page, promtool

TAPES = Path(__file__).parents[1] / "tapes"
MEGATRON = {"tensor": 4, "pipeline": 4, "data": 2, "steps": 100}
TENSOR, DATA, TIED, PIPE = 0x7000, 0xD000, 0xE000, 0xF000
JOBS = {
    "healthy": ({}, None),
    "healthy, with overlap": ({"overlap": 1, "seed": 2}, None),
    "healthy, with missing tapes": ({"missing": 6, "seed": 3}, None),
    "slow in a middle stage": ({"slow": 13, "by": 0.15}, 13),
    "slow in the last stage": ({"slow": 30, "by": 0.2, "seed": 4}, 30),
    "slow, with no tensor group": ({"slow": 5, "by": 0.2, "tensor": 1, "data": 4}, 5),
    "more work": ({"work": 10, "by": 0.3, "overlap": 1}, 10),
    "a host stall": ({"stall": 1, "stall_ms": 80}, 1),
}


def model(kerntape, **options):
    return generate(BUILD, kerntape.folder / "kerntape-out", **MEGATRON | options)


def blamed(kerntape, *flags):
    lines = kerntape("top", "--top", "all", *flags).stdout.splitlines()
    return [int(line.split()[0]) for line in lines if "its peers wait" in line]


def scrapes(kerntape, hosts):
    """Each host's pages at three times. A tape that is cut short is that of a job that runs."""
    tapes = {path: path.read_bytes() for path in (kerntape.folder / "kerntape-out").iterdir()}
    pages = {host: [] for host in hosts}
    for share in 0.5, 0.75, 0.99:
        for path, data in tapes.items():
            path.write_bytes(data[: int(share * len(data))])
        for host in hosts:
            page = Page(kerntape("metrics", "--stall", "1000000h", "--host", host).stdout)
            assert set(page.states().values()) == {"running"}
            pages[host].append(page.samples)
    return pages


def expect_alerts(folder, pages, ranks):
    """Each exporter's pages take turns for 20 minutes."""
    series = []
    for instance, own in pages.items():
        for name, labels in own[-1]:
            text = ",".join(f"{key}={json.dumps(value)}" for key, value in labels)
            values = " ".join(
                [f"{page[name, labels]:f}" for page in own if (name, labels) in page] * 21
            )
            if name == "last_update_timestamp_seconds":
                values = "0+60x20"
            if not name.startswith(("kernel_", "gpu_")):
                selector = f'kerntape_{name}{{instance="{instance}",{text}}}'
                series.append({"series": selector, "values": values})
    firing = 'count by (alertname, rank) (ALERTS{alertstate="firing"})'
    samples = [
        {"labels": f'{{alertname="KerntapeStraggler",rank="{n}"}}', "value": 1} for n in ranks
    ]
    query = {"expr": firing, "eval_time": "20m", "exp_samples": samples}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [query]}
    (folder / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", folder / "test.yml")


@pytest.mark.parametrize("job", JOBS)
def test_only_the_planted_rank_of_a_megatron_job_is_blamed(kerntape, job):
    options, planted = JOBS[job]
    expected = [] if planted is None else [planted]
    model(kerntape, **options)
    assert blamed(kerntape) == expected
    hosts = sorted({row["host"] for row in kerntape.rows("top")})
    for number, host in enumerate(hosts):
        assert blamed(kerntape, "--host", host) == [n for n in expected if n // 8 == number]
    expect_alerts(kerntape.folder, scrapes(kerntape, hosts), expected)


def test_each_exporter_knows_the_stages_of_its_own_ranks(kerntape):
    model(kerntape, steps=2)
    for number, stage in enumerate(["first", "middle", "middle", "last"]):
        page = Page(kerntape("metrics", "--host", f"node00{number}").stdout)
        assert [own["stage"] for own, _ in page.find("pipeline_info")] == [stage] * 8


@pytest.mark.parametrize("steps", [1, 2, 3, 4, 6, 8, 12, 20])
def test_start_up_is_neither_lateness_nor_a_step(kerntape, steps):
    """In the first step, each rank stalls for up to two seconds."""
    truth = model(kerntape, steps=steps, seed=steps)
    assert blamed(kerntape) == []
    for row in kerntape.rows("top") if steps >= 6 else []:
        assert row["step_ns"] == pytest.approx(truth["steps_ns"][-1], rel=0.03)


@pytest.mark.parametrize("steps", [2, 5, 40, 400])
def test_a_rank_that_compiled_for_longer_is_not_late(kerntape, steps):
    for n in range(2):
        rank = Rank(n).train(1).wait(n * 90 * SECOND)
        write(kerntape, rank.train(1, wait_ns=(1 - n) * 90 * SECOND + 10 * MS).train(steps))
    assert blamed(kerntape) == []


def test_a_last_stage_with_more_work_is_not_late_for_the_first(kerntape):
    first, last = Rank(0, world_size=2), Rank(1, world_size=2)
    for _ in range(40):
        first.launch(gpu_ns=60 * MS).collective(MS, PIPE, "ncclSend", place=0, peer=1)
        last.collective(MS, PIPE, "ncclRecv", place=1, peer=0).launch(gpu_ns=90 * MS)
        first.collective(31 * MS, TIED).launch("adam").sync()
        last.collective(MS, TIED).launch("adam").sync()
    write(kerntape, first, last)
    assert [row["late_share"] for row in kerntape.rows("top")] == [None, None]


def test_a_rank_that_waited_for_a_root_only_passes_the_delay_on(kerntape):
    """Rank 0 is slow to load the batch that it broadcasts to rank 1."""
    for n in range(4):
        rank = Rank(n)
        for _ in range(40):
            rank.wait(20 * MS * (n == 0))
            rank.collective((21 if n == 1 else 1) * MS, TENSOR + n // 2, "ncclBroadcast")
            rank.launch(gpu_ns=70 * MS).collective((1 if n < 2 else 21) * MS, DATA + n % 2)
            rank.launch("adam").sync()
        write(kerntape, rank)
    assert blamed(kerntape) == [0]


def test_a_rank_that_outlives_the_others_to_save_the_model_was_not_late(kerntape):
    ranks = [Rank(n).train(250, 60 * MS, 40 * MS) for n in range(4)]
    write(kerntape, ranks[0].wait(8 * SECOND).end(), *(rank.end() for rank in ranks[1:]))
    assert blamed(kerntape) == []


@pytest.mark.parametrize("case", ["kill", "size", "skip", "sleep", "spin"])
def test_no_rank_of_a_real_job_is_late_as_it_begins_to_hang(kerntape, case):
    assert blamed(kerntape, TAPES / "hang" / case, "--stall", "1000000h") == []


@pytest.mark.parametrize("case", ["sleep", "work"])
def test_the_late_rank_of_a_real_job(kerntape, case):
    assert blamed(kerntape, TAPES / "ranks" / case, "--stall", "1000000h") == [1]
