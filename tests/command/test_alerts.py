"""docs/alerts.yml under promtool. Each node exports two ranks, and all alerts are checked."""

import json

import pytest
from support.prometheus import RULES, promtool

MINUTES = 30
TENSOR, DATA = "7", "d"


class Cluster:
    """A series has a value for each minute."""

    def __init__(self):
        self.series, self.dead = {}, set()

    def put(self, name, rank, values, job_id="77", host=None, **labels):
        host = host or f"node{(rank or 0) // 2}"
        labels |= {"job_id": job_id, "host": host, "rank": "" if rank is None else rank}
        text = ",".join(f'{key}="{value}"' for key, value in labels.items())
        values = values if isinstance(values, list) else [values] * (MINUTES + 1)
        self.series[f'kerntape_{name}{{job="nodes",instance="{host}",{text}}}', host] = values

    def rank(self, rank, state="running", stall=0, age=1, issued=(), ratios=(), size=4, **place):
        if ratios:
            issued = issued or dict.fromkeys(ratios, 1)
            known = [own for own in ratios.values() if own != "_"]
            self.put("communication_ratio", rank, sum(known[1:], known[0]), **place)
        self.put("rank_state", rank, 1, state=state, **place)
        self.put("rank_state", rank, 0, state="faulted" if state != "faulted" else "idle", **place)
        self.put("tape_age_seconds", rank, age, **place)
        self.put("job_ranks", rank, size, **place)
        if state not in ("silent", "ended", "paused"):
            self.put("stall_seconds", rank, stall, **place)
        for name, values in ("collectives_total", issued), ("collective_ratio", ratios):
            for communicator, value in dict(values).items():
                self.put(name, rank, value, communicator=communicator, **place)
        return self

    def ranks(self, numbers, *words, **more):
        for number in numbers:
            self.rank(number, *words, **more)
        return self

    def freeze(self, host):
        """Its exporter died at once, and left its file."""
        self.dead.add(host)
        return self

    def inputs(self):
        found = [
            {"series": series, "values": " ".join(map(str, values))}
            for (series, _), values in self.series.items()
        ]
        for host in {host for _, host in self.series}:
            series = f'kerntape_last_update_timestamp_seconds{{job="nodes",instance="{host}"}}'
            found.append(
                {"series": series, "values": f"0+{60 * (host not in self.dead)}x{MINUTES}"}
            )
        return found


def waiting(numbers=range(3), state="in_call", stall=400):
    return Cluster().ranks(numbers, state, stall, issued={DATA: 10})


def crossed(tensor, data, of, **more):
    """Ranks 0 and 1 are one tensor group, and 0 and 2 one data group."""
    cluster = Cluster()
    for n in range(4):
        cluster.rank(n, **more, **{of: {f"{TENSOR}{n // 2}": tensor[n], f"{DATA}{n % 2}": data[n]}})
    return cluster


def data_parallel(*ratios):
    cluster = Cluster()
    for n, ratio in enumerate(ratios):
        cluster.rank(n, ratios={DATA: ratio}, size=len(ratios))
    return cluster


def staged(cluster, *stages):
    for n, stage in enumerate(stages):
        cluster.put("pipeline_info", n, 1, stage=stage)
    return cluster


def in_all(cluster, *ratios):
    for n, ratio in enumerate(ratios):
        cluster.put("communication_ratio", n, ratio)
    return cluster


def throttled(reason):
    cluster = Cluster().rank(0)
    cluster.put("gpu_throttled", 0, 1, uuid="GPU-1", reason=reason)
    return cluster


ONE_PAUSE = [30 if minute == MINUTES - 3 else 0.1 for minute in range(MINUTES + 1)]
HUNG = "JobHung"
CASES = {
    "healthy": (data_parallel(0.10, 0.12, 0.09, 0.11), []),
    "a rank sleeps": (waiting().rank(3, "idle", 400, issued={DATA: 9}), [HUNG, "RankBehind 3"]),
    "not yet for long": (waiting(stall=200).rank(3, "idle", 200, issued={DATA: 9}), []),
    "one rank evaluates": (waiting().rank(3, issued={DATA: 9}), []),
    "all are idle": (waiting(range(4), "idle"), []),
    "all have entered": (waiting(range(4), "in_collective"), [HUNG]),
    "a wait is passed on": (
        crossed([2, 2, 2, 1], [2, 2, 1, 1], of="issued", state="in_call", stall=400),
        [HUNG, "RankBehind 3"],
    ),
    "a kernel spins": (
        waiting().rank(3, "in_kernel", 400, issued={DATA: 10}),
        [HUNG, "KernelStuck 3"],
    ),
    "a lone process waits": (Cluster().rank(None, "in_call", 400), ["KernelStuck"]),
    "a lone process idles": (Cluster().rank(None, "idle", 4000), []),
    "a rank was killed": (waiting(stall=90).rank(3, "silent", age=90), ["RankGone 3"]),
    "a rank left early": (waiting().rank(3, "ended", age=400), [HUNG, "RankGone 3"]),
    "the job was killed": (Cluster().ranks(range(4), "silent", age=400), []),
    "a rank was restarted elsewhere": (
        waiting(range(4)).rank(3, "silent", age=900, host="spare", issued={"old": 5}),
        [HUNG],
    ),
    "a node reports nothing": (waiting(range(2)), [HUNG, "RanksMissing"]),
    "a node is not monitored": (Cluster().ranks(range(2)), []),
    "a dead exporter's file": (
        waiting(range(2)).ranks([2, 3]).freeze("node1"),
        [HUNG, "MetricsStale", "RanksMissing"],
    ),
    "another job runs beside": (
        waiting(range(4)).ranks(range(4), job_id="78", issued={"e": 99}),
        [HUNG],
    ),
    "a fault": (Cluster().rank(1, "faulted", age=60), ["CudaFault 1"]),
    "an old fault": (Cluster().rank(1, "faulted", age=5000), []),
    "a straggler": (data_parallel(0.18, 0.17, 0.1, 0.18), ["Straggler 2"]),
    "a straggler of two": (data_parallel(0.1, 0.17), ["Straggler 0"]),
    "a rank alone": (data_parallel(0.3), []),
    "one long pause": (data_parallel(ONE_PAUSE, ONE_PAUSE, 0.1), []),
    "a delay is passed on": (
        crossed([0.01, 0.01, 0.21, 0.01], [0.21, 0.21, 0.01, 0.01], of="ratios"),
        ["Straggler 3"],
    ),
    "unlike pipeline stages": (crossed([0.3, 0.3, 0.1, 0.1], ["_"] * 4, of="ratios"), []),
    "tied embeddings": (staged(data_parallel(0.1, 0.3), "first", "last"), []),
    "a straggler in a stage": (staged(data_parallel(0.1, 0.3), "last", "last"), ["Straggler 0"]),
    "it waits for another stage": (in_all(data_parallel(0.1, 0.3), 0.45, 0.5), []),
    "a hot card": (throttled("hardware thermal slowdown"), ["GpuThrottled 0"]),
    "a power cap": (throttled("power cap"), []),
}


def check(folder, cluster, **checks):
    test = {"interval": "1m", "input_series": cluster.inputs(), **checks}
    plan = {"rule_files": [str(RULES)], "evaluation_interval": "1m", "tests": [test]}
    (folder / "test.yml").write_text(json.dumps(plan))
    promtool("test", "rules", folder / "test.yml")


@pytest.mark.parametrize("case", CASES)
def test_exactly_these_alerts_fire(tmp_path, case):
    cluster, alerts = CASES[case]
    samples = []
    for alert in alerts:
        name, _, rank = alert.partition(" ")
        rank = f',rank="{rank}"' if rank else ""
        samples.append({"labels": f'{{alertname="Kerntape{name}"{rank}}}', "value": 1})
    firing = 'count by (alertname, rank) (ALERTS{alertstate="firing"})'
    query = {"expr": firing, "eval_time": f"{MINUTES}m", "exp_samples": samples}
    check(tmp_path, cluster, promql_expr_test=[query])


def test_an_alert_says_who_and_how_much(tmp_path):
    labels = {"severity": "warning", "job_id": "77", "host": "node0", "rank": "0"}
    summary = "The peers of rank 0 on node0 spend 7% of their time waiting for it. "
    summary += "Run kerntape ranks on the tapes of job 77."
    alert = {"exp_labels": labels, "exp_annotations": {"summary": summary}}
    test = {"alertname": "KerntapeStraggler", "eval_time": "20m", "exp_alerts": [alert]}
    check(tmp_path, CASES["a straggler of two"][0], alert_rule_test=[test])


def test_every_alert_is_tested_and_in_the_manual():
    names = {line.split()[-1] for line in RULES.read_text().splitlines() if "- alert:" in line}
    assert names == {f"Kerntape{one.split()[0]}" for _, some in CASES.values() for one in some}
    assert all(f"`{name}`" in (RULES.parent / "monitoring.md").read_text() for name in names)
