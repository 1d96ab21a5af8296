"""GPU times against CUPTI's in the same run."""

import pytest
from reference import job

pytestmark = pytest.mark.alone


def quantile(values, share):
    return sorted(values)[int(share * (len(values) - 1))]


def test_long_kernels_have_cuptis_medians(tapes, cupti):
    tapes.record(job("llm", "--steps", 10), KERNTAPE_TIMING="all", **cupti.variables)
    ours, errors = tapes.by_kernel(), []
    for name, kernels in cupti.by_name().items():
        theirs = quantile([kernel.gpu_ns for kernel in kernels], 0.5)
        if theirs > 100_000 and ours[name]["timed"]:
            errors.append(abs(ours[name]["p50_ns"] / theirs - 1))
    print(f"{len(errors)} kernels over 100 us: medians off by {max(errors):.2%} at most")
    assert len(errors) >= 5 and max(errors) <= 0.05

    pairs = [pair for pair in cupti.pair_with(tapes.kernels()) if pair[0]["timing"] == "timed"]
    shifts = [row["gpu_start_ns"] - kernel.start_ns for row, kernel in pairs]
    print(
        "start less CUPTI's, ns at p1, p50, p99:", [quantile(shifts, q) for q in (0.01, 0.5, 0.99)]
    )
    assert quantile([abs(shift) for shift in shifts], 0.9) < 100_000
