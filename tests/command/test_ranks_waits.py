"""Where `ranks` says that ranks waited, for whom and how long."""

import pytest
from command.meeting_ranks import MS, Ranks, slower_on, usual


def hops(row):
    return [(hop["depth"], hop["ranks"], hop["operation"]) for hop in row["hops"]]


@pytest.mark.parametrize("in_each_step", [False, True])
def test_the_operation_is_the_one_that_was_waited_in(kerntape, in_each_step):
    ranks = Ranks(3)

    def broadcast():
        ranks.meet(lambda _: [("Broadcast", 0)], size=10**9)

    def meet():
        ranks.meet()
        if in_each_step:
            broadcast()

    broadcast()
    ranks.steps(slower_on(1), meet=meet).write(kerntape)
    rows = kerntape.rows("ranks")
    assert {row["operation"] for row in rows} == {"AllReduce"}
    assert hops(rows[0]) == [(1, 2, "AllReduce")]
