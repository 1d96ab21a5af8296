"""`top` beside two real NCCL ranks that share one GPU."""

import pytest
from support.steering import top_shows, training

pytestmark = pytest.mark.alone


def test_top_names_the_rank_that_is_late_and_then_the_one_asleep(tapes, tmp_path, path_with_nccl):
    (tmp_path / "slow.1").touch()
    with training(tapes, ranks=2, LD_LIBRARY_PATH=path_with_nccl):
        late, other = top_shows(tapes, lambda rows: rows[0]["launches"] > 200, ranks=2)
        print(tapes.read("top", form="text"))
        assert late["rank"] == 1 and late["late_share"] > 0.05 > other["late_share"]
        (tmp_path / "sleep.0").touch()
        asleep, waiting = top_shows(tapes, lambda rows: rows[0]["behind"], ranks=2)
        assert (asleep["rank"], asleep["state"], asleep["behind"]) == (0, "idle", 1)
        assert "Synchronize" in waiting["call"]
