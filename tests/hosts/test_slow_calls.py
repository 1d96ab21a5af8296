"""Causes of slow launches that are planted in a job on the simulator, and a run without any."""

from support.planted import CAUSES, score

ENOUGH = 20


def named(tapes, mode, **options):
    result = score(tapes, mode, **options)
    assert len(result.named) >= max(ENOUGH, result.not_listed)
    assert result.share(CAUSES[mode]) >= 0.9, result.causes
    return result


def verdicts(result):
    return {row["cause"]: row["verdict"] for row in result.summary["causes"]}


def test_a_hog_on_the_same_core(tapes):
    result = named(tapes, "hog", slept=False)
    assert result.summary["finding"] == "descheduled"


def test_a_second_thread_in_slow_driver_calls(tapes):
    result = named(tapes, "rival", least_overlap=0.95, slept=True)
    blamed = [row for row in result.named if row["cause"] == "other_thread"]
    assert {row["other_thread"] for row in blamed} == {"rival"}
    assert all(row["other_api"].startswith("cuMem") for row in blamed)
    assert verdicts(result)["other_thread"] == "costly"


def test_a_full_queue(tapes):
    assert verdicts(named(tapes, "queue"))["queue_full"] == "harmless"


def test_first_launches(tapes):
    result = named(tapes, "first")
    assert len({row["name"] for row in result.named}) == len(result.named)


def test_a_quiet_run_blames_nothing(tapes):
    result = score(tapes, "quiet")
    findings = {cause for cause, verdict in verdicts(result).items() if verdict != "minor"}
    # A busy machine does hold up the job's calls, and then its own clock shows that too.
    lost_ns = sum(span["end_ns"] - span["start_ns"] for span in result.truth)
    was_quiet = lost_ns < 0.01 * result.summary["host_span_ns"]
    assert findings <= (set() if was_quiet else {"descheduled", "unknown"})
