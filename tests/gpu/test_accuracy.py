"""GPU times against CUPTI's in the same run, at default settings unless a test says otherwise."""

from collections import defaultdict

import pytest
from reference import job
from support.recording import BUILD

pytestmark = pytest.mark.alone


def quantile(values, share):
    return sorted(values)[int(share * (len(values) - 1))]


@pytest.mark.parametrize(("name", "total_limit"), [("llm", 0.02), ("launch_bound", 0.25)])
def test_training(name, total_limit, tapes, cupti, record_alone, request):
    record_alone(job(name, "--seconds", request.config.getoption("seconds")))
    pairs = [pair for pair in cupti.pair_with(tapes.kernels()) if pair[0]["timing"] == "timed"]
    errors = [abs(row["gpu_ns"] - kernel.gpu_ns) for row, kernel in pairs]
    shifts = [abs(row["gpu_start_ns"] - kernel.start_ns) for row, kernel in pairs]
    info, truth = tapes.info(), sum(kernel.gpu_ns for kernel in cupti.kernels())
    total, low, high = (info[f"kernel_sum{end}_ns"] / truth - 1 for end in ("", "_low", "_high"))
    ours, medians = tapes.by_kernel(), []
    for kernel_name, kernels in cupti.by_name().items():
        theirs = quantile([kernel.gpu_ns for kernel in kernels], 0.5)
        if theirs > 100_000:
            medians.append(abs(ours[kernel_name]["p50_ns"] / theirs - 1))
    print(
        f"{name}: {len(pairs)} of {info['launches']} timed, {info['untimed_rough']} roughly\n"
        f"  duration off by {quantile(errors, 0.5)} ns at p50, {quantile(errors, 0.99)} at p99\n"
        f"  start off by {quantile(shifts, 0.5)} ns at p50, {quantile(shifts, 0.99)} at p99\n"
        f"  total {total:+.2%}, interval {low:+.2%} to {high:+.2%}\n"
        f"  medians of {len(medians)} kernels over 100 us within {max(medians, default=0):.2%}\n"
        f"  {info['bytes_per_launch']:.2f} bytes a launch; {info['devices']}"
    )
    assert tapes.counts() == cupti.counts()
    assert quantile(errors, 0.5) <= 750 and quantile(errors, 0.99) <= 3000
    assert abs(total) <= total_limit and low <= 0 <= high
    assert quantile(shifts, 0.9) < 100_000 and max(medians, default=0) <= 0.05


@pytest.mark.parametrize("name", ["jax_training", "decode"])
def test_graph_kernels(name, tapes, cupti, record_alone):
    record_alone(job(name, "--steps", 1500))
    ours, theirs = defaultdict(list), defaultdict(list)
    for row in tapes.kernels():
        if row["graph"] and row["timing"] == "timed":
            ours[row["name"]].append(row["gpu_ns"])
    for kernel in cupti.kernels():
        if kernel.graph:
            theirs[kernel.name].append(kernel.gpu_ns)
    # The graphs that only set the job up run once or twice.
    pairs = [
        (quantile(ours[key], 0.5), quantile(times, 0.5))
        for key, times in theirs.items()
        if len(times) > 100
    ]
    print(f"{name}: medians of {len(pairs)} kernels, ours and CUPTI's: {pairs}")
    assert pairs and all(abs(a - b) <= max(1000, 0.03 * b) for a, b in pairs)


@pytest.mark.parametrize(("bracket", "overlapped"), [("auto", True), ("events", False)])
def test_stamps_keep_the_overlap_under_one_connection(
    bracket, overlapped, tapes, cupti, record_alone
):
    script = "repeat{:20 stream:1 launch:a:2000000 stream:2 launch:b:1000000 sync }"
    variables = {"CUDA_DEVICE_MAX_CONNECTIONS": 1, "KERNTAPE_BRACKET": bracket}
    record_alone([BUILD / "tests/hosts/drive", *script.split()], **variables)
    runs = cupti.by_name()
    late = [b.start_ns >= a.start_ns + a.gpu_ns for a, b in zip(runs["a"], runs["b"], strict=True)]
    pairs = [pair for pair in cupti.pair_with(tapes.kernels()) if pair[0]["timing"] == "timed"]
    errors = [abs(row["gpu_ns"] - kernel.gpu_ns) for row, kernel in pairs]
    print(f"{bracket}: {sum(late)} of 20 pairs in turn; off by {quantile(errors, 0.5)} ns at p50")
    assert (sum(late) < 10) == overlapped and quantile(errors, 0.5) < 1500
